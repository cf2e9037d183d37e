//! Knows peers by the SPIFFE IDs in their certificates, which are URIs and name no host.

use std::sync::Arc;

use actors_grains::__private::tls;
use rustls::{
    DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerifier},
    crypto::WebPkiSupportedAlgorithms,
    pki_types::{CertificateDer, UnixTime},
    server::danger::{ClientCertVerified, ClientCertVerifier},
};
use webpki::EndEntityCert;

pub(super) fn is_id(name: &str) -> bool {
    name.starts_with("spiffe://")
}

pub(super) fn ids(certificate: &CertificateDer<'_>) -> Vec<String> {
    let Ok(parsed) = EndEntityCert::try_from(certificate) else { return Vec::new() };
    parsed.valid_uri_names().filter(|uri| is_id(uri)).map(Into::into).collect()
}

/// SPIFFE gives a certificate exactly one ID.
pub(super) fn check(certificate: &CertificateDer<'_>, allowed: &[String]) -> Result<(), Error> {
    match &ids(certificate)[..] {
        [id] if allowed.contains(id) => Ok(()),
        held => Err(Error::General(format!(
            "the certificate has the SPIFFE IDs {held:?}, and must have just one, out of {allowed:?}"
        ))),
    }
}

/// Accepts a silo that an authority has given `id`, whatever host was dialled.
pub(super) fn silos(
    id: &str,
    roots: Arc<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
) -> Arc<dyn ServerCertVerifier> {
    let allowed = [id.to_owned()];
    tls::any_name(Some(roots), algorithms, move |certificate| check(certificate, &allowed))
}

/// Accepts those whom `signed` accepts, if they hold one of `ids`.
#[derive(Debug)]
pub(super) struct Callers {
    pub ids: Vec<String>,
    pub signed: Arc<dyn ClientCertVerifier>,
}

impl ClientCertVerifier for Callers {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.signed.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let verified = self.signed.verify_client_cert(certificate, chain, now)?;
        check(certificate, &self.ids).map(|()| verified)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signed.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signed.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.signed.supported_verify_schemes()
    }
}
