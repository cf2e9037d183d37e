//! The certificates with which silos and clients know each other.

use std::{error::Error, fmt, fs, path::Path, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, RootCertStore, ServerConfig,
    client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name},
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::{ParsedCertificate, WebPkiClientVerifier},
    version::TLS13,
};

use super::address;

/// A certificate with its key, and the authorities whose certificates are let in.
///
/// Whoever holds a certificate from one of the authorities can call any grain, so give each cluster
/// an authority of its own. Connections use TLS 1.3.
///
/// ```no_run
/// let identity = actors_cluster::Identity::from_files("ca.crt", "silo.crt", "silo.key")?;
/// # Ok::<(), actors_cluster::IdentityError>(())
/// ```
#[derive(Clone)]
pub struct Identity {
    pub(super) client: Arc<ClientConfig>,
    pub(super) server: Arc<ServerConfig>,
    certificate: CertificateDer<'static>,
    server_name: Option<String>,
}

impl Identity {
    /// Reads PEM text. `authority` holds one or more certificates, and `certificate` holds this
    /// program's own, followed by any intermediate ones.
    ///
    /// # Errors
    ///
    /// If one of the three is not PEM, or the key is not the certificate's. If the certificate is not
    /// signed by an authority, is not valid now, or cannot serve both a client and a server.
    pub fn from_pem(
        authority: impl AsRef<[u8]>,
        certificate: impl AsRef<[u8]>,
        key: impl AsRef<[u8]>,
    ) -> Result<Self, IdentityError> {
        let mut roots = RootCertStore::empty();
        for root in certificates("authority", authority.as_ref())? {
            roots.add(root).map_err(|e| IdentityError(format!("the authority is invalid: {e}")))?;
        }
        let chain = certificates("certificate", certificate.as_ref())?;
        let key = PrivateKeyDer::from_pem_slice(key.as_ref()).map_err(|_| {
            IdentityError("the key is not an unencrypted private key in PEM".into())
        })?;
        Self::new(Arc::new(roots), chain, key).map_err(explain)
    }

    /// Reads three PEM files, once, and blocks while it does.
    ///
    /// # Errors
    ///
    /// If a file cannot be read, or as [`from_pem`](Self::from_pem).
    pub fn from_files(
        authority: impl AsRef<Path>,
        certificate: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self, IdentityError> {
        Self::from_pem(
            read("authority", authority.as_ref())?,
            read("certificate", certificate.as_ref())?,
            read("key", key.as_ref())?,
        )
    }

    /// Expects `name` in every silo's certificate, instead of the host that the silo advertises.
    /// Silos whose addresses are not known ahead can then share a certificate.
    #[must_use]
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.server_name = Some(name.into());
        self
    }

    /// Whether peers that are set up alike would accept this certificate from a silo at `address`.
    pub(crate) fn check_name(&self, address: &str) -> Result<(), String> {
        let name = self.name_at(address)?;
        ParsedCertificate::try_from(&self.certificate)
            .and_then(|certificate| verify_server_name(&certificate, &name))
            .map_err(|error| {
                format!(
                    "peers would refuse this silo ({error}): advertise a host that its certificate \
                     names, or set `Identity::server_name`"
                )
            })
    }

    /// The name that the certificate of a silo at `address` must hold.
    pub(super) fn name_at(&self, address: &str) -> Result<ServerName<'static>, String> {
        let name = self.server_name.clone().map_or_else(|| address::host(address), Ok)?;
        ServerName::try_from(name.clone())
            .map_err(|_| format!("the server name {name:?} is not a DNS name or an IP address"))
    }

    fn new(
        roots: Arc<RootCertStore>,
        chain: Vec<CertificateDer<'static>>,
        key: PrivateKeyDer<'static>,
    ) -> Result<Self, rustls::Error> {
        // Left to choose for itself, rustls panics in a program that links two providers.
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
        let provider = CryptoProvider::get_default()
            .cloned()
            .unwrap_or_else(|| ring::default_provider().into());
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone())
            .build()
            .map_err(|error| rustls::Error::General(error.to_string()))?;

        let (certificate, intermediates, now) = (chain[0].clone(), &chain[1..], UnixTime::now());
        let parsed = ParsedCertificate::try_from(&certificate)?;
        let algorithms = provider.signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, algorithms)?;
        clients.verify_client_cert(&certificate, intermediates, now)?;

        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])?
            .with_client_cert_verifier(clients)
            .with_single_cert(chain.clone(), key.clone_key())?;
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])?
            .with_root_certificates(roots)
            .with_client_auth_cert(chain, key)?;
        // A resumed session would skip the check of a certificate that has since expired.
        server.send_tls13_tickets = 0;
        client.resumption = Resumption::disabled();
        Ok(Self { client: client.into(), server: server.into(), certificate, server_name: None })
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").field("server_name", &self.server_name).finish_non_exhaustive()
    }
}

/// Certificates or a key cannot be used. Its text names the cause, and never holds the key.
#[derive(Clone, Debug)]
pub struct IdentityError(String);

impl fmt::Display for IdentityError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for IdentityError {}

fn read(role: &str, path: &Path) -> Result<Vec<u8>, IdentityError> {
    if path.to_string_lossy().contains("-----BEGIN") {
        return Err(IdentityError(format!("the {role} is PEM text, not a path: use `from_pem`")));
    }
    fs::read(path).map_err(|e| IdentityError(format!("cannot read the {role} at {path:?}: {e}")))
}

/// At least one. The parser's own errors are left out, since they can quote a misplaced key.
pub(crate) fn certificates(
    role: &str,
    pem: &[u8],
) -> Result<Vec<CertificateDer<'static>>, IdentityError> {
    match CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        Ok(_) => Err(IdentityError(format!("the {role} holds no PEM certificate"))),
        Err(_) => Err(IdentityError(format!("the {role} holds damaged PEM"))),
    }
}

fn explain(error: rustls::Error) -> IdentityError {
    use CertificateError::*;
    let cause = match &error {
        rustls::Error::InconsistentKeys(_) => "the key does not match the certificate",
        rustls::Error::InvalidCertificate(fault) => match fault {
            UnknownIssuer | BadSignature => "the certificate is not signed by the authority",
            Expired | ExpiredContext { .. } => "the certificate has expired",
            NotValidYet | NotValidYetContext { .. } => "the certificate is not valid yet",
            InvalidPurpose | InvalidPurposeContext { .. } => {
                "the certificate must be usable for both client and server: give it the extended \
                 key usages clientAuth and serverAuth"
            }
            _ => "the certificate must be of X.509 version 3, and not itself an authority",
        },
        _ => "the certificate or key cannot be used",
    };
    IdentityError(format!("{cause} ({error})"))
}
