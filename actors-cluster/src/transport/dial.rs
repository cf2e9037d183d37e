//! Opens a connection to a silo.

use tokio_rustls::TlsConnector;

use super::{
    Connection, HANDSHAKE_LIMIT, Hello, Security, Stream,
    handshake::{self, explain},
};
use crate::sys::{clock, net};

/// The error names the address and the cause, with the peer's reason if it gave one.
pub(crate) async fn dial(
    address: &str,
    security: &Security,
    cluster: &str,
    hello: Hello,
) -> Result<Connection, String> {
    let attempt = async {
        let mut stream = open(address, security).await?;
        handshake::send(&mut stream, &handshake::greeting(cluster, hello)).await?;
        let version = handshake::read_reply(&handshake::receive(&mut stream).await?)?;
        Ok(Connection::new(stream, version))
    };
    clock::timeout(HANDSHAKE_LIMIT, attempt)
        .await
        .unwrap_or_else(|_| Err(format!("no answer in {HANDSHAKE_LIMIT:?}")))
        .map_err(|cause| format!("cannot connect to {address}: {cause}"))
}

async fn open(address: &str, security: &Security) -> Result<Stream, String> {
    let tcp = net::dial(address).await.map_err(explain)?;
    let Security::Tls(identity) = security else { return Ok(Stream::Left(tcp)) };
    let connector = TlsConnector::from(identity.client_config());
    let tls = connector.connect(identity.name_at(address)?, tcp).await.map_err(explain)?;
    Ok(Stream::Right(Box::new(tls.into())))
}
