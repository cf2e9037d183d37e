//! Makes a client for one endpoint. The driver's own TLS would choose rustls's provider for the program.

use std::{io, sync::Arc, time::Duration};

use actors_grains::__private::tls;
use etcd_client::{Channel, Client, ConnectOptions, Error, KvClient};
use hyper_util::rt::TokioIo;
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt},
    net::TcpStream,
};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::either::Either;
use tonic::transport::Endpoint;

use super::credentials::Current;
use crate::sys::{address, clock, net};

/// The driver goes on connecting after its caller has given up.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(4);
/// etcd speaks first, but a proxy in front of it may wait to be spoken to.
const FIRST_BYTES_LIMIT: Duration = Duration::from_secs(1);

/// `url` is a scheme, a host and a port.
pub(super) async fn connect(url: &str, credentials: Current) -> Result<KvClient, Error> {
    let Current { tls, login } = credentials;
    let address: Arc<str> = url.split_once("://").map_or(url, |(_, address)| address).into();
    // Given https here, the driver would want to add TLS of its own.
    let endpoint = Endpoint::from_shared(format!("http://{address}"))?.origin(url.parse()?);
    let connector = tower::service_fn(move |_| {
        let (address, tls) = (address.clone(), tls.clone());
        async move { open(&address, tls).await.map(TokioIo::new) }
    });
    let channel = endpoint.connect_timeout(CONNECT_TIMEOUT).connect_with_connector_lazy(connector);

    let mut options = ConnectOptions::new().with_require_leader(true);
    if let Some((user, password)) = login {
        // etcd refuses an expired token before it proposes a write, so that can be sent again.
        options = options.with_user(user, password).with_auto_token_refresh(true);
    }
    Ok(Client::from_channel(Channel::Tonic(channel), Some(options)).await?.kv_client())
}

async fn open(
    address: &str,
    tls: Option<Arc<ClientConfig>>,
) -> io::Result<Either<TcpStream, TlsStream<TcpStream>>> {
    let tcp = net::connect(address).await?;
    let Some(config) = tls else { return Ok(Either::Left(tcp)) };
    let host = address::host(address).map_err(io::Error::other)?;
    let name = ServerName::try_from(host).map_err(io::Error::other)?;
    let handshake = async { accepted(TlsConnector::from(config).connect(name, tcp).await?).await };
    handshake.await.map(Either::Right).map_err(|error| match tls::explain_nested(&error) {
        Some(cause) => io::Error::other(format!("TLS with etcd failed: {cause}")),
        None => error,
    })
}

/// In TLS 1.3 a client's certificate is refused after the handshake. The driver would report only that
/// the connection was closed.
async fn accepted<S: AsyncBufRead + Unpin>(mut stream: S) -> io::Result<S> {
    if let Ok(Err(error)) = clock::timeout(FIRST_BYTES_LIMIT, stream.fill_buf()).await {
        return Err(error);
    }
    Ok(stream)
}

#[cfg(test)]
mod tests {
    use tokio::{io::BufReader, time::Instant};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_server_that_does_not_speak_first_is_spoken_to_after_1_second() {
        let ((stream, _server), began) = (tokio::io::duplex(1), Instant::now());
        accepted(BufReader::new(stream)).await.unwrap();
        assert_eq!(began.elapsed(), Duration::from_secs(1));
    }
}
