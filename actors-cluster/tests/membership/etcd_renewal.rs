//! Certificates, passwords and tokens for etcd that change while they are in use.

use std::fs;

use actors_cluster::{EtcdMembership, Membership};
use etcd_client::{Client, ConnectOptions};
use rcgen::KeyPair;

use crate::{
    etcd::{authority, issue, require_users},
    etcd_server::Etcd,
    shared::{beats, create, refused},
};

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn renewed_certificates_are_used_and_half_written_ones_are_not() {
    let [old, new] = ["old", "new"].map(|name| {
        let authority = authority(name);
        let (certificate, key) = issue(&authority);
        [("trusted-ca-file", authority.pem()), ("cert-file", certificate), ("key-file", key)]
    });
    let files = old.each_ref().map(|(flag, text)| (*flag, &**text));
    let mut etcd = Etcd::one(&["--client-cert-auth"], &files).await;
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let write = |(name, text): &(&str, String)| fs::write(path(name), text).unwrap();
    let builder = EtcdMembership::builder([&etcd.address])
        .authority_file(path("trusted-ca-file"))
        .client_certificate_files(path("cert-file"), path("key-file"));
    refused(builder.clone().connect().await, "cannot read the authority");
    old.iter().for_each(write);
    let backend = builder.connect().await.unwrap();
    create(&backend).await;

    new[..2].iter().for_each(write);
    etcd.kill();
    refused(backend.read("shop").await, &etcd.address);
    etcd.restart().await;
    beats(&backend, 1).await;

    new.iter().for_each(|(flag, text)| etcd.write(flag, text));
    etcd.restart().await;
    refused(backend.read("shop").await, "not signed by the authority");
    write(&new[2]);
    beats(&backend, 2).await;
}

#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn a_changed_password_is_taken_from_its_file() {
    let etcd = Etcd::one(&["--bcrypt-cost=4"], &[]).await;
    require_users(&etcd).await;
    let builder = EtcdMembership::builder([&etcd.address]);
    let mistaken = builder.clone().user_with_password_file("shop", "secret");
    refused(mistaken.connect().await, "cannot read the password's file");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "secret\n").unwrap();
    let backend = builder.user_with_password_file("shop", &file).connect().await.unwrap();
    create(&backend).await;

    let options = ConnectOptions::new().with_user("root", "secret");
    let mut root = Client::connect([&etcd.address], Some(options)).await.unwrap();
    fs::write(&file, "second secret\n").unwrap();
    root.user_change_password("shop", "second secret").await.unwrap();
    beats(&backend, 1).await;

    root.user_change_password("shop", "third secret").await.unwrap();
    refused(backend.read("shop").await, "authentication failed");
    fs::write(&file, "third secret").unwrap();
    beats(&backend, 2).await;
}

/// Unlike a simple token, it expires even while it is in use, and so between a write and its probe.
#[tokio::test]
#[ignore = "needs etcd: run scripts/test"]
async fn a_json_web_token_that_expires_under_load_fails_no_write() {
    let (folder, key) = (tempfile::tempdir().unwrap(), KeyPair::generate().unwrap());
    let path = folder.path().join("key");
    fs::write(&path, key.serialize_pem()).unwrap();
    let tokens = format!("--auth-token=jwt,priv-key={},sign-method=HS256,ttl=3s", path.display());
    let etcd = Etcd::one(&["--bcrypt-cost=4", &tokens], &[]).await;
    require_users(&etcd).await;
    let builder = EtcdMembership::builder([&etcd.address]).user("shop", "secret");
    let backend = builder.connect().await.unwrap();
    create(&backend).await;

    // The witness's token is the younger, and nothing renews it.
    let options = ConnectOptions::new().with_user("shop", "secret");
    let witness = Client::connect([&etcd.address], Some(options)).await.unwrap();
    let write = async |member| {
        let mut witness = witness.kv_client();
        loop {
            assert!(backend.beat("shop", 1, member, 1).await.unwrap());
            if let Err(error) = witness.get("actors/", None).await {
                return assert!(error.to_string().contains("invalid auth token"), "{error}");
            }
        }
    };
    futures::future::join_all((0..32).map(write)).await;
    beats(&backend, 2).await;
}
