//! Sockets that are TCP, unless this thread has a simulated [`Network`].

use std::{cell::RefCell, fmt::Debug, io, net::SocketAddr, sync::Arc};

use futures::future::BoxFuture;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
};
use tokio_util::either::Either;

/// One end of a simulated connection.
pub trait Stream: AsyncRead + AsyncWrite + Debug + Send + Sync + Unpin {}

/// An open port. Dropping it closes that.
pub trait Port: Send + Sync {
    /// The next connection, and where it comes from. It is cancel safe.
    fn accept(&self) -> BoxFuture<'_, (Box<dyn Stream>, SocketAddr)>;
}

/// What stands in for TCP.
pub trait Network {
    /// Opens the port of the running process.
    fn listen(&self) -> Box<dyn Port>;

    /// Dials from the running process.
    fn connect(&self, address: &str) -> BoxFuture<'static, io::Result<Box<dyn Stream>>>;
}

thread_local!(static NETWORK: RefCell<Option<Arc<dyn Network>>> = const { RefCell::new(None) });

/// Sets this thread's network, and gives the last.
pub fn replace_network(network: Option<Arc<dyn Network>>) -> Option<Arc<dyn Network>> {
    NETWORK.replace(network)
}

pub(crate) type Socket = Either<TcpStream, Box<dyn Stream>>;

pub(crate) async fn dial(address: &str) -> io::Result<Socket> {
    match NETWORK.with_borrow(|network| Some(network.as_ref()?.connect(address))) {
        Some(connect) => connect.await.map(Either::Right),
        None => super::connect(address).await.map(Either::Left),
    }
}

pub(crate) fn set_nodelay(socket: &Socket) -> io::Result<()> {
    match socket {
        Either::Left(tcp) => tcp.set_nodelay(true),
        Either::Right(_) => Ok(()),
    }
}

/// It has the methods of a `TcpListener`.
pub(crate) enum Listener {
    Tcp(TcpListener),
    Simulated(Box<dyn Port>, SocketAddr),
}

impl Listener {
    pub(crate) async fn bind(address: SocketAddr) -> io::Result<Self> {
        match NETWORK.with_borrow(|network| Some(network.as_ref()?.listen())) {
            Some(port) => Ok(Self::Simulated(port, address)),
            None => TcpListener::bind(address).await.map(Self::Tcp),
        }
    }

    pub(crate) fn local_addr(&self) -> io::Result<SocketAddr> {
        match self {
            Self::Tcp(listener) => listener.local_addr(),
            Self::Simulated(_, address) => Ok(*address),
        }
    }

    pub(crate) async fn accept(&self) -> io::Result<(Socket, SocketAddr)> {
        match self {
            Self::Tcp(listener) => {
                listener.accept().await.map(|(tcp, peer)| (Either::Left(tcp), peer))
            }
            Self::Simulated(port, _) => {
                let (stream, peer) = port.accept().await;
                Ok((Either::Right(stream), peer))
            }
        }
    }
}
