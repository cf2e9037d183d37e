//! Which servers' certificates are accepted.

use std::{path::PathBuf, sync::Arc};

use actors_core::__private::BoxError;
use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor,
    },
    crypto::{
        CryptoProvider, WebPkiSupportedAlgorithms, ring, verify_tls12_signature,
        verify_tls13_signature,
    },
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres_rustls::MakeRustlsConnect;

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

/// Reads files, so it blocks.
pub(super) fn connector(trust: Trust) -> Result<MakeRustlsConnect, BoxError> {
    // Left to choose for itself, rustls panics in a program that links two providers.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds anywhere")]
    let provider =
        CryptoProvider::get_default().cloned().unwrap_or_else(|| ring::default_provider().into());
    let algorithms = provider.signature_verification_algorithms;
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let any_name = |roots| Arc::new(AnyName { roots, algorithms });
    let builder = match trust {
        Trust::System => builder.with_root_certificates(system_roots()?),
        Trust::File { roots, check_name: true } => {
            builder.with_root_certificates(file_roots(roots)?)
        }
        Trust::File { roots, check_name: false } => {
            builder.dangerous().with_custom_certificate_verifier(any_name(Some(file_roots(roots)?)))
        }
        Trust::Anyone => builder.dangerous().with_custom_certificate_verifier(any_name(None)),
    };
    let mut config = builder.with_no_client_auth();
    // Servers demand it with `sslnegotiation=direct`.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

fn system_roots() -> Result<RootCertStore, BoxError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    if roots.is_empty() {
        return Err("this system has no root certificates: name a file with sslrootcert".into());
    }
    Ok(roots)
}

fn file_roots(path: PathBuf) -> Result<RootCertStore, BoxError> {
    let read = || -> Result<_, BoxError> {
        let mut roots = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(&path)? {
            roots.add(certificate?)?;
        }
        if roots.is_empty() { Err("it holds no PEM certificate".into()) } else { Ok(roots) }
    };
    read().map_err(|cause| format!("cannot use sslrootcert {path:?}: {cause}").into())
}

/// Accepts a certificate for any name: from one of `roots` if there are any, or else from anyone.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                chain,
                now,
                self.algorithms.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
