//! One checked set of certificates, and the TLS settings made from it.

use std::sync::Arc;

use actors_grains::__private::tls;
use rustls::{
    CertificateError, ClientConfig, Error, RootCertStore, ServerConfig,
    client::{Resumption, verify_server_cert_signed_by_trust_anchor, verify_server_name},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::{ParsedCertificate, WebPkiClientVerifier, danger::ClientCertVerifier},
    sign::SingleCertAndKey,
    version::TLS13,
};

use super::{IdentityError, spiffe, validity::Validity};

/// What peers look for in a silo's certificate.
#[derive(Clone)]
pub(super) enum Name {
    Host(ServerName<'static>),
    Spiffe(String),
}

pub(super) struct Credentials {
    pub validity: Validity,
    pub certificate: CertificateDer<'static>,
    roots: Arc<RootCertStore>,
    clients: Arc<dyn ClientCertVerifier>,
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
}

impl Credentials {
    /// Expects `spiffe_id` of a silo if there is one, or else the name that is dialled.
    pub(super) fn client_config(&self, spiffe_id: Option<&str>) -> Arc<ClientConfig> {
        let Some(id) = spiffe_id else { return self.client.clone() };
        let mut client = ClientConfig::clone(&self.client);
        let algorithms = client.crypto_provider().signature_verification_algorithms;
        let silos = spiffe::silos(id, self.roots.clone(), algorithms);
        client.dangerous().set_certificate_verifier(silos);
        client.into()
    }

    /// Lets in every certificate from the authorities.
    pub(super) fn server_config(&self) -> Arc<ServerConfig> {
        self.server.clone()
    }

    /// Lets in only the certificates that also hold one of `spiffe_ids`.
    pub(super) fn server_config_for(&self, spiffe_ids: Vec<String>) -> Arc<ServerConfig> {
        let callers = spiffe::Callers { ids: spiffe_ids, signed: self.clients.clone() };
        let mut server = ServerConfig::builder_with_provider(self.server.crypto_provider().clone())
            .with_protocol_versions(&[&TLS13])
            .expect("this provider has already made a server for TLS 1.3")
            .with_client_cert_verifier(Arc::new(callers))
            .with_cert_resolver(self.server.cert_resolver.clone());
        server.send_tls13_tickets = self.server.send_tls13_tickets;
        server.into()
    }

    pub(super) fn check_name(&self, name: &Name) -> Result<(), IdentityError> {
        let outcome = match name {
            Name::Host(host) => ParsedCertificate::try_from(&self.certificate)
                .and_then(|certificate| verify_server_name(&certificate, host)),
            Name::Spiffe(id) => spiffe::check(&self.certificate, std::slice::from_ref(id)),
        };
        outcome.map_err(|error| {
            let advice = match spiffe::ids(&self.certificate).first() {
                Some(id) => format!("to go by its SPIFFE ID, set `Identity::server_name({id:?})`"),
                None => "advertise a host that its certificate names, or set \
                         `Identity::server_name` to such a name"
                    .into(),
            };
            IdentityError(format!("peers would refuse this silo ({}): {advice}", explain(error)))
        })
    }

    pub(super) fn new(authority: &[u8], certificate: &[u8], key: &[u8]) -> Result<Self, String> {
        let roots = Arc::new(tls::roots("authority", authority)?);
        let chain = tls::certificates("certificate", certificate)?;
        let key = tls::private_key("key", key)?;
        let provider = tls::provider()?;
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone())
            .build()
            .map_err(|error| error.to_string())?;

        let (certificate, intermediates, now) = (chain[0].clone(), &chain[1..], UnixTime::now());
        let parsed = ParsedCertificate::try_from(&certificate).map_err(explain)?;
        let algorithms = provider.signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, algorithms)
            .and_then(|()| clients.verify_client_cert(&certificate, intermediates, now))
            .map_err(explain)?;
        let authorities = tls::certificates("authority", authority)?;
        let validity = Validity::of(&chain, &authorities, now, algorithms)
            .map_err(|error| format!("the certificate's dates cannot be read: {error}"))?;

        let own = Arc::new(SingleCertAndKey::from(tls::certified_key(chain, key, &provider)?));
        let mut server = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&[&TLS13])
            .map_err(explain)?
            .with_client_cert_verifier(clients.clone())
            .with_cert_resolver(own.clone());
        let mut client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])
            .map_err(explain)?
            .with_root_certificates(roots.clone())
            .with_client_cert_resolver(own);
        // A resumed session would skip the check of a certificate that has since expired.
        server.send_tls13_tickets = 0;
        client.resumption = Resumption::disabled();
        let (client, server) = (client.into(), server.into());
        Ok(Self { validity, certificate, roots, clients, client, server })
    }
}

fn explain(error: Error) -> String {
    use CertificateError::{InvalidPurpose, InvalidPurposeContext};
    match error {
        Error::InvalidCertificate(InvalidPurpose | InvalidPurposeContext { .. }) => {
            "the certificate must be usable for both client and server: give it the extended key \
             usages clientAuth and serverAuth"
                .into()
        }
        other => tls::explain(&other),
    }
}
