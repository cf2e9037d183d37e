//! A loopback port that forwards to a silo, and can be cut.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpSocket, TcpStream},
    sync::watch,
};

/// An address that a silo can listen on. While the socket lives, the system gives it to nobody else.
pub(crate) fn free_address() -> (SocketAddr, TcpSocket) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    (socket.local_addr().unwrap(), socket)
}

pub(crate) struct Relay {
    front: SocketAddr,
    back: (SocketAddr, TcpSocket),
    is_cut: watch::Sender<bool>,
    open: Arc<AtomicUsize>,
}

impl Relay {
    pub(crate) async fn new() -> Self {
        Self::start(false).await
    }

    /// Each side then takes the other for a release that speaks only that.
    pub(crate) async fn to_protocol_1() -> Self {
        Self::start(true).await
    }

    async fn start(is_old: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (front, back) = (listener.local_addr().unwrap(), free_address());
        let relay = Self { front, back, is_cut: watch::Sender::new(false), open: Arc::default() };
        let (back, is_cut, open) = (relay.back.0, relay.is_cut.clone(), relay.open.clone());
        tokio::spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                let (mut is_cut, open) = (is_cut.subscribe(), open.clone());
                if *is_cut.borrow_and_update() {
                    continue;
                }
                open.fetch_add(1, SeqCst);
                tokio::spawn(async move {
                    tokio::select! {
                        biased;
                        _ = is_cut.changed() => {}
                        _ = forward(caller, back, is_old) => {}
                    }
                    open.fetch_sub(1, SeqCst);
                });
            }
        });
        relay
    }

    pub(crate) fn before(&self, cluster: super::Cluster) -> super::Cluster {
        cluster.listen(self.back.0).advertise(self.front)
    }

    /// Either way, it ends the connections that are open.
    pub(crate) fn set_cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }

    pub(crate) fn open(&self) -> usize {
        self.open.load(SeqCst)
    }
}

async fn forward(
    mut caller: TcpStream,
    to: SocketAddr,
    is_old: bool,
) -> std::io::Result<(u64, u64)> {
    let mut host = TcpStream::connect(to).await?;
    caller.set_nodelay(true)?;
    host.set_nodelay(true)?;
    if is_old {
        // Up to the newest version that the greeting offers.
        let mut start = [0; 12];
        caller.read_exact(&mut start).await?;
        start[11] = 1;
        host.write_all(&start).await?;
    }
    copy_bidirectional(&mut caller, &mut host).await
}
