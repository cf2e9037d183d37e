//! Servers that are full, and passwords and certificates that change.

use std::{
    future::ready,
    io,
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use actors_grains::{PostgresStore, Store};
use futures::{future::try_join_all, poll};
use tokio::{sync::Semaphore, time::sleep};

use crate::{
    grain,
    postgres::{Schema, server_folder, shell},
    put, refused,
};

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn with_3_connections_calls_wait_and_a_busy_store_leaves_room_for_another() {
    let schema = Schema::new().await;
    let url = schema.owner("CONNECTION LIMIT 3").await;
    let store = PostgresStore::connect(&url).await.unwrap();
    let burst = || try_join_all((0..100).map(async |key| store.write(&[put(key, None, 1)]).await));
    assert_eq!(burst().await.unwrap(), [[true]; 100]);
    let load = try_join_all((0..20).map(async |key| {
        while store.read(&grain(key)).await.is_ok() {}
        Err::<(), _>("a call failed")
    }));
    tokio::select! {
        failed = load => panic!("{failed:?}"),
        second = PostgresStore::connect(&url) => drop(second.unwrap()),
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn with_no_room_at_all_a_call_waits_and_at_last_says_why() {
    let schema = Schema::new().await;
    let url = schema.owner("CONNECTION LIMIT 0").await + "&connect_timeout=3600";
    // The callback tells of each attempt.
    let attempts = Arc::new(Semaphore::new(0));
    let count = attempts.clone();
    let builder = PostgresStore::builder(&url).password(move || {
        count.add_permits(1);
        ready(Ok::<_, io::Error>("first".into()))
    });
    for has_room in [false, true] {
        attempts.forget_permits(usize::MAX);
        let mut connecting = pin!(builder.clone().connect());
        tokio::select! {
            outcome = &mut connecting => panic!("{outcome:?}"),
            _ = attempts.acquire_many(3) => {}
        }
        if has_room {
            schema.run(&format!("ALTER ROLE {} CONNECTION LIMIT 1", schema.name)).await;
            connecting.await.unwrap();
        } else {
            tokio::time::pause();
            tokio::time::advance(Duration::from_secs(60)).await;
            tokio::time::resume();
            let text = format!("{:?}", poll!(connecting));
            assert!(text.contains("too many connections"), "{text}");
        }
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn each_new_connection_asks_for_the_password() {
    let schema = Schema::new().await;
    let url = schema.owner("").await.replace("first", "hunter2");
    let vault = Arc::new(Mutex::new(Ok("first")));
    let source = vault.clone();
    let builder = PostgresStore::builder(&url).password(move || {
        let answer = *source.lock().unwrap();
        async move {
            // It has a runtime to itself.
            tokio::spawn(sleep(Duration::ZERO)).await.unwrap();
            answer.map(String::from)
        }
    });
    let store = builder.clone().connect().await.unwrap();
    let shown = format!("{builder:?} {store:?}");
    assert!(!shown.contains("first") && !shown.contains("hunter2"), "{shown}");

    let read_after = async |password: &str, answer| {
        schema.run(&format!("ALTER ROLE {} PASSWORD '{password}'", schema.name)).await;
        schema.end_sessions().await;
        *vault.lock().unwrap() = answer;
        store.read(&grain(1)).await
    };
    read_after("second", Ok("second")).await.unwrap();
    read_after("second", Err("it is sealed")).await.unwrap();
    refused(read_after("third", Err("it is sealed")).await, &["password callback", "it is sealed"]);
    let wrong = refused(read_after("third", Ok("hunter2")).await, &["authentication failed"]);
    assert!(!wrong.contains("hunter2"), "{wrong}");
    read_after("third", Ok("third")).await.unwrap();
}

#[tokio::test]
async fn a_password_callback_that_panics_fails_the_call() {
    async fn callback() -> io::Result<String> {
        panic!("no vault")
    }
    let outcome = PostgresStore::builder("host=127.0.0.1").password(callback).connect().await;
    refused(outcome, &["password callback panicked"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn certificates_are_read_again_for_each_new_connection() {
    let (schema, folder) = (Schema::new().await, tempfile::tempdir().unwrap());
    let role = "DO $$ BEGIN CREATE ROLE certified LOGIN SUPERUSER;
        EXCEPTION WHEN duplicate_object THEN END $$";
    schema.run(role).await;
    let (here, server) = (folder.path().display(), server_folder());
    let server = server.display();
    // With no extension, OpenSSL before 3.2 makes a certificate of X.509 version 1.
    let issue = |serial, extension| {
        format!(
            "echo '{extension}' >extensions
             openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=certified -keyout key |
             openssl x509 -req -CA {server}/ca.crt -CAkey {server}/ca.key -set_serial {serial} -out crt \
                 $(grep -q . extensions && echo -extfile extensions)"
        )
    };
    shell(&folder, &format!("cp {server}/ca.crt roots; {}", issue(1, "")));
    let url = format!("postgres://certified@{}", schema.url.split_once('@').unwrap().1);
    refused(PostgresStore::connect(&url).await, &["requires a valid client certificate"]);
    let url = format!(
        "{url}&sslmode=verify-ca&sslrootcert={here}/roots&sslcert={here}/crt&sslkey={here}/key"
    );
    shell(&folder, &format!("chmod 600 key; psql -Xw '{url}' -c SELECT"));
    let withheld = PostgresStore::connect(&format!("{url}&sslcertmode=disable")).await;
    refused(withheld, &["requires a valid client certificate"]);
    let store = PostgresStore::connect(&url).await.unwrap();
    assert_eq!(schema.sessions("client_serial = 1").await, 1);

    let read_after = async |change: &str| {
        shell(&folder, change);
        schema.end_sessions().await;
        store.read(&grain(1)).await
    };
    read_after(&issue(2, "extendedKeyUsage = clientAuth")).await.unwrap();
    assert_eq!(schema.sessions("client_serial = 2").await, 1);

    // Half way through a rotation.
    read_after("openssl req -x509 -newkey ed25519 -nodes -subj /CN=other -keyout key -out other")
        .await
        .unwrap();
    assert_eq!(schema.sessions("client_serial = 2").await, 1);
    refused(PostgresStore::connect(&url).await, &["`sslkey`", "does not match"]);

    let untrusted = read_after(&format!("cp other roots; {}", issue(3, ""))).await;
    refused(untrusted, &["not signed by the authority"]);
    read_after(&format!(r"printf '\357\273\277' | cat - {server}/ca.crt other >roots"))
        .await
        .unwrap();
    assert_eq!(schema.sessions("client_serial = 3").await, 1);

    shell(&folder, "openssl pkey -in key -aes128 -passout pass:hunter2 -out locked; mv locked key");
    let locked = PostgresStore::connect(&format!("{url}&sslpassword=hunter2")).await;
    refused(locked, &["`sslkey`", "encrypted"]);
}
