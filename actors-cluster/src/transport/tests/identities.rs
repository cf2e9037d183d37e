//! Which certificates make an identity.

mod formats;
mod renewal;
mod spiffe;

use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};

use super::*;

#[test]
fn a_bad_identity_is_refused_with_its_cause() {
    let authority = Authority::new();
    let root = authority.0.pem();
    let (certificate, key) = authority.issue("silo", |_| {});
    let refused = |root: &str, (certificate, key): (String, String), cause| {
        let error = Identity::from_pem(root, certificate, &key).unwrap_err();
        says(&error.to_string(), cause);
        assert!(!format!("{error:?}").contains("PRIVATE"));
    };
    refused("ca.crt", (certificate.clone(), key.clone()), "authority holds no PEM");
    refused(&root, (key.clone(), certificate.clone()), "certificate holds no PEM");
    refused(&root, (certificate[..99].into(), key.clone()), "damaged PEM");
    refused(&root, (certificate.clone(), key.replace('\n', " ")), "private key in PEM");
    refused(&root, (certificate, authority.issue("silo", |_| {}).1), "does not match");
    refused(&root, Authority::new().issue("silo", |_| {}), "not signed by the authority");
    refused(&root, (root.clone(), authority.0.key().serialize_pem()), "not itself an authority");
    let issue = |adjust| authority.issue("silo", adjust);
    refused(&root, issue(|p| p.not_after = rcgen::date_time_ymd(2001, 1, 1)), "has expired");
    refused(&root, issue(|p| p.not_before = rcgen::date_time_ymd(3001, 1, 1)), "not valid yet");
    refused(&root, issue(|p| p.extended_key_usages = vec![ServerAuth]), "both client and server");
    refused(&root, issue(|p| p.extended_key_usages = vec![ClientAuth]), "both client and server");
}

#[test]
fn files_are_read_and_a_missing_one_is_named() {
    let (authority, folder) = (Authority::new(), tempfile::tempdir().unwrap());
    let (certificate, key) = authority.issue("silo", |_| {});
    let [root, both, missing] = ["root", "both", "missing"].map(|name| folder.path().join(name));
    std::fs::write(&root, authority.0.pem()).unwrap();
    std::fs::write(&both, format!("{key}{certificate}")).unwrap();
    let identity = Identity::from_files(&root, &both, &both).unwrap();
    assert_eq!(format!("{identity:?}"), "Identity { server_name: None, .. }");
    says(&Identity::from_files(&root, &both, missing).unwrap_err().to_string(), "missing");
    let error = Identity::from_files(&root, &both, key).unwrap_err();
    assert_eq!(error.to_string(), "the key is PEM text, not a path: use `from_pem`");
}

#[tokio::test]
async fn chains_and_several_authorities_work() {
    let (old, new) = (Authority::new(), Authority::new());
    let roots = old.0.pem() + &new.0.pem();
    let middle = new.intermediate();
    let (leaf, key) = middle.issue("127.0.0.1", |_| {});
    let chained = Identity::from_pem(&roots, leaf + &middle.0.pem(), key).unwrap();
    let (leaf, key) = old.issue("127.0.0.1", |_| {});
    let both = [chained, Identity::from_pem(&roots, leaf, key).unwrap()].map(Security::Tls);
    for (server, client) in [(0, 1), (1, 0)] {
        Server::start(both[server].clone()).await.dial(&both[client]).await.unwrap();
    }
}

#[tokio::test]
async fn a_server_name_stands_in_for_the_host() {
    let identity = Authority::new().identity("shop.internal");
    let server = Server::start(Security::Tls(identity.clone())).await;
    says(&identity.check_name(&server.address).unwrap_err(), "server_name");
    says(&server.dial(&Security::Tls(identity.clone())).await.unwrap_err(), "not valid for name");
    let invalid = identity.clone().server_name("a b");
    says(&invalid.check_name(&server.address).unwrap_err(), "not a DNS name");
    let named = identity.server_name("shop.internal");
    named.check_name(&server.address).unwrap();
    server.dial(&Security::Tls(named)).await.unwrap();
}

#[test]
fn the_programs_own_cryptography_is_used() {
    let provider = Authority::new().identity("silo").client_config().crypto_provider().clone();
    // The other tests would pick one just like it.
    (*provider).clone().install_default().unwrap();
    let installed = rustls::crypto::CryptoProvider::get_default().unwrap();
    let identity = Authority::new().identity("silo");
    for used in
        [identity.client_config().crypto_provider(), identity.server_config().crypto_provider()]
    {
        assert!(std::sync::Arc::ptr_eq(used, installed));
    }
}
