//! The dates of a chain of certificates.

use std::time::SystemTime;

use actors_grains::__private::BoxError;
use rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use webpki::{EndEntityCert, KeyUsage, anchor_from_trusted_cert};
use x509_cert::{
    certificate::{CertificateInner, Raw},
    der::{self, Decode},
};

pub(super) struct Validity {
    pub valid_from: SystemTime,
    pub expires_at: SystemTime,
    pub authority_expires_at: SystemTime,
}

impl Validity {
    /// Counts only the certificates on the path to an authority, since a file may hold others, such as
    /// a cross-signed one that has run out.
    pub(super) fn of(
        chain: &[CertificateDer<'_>],
        authorities: &[CertificateDer<'_>],
        now: UnixTime,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> Result<Self, BoxError> {
        let anchors: Vec<_> =
            authorities.iter().map(anchor_from_trusted_cert).collect::<Result<_, _>>()?;
        let (own, usage) = (EndEntityCert::try_from(&chain[0])?, KeyUsage::server_auth());
        let path =
            own.verify_for_usage(algorithms, &anchors, &chain[1..], now, usage, None, None)?;

        let (mut valid_from, mut expires_at) = dates(&chain[0])?;
        for intermediate in path.intermediate_certificates() {
            let (start, end) = dates(&intermediate.der())?;
            if end < expires_at {
                (valid_from, expires_at) = (start, end);
            }
        }
        // An authority that was renewed with its old key may be listed twice.
        let signers =
            authorities.iter().zip(&anchors).filter(|(_, anchor)| *anchor == path.anchor());
        let ends = signers.filter_map(|(signer, _)| Some(dates(signer).ok()?.1));
        // TLS never reads an authority's dates, so odd ones are no reason to refuse it.
        let authority_expires_at = ends.max().unwrap_or(expires_at);
        Ok(Self { valid_from, expires_at, authority_expires_at })
    }
}

fn dates(certificate: &[u8]) -> der::Result<(SystemTime, SystemTime)> {
    let validity = CertificateInner::<Raw>::from_der(certificate)?.tbs_certificate.validity;
    Ok((validity.not_before.to_system_time(), validity.not_after.to_system_time()))
}
