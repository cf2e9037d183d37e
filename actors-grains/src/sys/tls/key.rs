//! Whether a private key can sign for its certificate.

use rustls::{
    Error,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, alg_id},
    sign::CertifiedKey,
};
use x509_cert::{
    certificate::{CertificateInner, Raw},
    der::{Decode, EncodeValue},
};

use super::{causes, explain};

/// Pairs `chain`, whose first certificate is the program's own, with its key.
///
/// # Errors
///
/// If the key is of a kind that `provider` cannot use, or is not the certificate's.
pub fn certified_key(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, String> {
    let algorithm = chain.first().and_then(key_algorithm);
    // A provider may load a key whose signatures it would not accept from a peer.
    let known = provider.signature_verification_algorithms.all;
    if let Some(algorithm) = &algorithm
        && !known.iter().any(|known| *known.public_key_alg_id() == **algorithm)
    {
        return Err(causes::unsupported_key("certificate's", algorithm));
    }
    CertifiedKey::from_der(chain, key, provider).map_err(|error| match error {
        Error::General(_) if algorithm.as_deref() == Some(&alg_id::RSA_ENCRYPTION) => {
            format!("the key cannot be used: an RSA key must have 2048 to 4096 bits ({error})")
        }
        Error::General(_) => {
            format!("the key is damaged, or is not of the certificate's kind ({error})")
        }
        other => explain(&other),
    })
}

/// In the form in which providers list theirs.
fn key_algorithm(certificate: &CertificateDer<'_>) -> Option<Vec<u8>> {
    let parsed = CertificateInner::<Raw>::from_der(certificate).ok()?;
    let mut bytes = Vec::new();
    parsed.tbs_certificate.subject_public_key_info.algorithm.encode_value(&mut bytes).ok()?;
    Some(bytes)
}
