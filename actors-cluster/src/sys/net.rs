//! The one place where this crate gets its sockets and looks up names.

#[cfg(feature = "_simulation")]
pub(crate) mod simulated;

use std::{io, net::SocketAddr};

use actors_grains::__private::{first_to_succeed, lookup_address};
use tokio::net::TcpStream;

// What silos listen on and dial. Only a simulation makes them anything but TCP.
#[cfg(feature = "_simulation")]
pub(crate) use self::simulated::{Listener, Socket, dial, set_nodelay};
#[cfg(not(feature = "_simulation"))]
pub(crate) use {
    self::connect as dial,
    tokio::net::{TcpListener as Listener, TcpStream as Socket},
};

#[cfg(not(feature = "_simulation"))]
pub(crate) fn set_nodelay(socket: &Socket) -> io::Result<()> {
    socket.set_nodelay(true)
}

/// Connects to `host:port`, with Nagle's algorithm off.
pub(crate) async fn connect(address: &str) -> io::Result<TcpStream> {
    let tcp = connect_to_any(lookup_address(address).await?).await?;
    tcp.set_nodelay(true)?;
    Ok(tcp)
}

/// Tokio would spend the whole time limit on a silent first address, such as one without an IPv6 route.
pub(crate) async fn connect_to_any(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    let outcome = first_to_succeed(addresses.into_iter().map(TcpStream::connect).collect()).await;
    outcome
        .map_err(|mut errors| errors.pop().unwrap_or(io::Error::other("its name has no address")))
}
