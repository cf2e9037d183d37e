//! Files as editors leave them, and keys and signatures as OpenSSL makes them.

use std::{fs, process::Command};

use actors_grains::__private::tls;

use super::*;

#[test]
fn no_authority_of_a_bundle_is_lost() {
    let [a, b] = [Authority::new(), Authority::new()].map(|authority| authority.0.pem());
    let each_line = |start| b.lines().map(|line| format!("{start}{line}\n")).collect::<String>();
    let count = |bundle: &[u8]| tls::roots("authority", bundle).map(|roots| roots.len());
    for bundle in [
        format!("\u{feff}{a}{b}"),
        format!("\u{feff}{a}\u{feff}{b}").replace('\n', "\r\n"),
        format!("{}\u{feff}{b}", a.trim_end()),
        format!("subject=CN = Zürich\n{a}\n# the new one\n{}", each_line("  ")),
        format!("{a}{}", b.replace("CERTIFICATE", "X509 CERTIFICATE")),
    ] {
        assert_eq!(count(bundle.as_bytes()), Ok(2), "{bundle}");
    }
    assert_eq!(count((a.clone() + &each_line("# ")).as_bytes()), Ok(1));

    let utf_16: Vec<_> = b.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (first, cause) in [
        (&b.as_bytes()[..200], "cut short"),
        (&b.as_bytes()[30..], "cut short"),
        (format!("{}\n", &b[..200]).as_bytes(), "cut short"),
        (b.replace('\n', "\\n").as_bytes(), "line breaks"),
        (b.replace("CERTIFICATE", "TRUSTED CERTIFICATE").as_bytes(), "trust settings"),
        (&utf_16, "UTF-16"),
    ] {
        says(&count(&[first, a.as_bytes()].concat()).unwrap_err(), cause);
        says(&count(&[a.as_bytes(), first].concat()).unwrap_err(), cause);
    }
}

const P256: &str = "EC -pkeyopt ec_paramgen_curve:P-256";
const P384: &str = "EC -pkeyopt ec_paramgen_curve:P-384";
const P521: &str = "EC -pkeyopt ec_paramgen_curve:P-521";
const NAMED: &str = "subjectAltName=IP:127.0.0.1";
const PSS: &str = "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen";

/// What to ask of OpenSSL.
#[derive(Clone, Copy, Debug)]
struct Order<'a> {
    authority_key: &'a str,
    key: &'a str,
    signing: &'a str,
    extension: &'a str,
    /// Commands to run on the files `ca`, `crt` and `key`. Each replaces the one that it reads.
    afterwards: &'a [&'a str],
}

const USUAL: Order<'_> =
    Order { authority_key: P256, key: P256, signing: "", extension: NAMED, afterwards: &[] };

impl Order<'_> {
    fn identity(self) -> Result<Identity, String> {
        let Self { authority_key, key, signing, extension, afterwards } = self;
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let openssl = |line: &str| {
            let mut command = Command::new("openssl");
            let output =
                command.current_dir(&folder).args(line.split_whitespace()).output().unwrap();
            assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
            output.stdout
        };
        fs::write(path("extension"), extension).unwrap();
        openssl(&format!("genpkey -out ca-key -algorithm {authority_key}"));
        openssl(&format!("genpkey -out key -algorithm {key}"));
        openssl("req -x509 -key ca-key -subj /CN=authority -out ca");
        openssl("req -new -key key -subj /CN=127.0.0.1 -out request");
        let sign = "x509 -req -in request -CA ca -CAkey ca-key -extfile extension -out crt";
        openssl(&format!("{sign} {signing}"));
        for line in afterwards {
            fs::write(path(line.rsplit(' ').next().unwrap()), openssl(line)).unwrap();
        }
        let [authority, certificate, key] =
            ["ca", "crt", "key"].map(|extension| fs::read(path(extension)).unwrap());
        let identity =
            Identity::from_pem(authority, certificate, key).map_err(|error| error.to_string())?;
        identity.check_name("127.0.0.1:1").map(|()| identity)
    }
}

#[tokio::test]
#[ignore = "needs openssl: run scripts/test"]
async fn the_supported_kinds_connect() {
    let encrypt = "pkey -aes256 -passout pass:word -in key";
    for order in [
        Order { authority_key: P384, key: P384, signing: "-sha384", ..USUAL },
        Order { authority_key: "ED25519", key: "ED25519", ..USUAL },
        Order { authority_key: "RSA", signing: &format!("{PSS}:digest"), ..USUAL },
        Order { key: "RSA", afterwards: &["pkey -traditional -in key"], ..USUAL },
        Order { afterwards: &["pkey -traditional -text -in key", "x509 -text -in crt"], ..USUAL },
        Order { signing: &format!("-set_serial 0x{}", "ab".repeat(24)), ..USUAL },
        // The advice of the errors below.
        Order { afterwards: &[encrypt, "pkey -passin pass:word -in key"], ..USUAL },
        Order { afterwards: &["x509 -trustout -in ca", "x509 -in ca"], ..USUAL },
        Order {
            afterwards: &["crl2pkcs7 -nocrl -certfile ca", "pkcs7 -print_certs -in ca"],
            ..USUAL
        },
    ] {
        let identity = order.identity().unwrap_or_else(|error| panic!("{order:?}: {error}"));
        let security = Security::Tls(identity);
        Server::start(security.clone()).await.dial(&security).await.unwrap();
    }
}

#[test]
#[ignore = "needs openssl: run scripts/test"]
fn each_other_kind_is_refused_with_its_own_cause() {
    let small = "RSA -pkeyopt rsa_keygen_bits:1024";
    let after = |afterwards| Order { afterwards, ..USUAL };
    for (order, cause) in [
        (Order { key: P521, ..USUAL }, "certificate's key is P-521"),
        (Order { authority_key: P521, ..USUAL }, "signer's key is P-521"),
        (Order { authority_key: P521, signing: "-sha512", ..USUAL }, "not P-521"),
        (Order { key: "RSA-PSS", ..USUAL }, "key is RSA-PSS"),
        (Order { authority_key: "RSA-PSS", ..USUAL }, "plain RSA"),
        (Order { authority_key: "RSA", signing: &format!("{PSS}:max"), ..USUAL }, "saltlen:digest"),
        (Order { key: "ED448", ..USUAL }, "448"),
        (Order { key: "EC -pkeyopt ec_paramgen_curve:secp256k1", ..USUAL }, "key is secp256k1"),
        (Order { key: small, ..USUAL }, "2048 to 4096 bits"),
        (Order { authority_key: small, ..USUAL }, "fewer than 2048 bits"),
        (Order { signing: "-sha1", ..USUAL }, "SHA1"),
        (Order { extension: "keyUsage=digitalSignature", ..USUAL }, "common name does not count"),
        (Order { extension: "1.2.3.4=critical,ASN1:NULL", ..USUAL }, "critical extension"),
        (after(&["pkey -aes256 -passout pass:word -in key"]), "is encrypted"),
        (after(&["pkey -traditional -aes256 -passout pass:word -in key"]), "is encrypted"),
        (after(&["pkey -outform der -in key"]), "key is binary"),
        (after(&["x509 -outform der -in crt"]), "certificate is binary"),
        (after(&["pkcs12 -export -passout pass: -inkey key -in crt"]), "PKCS #12"),
        (after(&["crl2pkcs7 -nocrl -certfile ca"]), "PKCS #7"),
    ] {
        says(&order.identity().expect_err(cause), cause);
    }
}
