//! Says why a certificate was refused, and what to do about it.

use std::{error::Error as StdError, io, iter, time::Duration};

use rustls::{
    AlertDescription, CertificateError, Error,
    pki_types::{UnixTime, alg_id},
};
use x509_cert::{
    der::{
        AnyRef, DateTime, Tag,
        oid::{
            ObjectIdentifier,
            db::{DB, rfc5912},
        },
    },
    spki::AlgorithmIdentifierRef,
};

// Common enough, and missing from the library's names.
const ECDSA_WITH_SHA_1: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.10045.4.1");
const SECP_256_K_1: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.132.0.10");

const USABLE_KEYS: &str = "use a P-256, P-384 or Ed25519 key, or a plain RSA one";
const OR_AWS_LC: &str = "or install aws-lc-rs as rustls's default `CryptoProvider`";

/// The cause of `error`, with advice. "The certificate" is whichever one was being checked.
pub fn explain(error: &Error) -> String {
    match error {
        Error::InconsistentKeys(_) => "the key does not match the certificate".into(),
        Error::InvalidCertificate(cause) => explain_certificate(cause).unwrap_or(error.to_string()),
        Error::AlertReceived(alert) => refusal(*alert).unwrap_or(error.to_string()),
        _ => error.to_string(),
    }
}

/// As [`explain`], if `error` or one of its sources comes from rustls.
pub fn explain_nested(error: &(dyn StdError + 'static)) -> Option<String> {
    // The `source` of an `io::Error` skips the error that it wraps.
    let mut causes =
        iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
            Some(error) => error.get_ref().map(|inner| inner as _),
            None => error.source(),
        });
    causes.find_map(|cause| cause.downcast_ref()).map(explain)
}

fn refusal(alert: AlertDescription) -> Option<String> {
    use AlertDescription::*;
    let cause = match alert {
        CertificateRequired => "wants a client certificate",
        CertificateExpired => "refused this side's certificate as expired, or not yet valid",
        UnknownCA => "refused this side's certificate, since it does not trust its authority",
        BadCertificate | UnsupportedCertificate | CertificateUnknown | CertificateRevoked => {
            "refused this side's certificate, or the lack of one: its log may say why"
        }
        _ => return None,
    };
    Some(format!("the peer {cause} ({alert:?})"))
}

fn explain_certificate(cause: &CertificateError) -> Option<String> {
    use CertificateError::*;
    Some(match cause {
        UnknownIssuer => "the certificate is not signed by the authority: check that it is the \
                          right authority, and that any intermediate certificates follow the first"
            .into(),
        BadSignature => "the certificate is not signed by the authority, but by another of the \
                         same name, or else the signer's RSA key has fewer than 2048 bits"
            .into(),
        ExpiredContext { not_after, .. } => format!(
            "the certificate has expired, or an intermediate one has, at {}: renew it",
            date(*not_after)
        ),
        NotValidYetContext { time, not_before } => format!(
            "the certificate is not valid yet: it begins at {}, and this machine's clock says {}",
            date(*not_before),
            date(*time)
        ),
        InvalidPurposeContext { required, .. } => {
            format!("the certificate's extended key usage does not allow {required}")
        }
        NotValidForNameContext { expected, presented } if presented.is_empty() => format!(
            "the certificate is not valid for name {:?}: it has no subject alternative name, and \
             its common name does not count",
            expected.to_str()
        ),
        UnsupportedSignatureAlgorithmContext { signature_algorithm_id, .. } => {
            unsupported_signature(signature_algorithm_id)
        }
        UnsupportedSignatureAlgorithmForPublicKeyContext { public_key_algorithm_id, .. } => {
            unsupported_key("signer's", public_key_algorithm_id)
        }
        BadEncoding => "the certificate is not well-formed X.509".into(),
        Other(other) => explain_structure(other.0.downcast_ref()?)?.into(),
        _ => return None,
    })
}

fn explain_structure(cause: &webpki::Error) -> Option<&'static str> {
    use webpki::Error::*;
    Some(match cause {
        UnsupportedCertVersion => {
            "the certificate must be of X.509 version 3: issue it with an extension, such as \
             subjectAltName"
        }
        CaUsedAsEndEntity => {
            "the certificate must be one with CA:FALSE, and not itself an authority. In a chain, \
             it comes first"
        }
        EndEntityUsedAsCa => "an intermediate certificate lacks the basic constraint CA:TRUE",
        PathLenConstraintViolated => "the chain is longer than an issuer's pathlen allows",
        NameConstraintViolation => {
            "the certificate has a name that its issuer's name constraints do not allow. \
             Constraints on URIs allow none"
        }
        UnsupportedCriticalExtension => {
            "the certificate has a critical extension that rustls does not know: issue it with \
             that extension not marked critical"
        }
        _ => return None,
    })
}

pub(super) fn unsupported_key(whose: &str, algorithm: &[u8]) -> String {
    if algorithm == &*alg_id::ECDSA_P521 {
        format!("the {whose} key is P-521, which this provider lacks: {USABLE_KEYS}, {OR_AWS_LC}")
    } else {
        format!("the {whose} key is {}, which is not supported: {USABLE_KEYS}", name(algorithm))
    }
}

fn unsupported_signature(algorithm: &[u8]) -> String {
    let advice = match parse(algorithm).map(|parsed| parsed.oid) {
        Some(rfc5912::ID_RSASSA_PSS) => {
            "sign with a plain RSA key, SHA-256 and a salt as long as the digest (in OpenSSL, \
             `-sigopt rsa_pss_saltlen:digest`)"
                .into()
        }
        Some(rfc5912::ECDSA_WITH_SHA_512) => {
            format!("sign with SHA-256 or SHA-384 and a P-256 or P-384 key, not P-521, {OR_AWS_LC}")
        }
        _ => format!("sign with SHA-256 or SHA-384, and {USABLE_KEYS}"),
    };
    format!("the certificate's signature, {}, is not supported as it is: {advice}", name(algorithm))
}

/// For a curve, the curve's name.
fn name(algorithm: &[u8]) -> String {
    let Some(parsed) = parse(algorithm) else { return "of an unknown kind".into() };
    match parsed.parameters_oid().unwrap_or(parsed.oid) {
        rfc5912::ID_RSASSA_PSS => "RSA-PSS".into(),
        rfc5912::ID_EC_PUBLIC_KEY => "on a curve that is spelled out instead of named".into(),
        ECDSA_WITH_SHA_1 => "ecdsa-with-SHA1".into(),
        SECP_256_K_1 => "secp256k1".into(),
        oid => DB.by_oid(&oid).map_or_else(|| format!("OID {oid}"), Into::into),
    }
}

fn parse(algorithm: &[u8]) -> Option<AlgorithmIdentifierRef<'_>> {
    AnyRef::new(Tag::Sequence, algorithm).ok()?.decode_as().ok()
}

fn date(time: UnixTime) -> String {
    DateTime::from_unix_duration(Duration::from_secs(time.as_secs()))
        .map_or_else(|_| "a time out of range".into(), |date| date.to_string())
}
