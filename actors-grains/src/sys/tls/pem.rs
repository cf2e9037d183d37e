//! Reads PEM as editors, `cat` and YAML leave it.
//!
//! `role` names the text in an error, as in "the {role} holds no PEM certificate". The parser's own
//! errors are left out, since they can quote a misplaced key.

use std::{fs, path::Path};

use rustls::{
    RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

use super::explain;

const UTF_16: &str = "is UTF-16 text: save it as UTF-8";
const DAMAGED: &str = "holds damaged PEM: it is cut short, or has lost its line breaks";

/// Blocks while it reads.
///
/// # Errors
///
/// If the file cannot be read. PEM text given in place of a path is not quoted.
pub fn read_file(role: &str, path: &Path) -> Result<Vec<u8>, String> {
    if path.to_string_lossy().contains("-----BEGIN") {
        return Err(format!("the {role} is PEM text, not a path"));
    }
    fs::read(path).map_err(|error| format!("cannot read the {role} at {path:?}: {error}"))
}

/// Every certificate in `pem`, and at least one.
///
/// # Errors
///
/// If there is none, or if any cannot be read.
pub fn certificates(role: &str, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, String> {
    let text = tidy(pem);
    let found = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
    // The parser passes over a section whose first or last line it does not know.
    let is_whole = |found: &[_]| {
        ["-BEGIN CERTIFICATE-", "-END CERTIFICATE-"]
            .iter()
            .all(|marker| text.matches(marker).count() == found.len())
    };
    let problem = match found {
        _ if is_utf_16(&text) => UTF_16,
        _ if text.contains("-BEGIN TRUSTED CERTIFICATE-") => {
            "holds a certificate with OpenSSL's trust settings: convert it with `openssl x509 -in FILE`"
        }
        _ if text.contains("-BEGIN PKCS7-") => {
            "holds PKCS #7: convert it with `openssl pkcs7 -print_certs -in FILE`"
        }
        Ok(found) if is_whole(&found) && !found.is_empty() => return Ok(found),
        Ok(_) if is_der(pem) => {
            "is binary, not PEM: convert it with `openssl x509 -inform der -in FILE`, or if it is \
             PKCS #12, with `openssl pkcs12 -nokeys -in FILE`"
        }
        Ok(found) if is_whole(&found) => "holds no PEM certificate",
        _ => DAMAGED,
    };
    Err(format!("the {role} {problem}"))
}

/// Every certificate in `pem`, as the authorities to trust.
///
/// # Errors
///
/// As [`certificates`], or if one of them is invalid.
pub fn roots(role: &str, pem: &[u8]) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    for (number, root) in (1..).zip(certificates(role, pem)?) {
        roots.add(root).map_err(|error| {
            format!("certificate {number} of the {role} is invalid: {}", explain(&error))
        })?;
    }
    Ok(roots)
}

/// The first private key in `pem`.
///
/// # Errors
///
/// If there is none, or it is encrypted.
pub fn private_key(role: &str, pem: &[u8]) -> Result<PrivateKeyDer<'static>, String> {
    let text = tidy(pem);
    let problem = match PrivateKeyDer::from_pem_slice(text.as_bytes()) {
        Ok(key) => return Ok(key),
        _ if is_utf_16(&text) => UTF_16,
        _ if text.contains("-BEGIN ENCRYPTED PRIVATE KEY-") || text.contains("4,ENCRYPTED") => {
            "is encrypted with a passphrase: decrypt it with `openssl pkey -in FILE`"
        }
        _ if is_der(pem) => {
            "is binary, not PEM: convert it with `openssl pkey -inform der -in FILE`, or if it is \
             PKCS #12, with `openssl pkcs12 -nocerts -nodes -in FILE`"
        }
        _ if text.contains("-BEGIN PRIVATE KEY-") => {
            "is not a whole private key in PEM: it is cut short, or has lost its line breaks"
        }
        _ => "holds no private key in PEM, as PKCS #8, PKCS #1 or SEC 1",
    };
    Err(format!("the {role} {problem}"))
}

/// Puts each marker at the start of a line, where the parser looks for it, and drops comments.
fn tidy(pem: &[u8]) -> String {
    let text = String::from_utf8_lossy(pem)
        .replace('\u{feff}', "")
        // Files were joined, and the first had no final line break.
        .replace("----------BEGIN ", "-----\n-----BEGIN ")
        .replace(" X509 CERTIFICATE-", " CERTIFICATE-");
    let lines = text.split(['\r', '\n']).map(str::trim).filter(|line| !line.starts_with('#'));
    lines.collect::<Vec<_>>().join("\n")
}

fn is_utf_16(text: &str) -> bool {
    text.contains("B\0E\0G\0I\0N")
}

/// DER begins with the tag of a sequence, and is never text.
fn is_der(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x30]) && str::from_utf8(bytes).is_err()
}
