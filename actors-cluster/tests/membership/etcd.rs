//! Membership against real etcd servers.

use std::time::Duration;

use actors_cluster::{
    EtcdMembership, Membership,
    membership::{Change, conformance},
};
use etcd_client::{Client, ConnectOptions, GetOptions, Permission};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::time::{sleep, timeout};

use crate::{
    etcd_server::Etcd,
    shared::{beats, create, outlives_its_runtime, refused},
};

pub(crate) fn shared_server() -> String {
    std::env::var("ACTORS_TEST_ETCD").expect("ACTORS_TEST_ETCD must be set")
}

pub(crate) async fn under(prefix: &str) -> EtcdMembership {
    EtcdMembership::builder([shared_server()]).prefix(prefix).connect().await.unwrap()
}

pub(crate) fn new_prefix() -> String {
    format!("test-{:x}", fastrand::u64(..))
}

/// Adds the user "shop", who may use only the default prefix.
pub(crate) async fn require_users(etcd: &Etcd) {
    let mut admin = Client::connect([&etcd.address], None).await.unwrap();
    for name in ["root", "shop"] {
        admin.user_add(name, "secret", None).await.unwrap();
        admin.role_add(name).await.unwrap();
        admin.user_grant_role(name, name).await.unwrap();
    }
    let permission = Permission::read_write("actors/").with_prefix();
    admin.role_grant_permission("shop", permission).await.unwrap();
    admin.auth_enable().await.unwrap();
}

pub(crate) fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

/// A certificate and its key.
pub(crate) fn issue(authority: &CertifiedIssuer<'_, KeyPair>) -> (String, String) {
    let key = KeyPair::generate().unwrap();
    let params = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    (params.signed_by(&key, authority).unwrap().pem(), key.serialize_pem())
}

async fn leader_last(flags: &[&str]) -> Vec<Etcd> {
    let mut members = Etcd::cluster(3, flags, &[]).await;
    for index in 0..3 {
        let mut client = Client::connect([&members[index].address], None).await.unwrap();
        let status = client.status().await.unwrap();
        if status.leader() == status.header().unwrap().member_id() {
            members.swap(index, 2);
            break;
        }
    }
    members
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn it_conforms() {
    conformance::check(&under(&new_prefix()).await).await;
}

#[test]
#[ignore = "needs etcd: run scripts/test"]
fn it_outlives_the_runtime_that_connected() {
    outlives_its_runtime(under(&new_prefix()));
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn keys_keep_their_form_and_damage_is_reported() {
    let prefix = new_prefix();
    let backend = under(&prefix).await;
    assert!(backend.change("a/店%", &Change::new(None, -3, b"v".into(), vec![])).await.unwrap());
    assert!(backend.beat("a/店%", -3, 7, 9).await.unwrap());

    let mut admin = Client::connect([shared_server()], None).await.unwrap();
    let found = admin.get(&*prefix, Some(GetOptions::new().with_prefix())).await.unwrap();
    let pairs = found.kvs().iter();
    let pairs = pairs.map(|pair| [pair.key_str().unwrap(), pair.value_str().unwrap()].join("="));
    let folder = format!("{prefix}/a%2F店%25/");
    let expected = ["beat-7=9", "tag=-3", "view=v"].map(|pair| format!("{folder}{pair}"));
    assert_eq!(pairs.collect::<Vec<_>>(), expected);

    admin.delete(format!("{folder}view"), None).await.unwrap();
    refused(backend.read("a/店%").await, "only one of the keys");
    admin.put(format!("{folder}tag"), "x", None).await.unwrap();
    refused(backend.read("a/店%").await, "not a number");
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn a_user_signs_in_again_after_a_restart() {
    let mut etcd = Etcd::one(&["--bcrypt-cost=4"], &[]).await;
    require_users(&etcd).await;
    let anonymous = EtcdMembership::builder([format!(" {} ", etcd.address)]);
    refused(anonymous.clone().connect().await, "user name is empty");
    refused(anonymous.clone().user("shop", "secret?").connect().await, "authentication failed");
    let user = anonymous.user("shop", "secret");
    refused(user.clone().prefix("other").connect().await, "permission denied");
    let backend = user.clone().connect().await.unwrap();
    assert!(!format!("{user:?} {backend:?}").contains("secret"));

    create(&backend).await;
    etcd.restart().await;
    beats(&backend, 1).await;
    etcd.kill();
    refused(backend.read("shop").await, &etcd.address);
    etcd.restart().await;
    beats(&backend, 2).await;
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn an_expired_token_fails_no_call() {
    let etcd = Etcd::one(&["--bcrypt-cost=4", "--auth-token-ttl=2"], &[]).await;
    require_users(&etcd).await;
    let builder = EtcdMembership::builder([&etcd.address]).user("shop", "secret");
    let backend = builder.connect().await.unwrap();
    create(&backend).await;

    // The witness's token is the younger. Using a token renews it, so there is no polling for its end.
    let options = ConnectOptions::new().with_user("shop", "secret");
    let mut witness = Client::connect([&etcd.address], Some(options)).await.unwrap();
    while witness.get("actors/", None).await.is_ok() {
        sleep(Duration::from_millis(3500)).await;
    }
    let error = witness.get("actors/", None).await.unwrap_err();
    assert!(error.to_string().contains("invalid auth token"), "{error}");
    beats(&backend, 1).await;
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn tls_is_checked_in_both_directions() {
    let ours = authority("ours");
    let (certificate, key) = issue(&ours);
    let files =
        [("cert-file", &*certificate), ("key-file", &key), ("trusted-ca-file", &ours.pem())];
    let etcd = Etcd::one(&["--client-cert-auth"], &files).await;

    let plain = || EtcdMembership::builder([&etcd.address]);
    let known = || plain().client_certificate(&certificate, &key);
    let backend = known().authority(ours.pem()).connect().await.unwrap();
    create(&backend).await;
    beats(&backend, 1).await;

    refused(
        known().authority(authority("theirs").pem()).connect().await,
        "not signed by the authority",
    );
    refused(known().authority("ca.crt").connect().await, "authority holds no PEM");
    refused(plain().connect().await, &etcd.address);
    let trusting = || plain().authority(ours.pem());
    refused(trusting().connect().await, "certificate");
    let (foreign, its_key) = issue(&authority("theirs"));
    let stranger = trusting().client_certificate(foreign, its_key);
    refused(stranger.connect().await, "refused this side's certificate");
    let damaged = trusting().client_certificate(&certificate, key.replace('\n', " "));
    refused(damaged.connect().await, "private key");
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn a_dead_or_frozen_follower_fails_no_call() {
    // Patient members, so that a busy machine causes no election.
    let mut members = leader_last(&["--election-timeout=3000"]).await;
    let addresses: Vec<_> = members.iter().map(|member| member.address.clone()).collect();
    let connect = async || EtcdMembership::connect(&addresses).await.unwrap();
    let backend = connect().await;
    create(&backend).await;
    members[0].kill();
    beats(&backend, 1).await;
    beats(&connect().await, 2).await;

    members[0].restart().await;
    let (backend, impatient) = (connect().await, connect().await);
    members[0].freeze();
    beats(&backend, 3).await;
    beats(&connect().await, 4).await;
    // Each of these calls gives up before the next endpoint is asked.
    let read = async {
        while timeout(Duration::from_millis(100), impatient.read("shop")).await.is_err() {}
    };
    timeout(Duration::from_secs(60), read).await.unwrap();
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn a_member_without_a_quorum_answers_no_read() {
    let mut members = Etcd::cluster(2, &[], &[]).await;
    let backend = EtcdMembership::connect([&members[0].address]).await.unwrap();
    create(&backend).await;
    members[1].kill();
    refused(backend.read("shop").await, &members[0].address);
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn calls_resume_once_a_frozen_leader_is_replaced() {
    let members = leader_last(&[]).await;
    let addresses = members.iter().rev().map(|member| &member.address);
    let backend = EtcdMembership::connect(addresses).await.unwrap();
    create(&backend).await;
    members[2].freeze();
    let beat = async { while backend.beat("shop", 1, 8, 1).await.is_err() {} };
    timeout(Duration::from_secs(60), beat).await.unwrap();
    beats(&backend, 1).await;
}
