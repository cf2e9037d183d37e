//! The cluster's sockets, on the world's network.

use std::{
    fmt,
    future::poll_fn,
    io::{self, ErrorKind},
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll},
    time::Duration,
};

use actors_cluster::__private::{Network, Port, Stream};
use futures::{FutureExt, future::BoxFuture};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::sleep,
};

use super::Platform;
use crate::world::{Dialled, End, RETRANSMISSION, World};

pub(crate) fn address_of(silo: usize) -> String {
    format!("silo-{silo}:7000")
}

fn silo_at(address: &str) -> Option<usize> {
    address.strip_prefix("silo-")?.strip_suffix(":7000")?.parse().ok()
}

impl Network for Platform {
    fn listen(&self) -> Box<dyn Port> {
        let mut state = self.world.lock();
        state.running.into_iter().for_each(|host| state.open_port(host));
        Box::new(Listener(self.world.clone()))
    }

    fn connect(&self, address: &str) -> BoxFuture<'static, io::Result<Box<dyn Stream>>> {
        let (world, to) = (self.world.clone(), silo_at(address));
        Box::pin(async move {
            let to = to.ok_or_else(|| io::Error::other("a simulation has only its own silos"))?;
            loop {
                let from = world.await_latency().await;
                let dialled = world.lock().dial(from, to);
                match dialled {
                    Dialled::Open(end) => return Ok(Box::new(Socket(world, end)) as _),
                    Dialled::Refused => return Err(ErrorKind::ConnectionRefused.into()),
                    Dialled::NoAnswer => sleep(Duration::from_millis(RETRANSMISSION)).await,
                }
            }
        })
    }
}

/// The port of whichever process runs. That of a process which has ended is closed already.
struct Listener(World);

impl Port for Listener {
    fn accept(&self) -> BoxFuture<'_, (Box<dyn Stream>, SocketAddr)> {
        let accepted = poll_fn(|task| {
            let mut state = self.0.lock();
            state.running.map_or(Poll::Pending, |host| state.poll_accept(host, task.waker()))
        });
        let nowhere = SocketAddr::from(([0; 4], 0));
        accepted.map(move |end| (Box::new(Socket(self.0.clone(), end)) as _, nowhere)).boxed()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.running.into_iter().for_each(|host| state.close_port(host));
    }
}

struct Socket(World, End);

impl Stream for Socket {}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.0.lock().poll_read(self.1, buffer, task.waker())
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.lock().poll_write(self.1, bytes, task.waker())
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.lock().finish(self.1);
        Poll::Ready(Ok(()))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.0.lock().close(self.1);
    }
}

impl fmt::Debug for Socket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.fmt(f)
    }
}
