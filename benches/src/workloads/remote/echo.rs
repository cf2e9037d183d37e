//! The least that a round trip can cost: bytes that come straight back, over the same TLS.

use std::sync::Arc;

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use tokio_rustls::{
    TlsAcceptor, TlsConnector,
    client::TlsStream,
    rustls::{
        ClientConfig, RootCertStore, ServerConfig,
        crypto::{CryptoProvider, ring},
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};

use super::{Certificates, Remote};

const MESSAGE: usize = 64;

/// It has one caller, who takes the stream.
pub(super) struct Echo(Option<TlsStream<TcpStream>>, u64);

#[allow(deprecated, reason = "it is the provider that the other contenders use")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn parse(
    Certificates { authority, certificate, key, .. }: &Certificates,
) -> (Arc<RootCertStore>, Vec<CertificateDer<'static>>, PrivateKeyDer<'static>) {
    let read = |pem: &String| CertificateDer::from_pem_slice(pem.as_bytes()).expect("it is PEM");
    let mut roots = RootCertStore::empty();
    roots.add(read(authority)).expect("it is an authority");
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).expect("it is PEM");
    (roots.into(), vec![read(certificate)], key)
}

impl Remote for Echo {
    const NAME: &str = "tls-echo";

    async fn serve(certificates: Certificates) -> u16 {
        let (roots, chain, key) = parse(&certificates);
        let clients = WebPkiClientVerifier::builder_with_provider(roots, provider())
            .build()
            .expect("there is a root");
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("it has TLS 1.3")
            .with_client_cert_verifier(clients);
        let acceptor =
            TlsAcceptor::from(Arc::new(config.with_single_cert(chain, key).expect("they fit")));
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a port is free");
        let port = listener.local_addr().expect("it is bound").port();
        tokio::spawn(async move {
            let (stream, _) = listener.accept().await?;
            stream.set_nodelay(true)?;
            let (mut stream, mut message) = (acceptor.accept(stream).await?, [0; MESSAGE]);
            while stream.read_exact(&mut message).await.is_ok() {
                stream.write_all(&message).await?;
                stream.flush().await?;
            }
            std::io::Result::Ok(())
        });
        port
    }

    async fn connect(certificates: Certificates, port: u16) -> Self {
        let (roots, chain, key) = parse(&certificates);
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect("it has TLS 1.3")
            .with_root_certificates(roots);
        let connector = TlsConnector::from(Arc::new(
            config.with_client_auth_cert(chain, key).expect("they fit"),
        ));
        let stream = TcpStream::connect(("127.0.0.1", port)).await.expect("the server listens");
        stream.set_nodelay(true).expect("it is TCP");
        let name = "127.0.0.1".try_into().expect("it is an address");
        Self(Some(connector.connect(name, stream).await.expect("the handshake succeeds")), 0)
    }

    fn share(&mut self) -> Self {
        Self(self.0.take(), 0)
    }

    async fn add_one(&mut self, _: &str) -> u64 {
        let (stream, mut message) = (self.0.as_mut().expect("there is one caller"), [0; MESSAGE]);
        self.1 += 1;
        message[..8].copy_from_slice(&self.1.to_le_bytes());
        stream.write_all(&message).await.expect("the server is there");
        stream.flush().await.expect("the server is there");
        stream.read_exact(&mut message).await.expect("the server answers");
        u64::from_le_bytes(*message.first_chunk().expect("the message is longer"))
    }
}
