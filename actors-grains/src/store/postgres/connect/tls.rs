//! The TLS of each new connection, from the certificates as they are then.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use actors_core::__private::host::{BoxError, Mutex};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    server::ParsedCertificate,
    sign::{CertifiedKey, SingleCertAndKey},
    version::{TLS12, TLS13},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{
    sys::{
        run_blocking,
        tls::{
            any_name, certificates, certified_key, explain, private_key, provider, read_file, roots,
        },
    },
    telemetry::log_silo,
};

pub(super) struct Tls {
    pub(super) trust: Trust,
    pub(super) identity: Option<Identity>,
    pub(super) tls12: bool,
    pub(super) tls13: bool,
    pub(super) sends_name: bool,
}

pub(super) enum Trust {
    /// Encryption alone, which is what `prefer` and `require` mean to PostgreSQL.
    Anyone,
    /// The name is always checked, since public authorities will sign for anybody's own name.
    System,
    File {
        roots: PathBuf,
        check_name: bool,
    },
}

/// The files of a client certificate.
pub(super) struct Identity {
    pub(super) certificate: PathBuf,
    pub(super) key: PathBuf,
}

pub(super) struct Connector {
    tls: Arc<Tls>,
    last: Mutex<MakeRustlsConnect>,
}

impl Connector {
    pub(super) async fn new(tls: Tls) -> Result<Self, BoxError> {
        let tls = Arc::new(tls);
        Ok(Self { last: Mutex::new(load(tls.clone()).await?), tls })
    }

    /// Files are not all replaced at once, so while they make no sense the last that did are used.
    pub(super) async fn current(&self) -> MakeRustlsConnect {
        let has_files = self.tls.identity.is_some() || matches!(self.tls.trust, Trust::File { .. });
        let loaded = if has_files { Some(load(self.tls.clone()).await) } else { None };
        let mut last = self.last.lock();
        match loaded {
            Some(Ok(loaded)) => *last = loaded,
            Some(Err(reason)) => {
                log_silo!(warn, %reason, "the last certificates for PostgreSQL stay in use");
            }
            None => {}
        }
        last.clone()
    }
}

async fn load(tls: Arc<Tls>) -> Result<MakeRustlsConnect, BoxError> {
    Ok(MakeRustlsConnect::new(run_blocking(move || tls.config()).await??))
}

impl Tls {
    /// Reads files, so it blocks.
    fn config(&self) -> Result<ClientConfig, BoxError> {
        let provider = provider()?;
        let algorithms = provider.signature_verification_algorithms;
        let versions = [self.tls13.then_some(&TLS13), self.tls12.then_some(&TLS12)];
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&Vec::from_iter(versions.into_iter().flatten()))?;
        let any_name = |roots| any_name(roots, algorithms, |_| Ok(()));
        let builder = match &self.trust {
            Trust::System => builder.with_root_certificates(system_roots()?),
            Trust::File { roots, check_name: true } => {
                builder.with_root_certificates(file_roots(roots)?)
            }
            Trust::File { roots, check_name: false } => builder
                .dangerous()
                .with_custom_certificate_verifier(any_name(Some(file_roots(roots)?.into()))),
            Trust::Anyone => builder.dangerous().with_custom_certificate_verifier(any_name(None)),
        };
        let mut config = match &self.identity {
            Some(identity) => {
                let resolver = SingleCertAndKey::from(identity.read(&provider)?);
                builder.with_client_cert_resolver(Arc::new(resolver))
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        // Servers demand it with `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }
}

impl Identity {
    fn read(&self, provider: &CryptoProvider) -> Result<CertifiedKey, String> {
        let chain =
            certificates("`sslcert` file", &read_file("`sslcert` file", &self.certificate)?)?;
        let key = private_key("`sslkey` file", &read_file("`sslkey` file", &self.key)?)?;
        // The server is the judge of this certificate. It accepts some that rustls cannot read, such
        // as those of X.509 version 1.
        let paired = if ParsedCertificate::try_from(&chain[0]).is_ok() {
            certified_key(chain, key, provider)
        } else {
            let key = provider.key_provider.load_private_key(key);
            key.map(|key| CertifiedKey::new(chain, key)).map_err(|error| explain(&error))
        };
        paired.map_err(|cause| format!("cannot use `sslcert` and `sslkey`: {cause}"))
    }
}

fn system_roots() -> Result<RootCertStore, BoxError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        return Err("this system has no root certificates: name a file with sslrootcert".into());
    }
    Ok(roots)
}

fn file_roots(path: &Path) -> Result<RootCertStore, String> {
    roots("`sslrootcert` file", &read_file("`sslrootcert` file", path)?)
}
