//! Certificates that name a workload and no host.

use rcgen::SanType;

use super::*;

const SILO: &str = "spiffe://example.org/silo";
const WEB: &str = "spiffe://example.org/web";

/// Trusts `trusted` as well as `signer`.
fn workload(signer: &Authority, trusted: &Authority, ids: &[&str]) -> Identity {
    let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    params.distinguished_name = rcgen::DistinguishedName::new();
    params.subject_alt_names = ids.iter().map(|&id| SanType::URI(id.try_into().unwrap())).collect();
    let certificate = params.signed_by(&key, &signer.0).unwrap();
    let bundle = signer.0.pem() + &trusted.0.pem();
    Identity::from_pem(bundle, certificate.pem(), key.serialize_pem()).unwrap()
}

#[test]
fn the_advice_for_a_spiffe_certificate_can_be_followed() {
    let authority = Authority::new();
    let identity = workload(&authority, &authority, &[SILO]);
    let check = |identity: Identity| identity.check_name("10.0.0.1:7000");
    says(&check(identity.clone()).unwrap_err(), &format!("server_name({SILO:?})"));
    check(identity.clone().server_name(SILO)).unwrap();
    says(&check(identity.clone().server_name(WEB)).unwrap_err(), "would refuse");
    says(&check(identity.clone().allow_client(WEB)).unwrap_err(), "needs a SPIFFE ID");
    says(&check(identity.server_name(SILO).allow_client("web")).unwrap_err(), "spiffe://");
}

#[tokio::test]
async fn only_the_named_workloads_of_the_authority_get_in() {
    let (ours, theirs) = (Authority::new(), Authority::new());
    let holder = |signer, ids: &[&str]| workload(signer, &ours, ids).server_name(SILO);
    let mut server = Server::start(Security::Tls(holder(&ours, &[SILO]).allow_client(WEB))).await;
    for (caller, cause) in [
        (holder(&ours, &["spiffe://example.org/silo/other"]), "silo/other"),
        (holder(&ours, &[SILO, WEB]), "just one"),
        (ours.identity("127.0.0.1").server_name(SILO), "SPIFFE IDs []"),
        (holder(&theirs, &[SILO]), "refused a connection"),
    ] {
        server.dial(&Security::Tls(caller)).await.unwrap_err();
        server.refused(cause).await;
    }
    for id in [SILO, WEB] {
        server.dial(&Security::Tls(holder(&ours, &[id]))).await.unwrap();
    }
}

#[tokio::test]
async fn no_other_workload_passes_for_a_silo() {
    let (ours, theirs) = (Authority::new(), Authority::new());
    let caller = Security::Tls(workload(&ours, &ours, &[SILO]).server_name(SILO));
    for (impostor, cause) in [
        (workload(&ours, &ours, &[WEB]), WEB),
        (ours.identity("127.0.0.1"), "SPIFFE IDs []"),
        (workload(&theirs, &ours, &[SILO]), "TLS failed"),
    ] {
        says(&Server::start(Security::Tls(impostor)).await.dial(&caller).await.unwrap_err(), cause);
    }
}
