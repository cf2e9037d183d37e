//! Connection strings, TLS, and servers that go away.

use std::{env, fs, process::Command};

use actors_grains::{PostgresStore, Store};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
};
use tokio_postgres::Config;

use crate::{grain, postgres::Schema, put, record, refused};

fn authority() -> String {
    env::var("ACTORS_TEST_POSTGRES_CA").expect("ACTORS_TEST_POSTGRES_CA must be set")
}

#[tokio::test]
async fn a_bad_string_is_explained_without_its_password() {
    for (text, cause) in [
        ("", "no host"),
        ("mysql://u:hunter2@127.0.0.1/d?a=b", "expected postgres://"),
        ("postgres://u:x@hunter2@127.0.0.1/d", "%40"),
        ("postgres://u:x/hunter2?@127.0.0.1/d", "%3F"),
        ("postgres://u:hunter2@127.0.0.1:x/d", "`port`"),
        ("postgres://u:hunter2@127.0.0.1/d?colour=red", "`colour`"),
        ("postgres://u:hunter2@127.0.0.1/d?sslmode=on", "verify-full"),
        ("postgres://u:hunter2@127.0.0.1/d?sslcert=a", "`sslkey`"),
        ("postgres://u:1/2?hunter=2@127.0.0.1/d", "needs quoting"),
        ("postgres://127.0.0.1?password=x@hunter2", "%40"),
        ("host=127.0.0.1 password=hunter2 user=u colour=red", "`colour`"),
        ("host=127.0.0.1 password=x hunter2", "'quotes'"),
        ("host=127.0.0.1 password=x hunter=2", "needs quoting"),
        ("host=127.0.0.1 password='hunter2", "not closed"),
        (r"host=127.0.0.1 password=hunter2 sslrootcert = 'no\'s file'", "no's file"),
    ] {
        let error = refused(PostgresStore::connect(text).await, &[cause]);
        assert!(!error.contains("hunter"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_silent_server_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let outcome = PostgresStore::connect(&format!("postgres://u@{address}/d")).await;
    refused(outcome, &[&address, "timed out"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn pairs_work_and_passwords_stay_hidden() {
    let schema = Schema::new().await;
    let config: Config = schema.url.parse().unwrap();
    let password = str::from_utf8(config.get_password().unwrap()).unwrap();
    let pairs = format!(
        "host=localhost hostaddr=127.0.0.1 port = {} user=actors dbname=postgres sslmode='verify-full'
         options='-c search_path={}' sslrootcert='{}'",
        config.get_ports()[0],
        schema.name,
        authority(),
    );
    let store = PostgresStore::connect(&format!("{pairs} password={password}\n")).await.unwrap();
    let shown = format!("{store:?}");
    assert!(shown.contains("localhost") && !shown.contains(password), "{shown}");
    let wrong = PostgresStore::connect(&format!("{pairs} password='hunter2 sslmode=x'")).await;
    assert!(!refused(wrong, &["password authentication failed"]).contains("hunter"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn each_sslmode_checks_what_it_promises() {
    let folder = tempfile::tempdir().unwrap();
    let made = Command::new("openssl")
        .args("req -x509 -newkey ed25519 -nodes -subj /CN=stranger -keyout key".split(' '))
        .current_dir(&folder)
        .output();
    let stranger = folder.path().join("stranger.crt");
    fs::write(&stranger, made.unwrap().stdout).unwrap();
    let ours = format!("&sslrootcert={}", authority().replace('/', "%2F"));
    let theirs = format!("&sslrootcert={}", stranger.display());

    // The certificate names "localhost" and no address.
    for (host, mode, roots, expected) in [
        ("127.0.0.1", "&sslmode=disable", "", Ok("NOT ssl")),
        ("127.0.0.1", "", "", Ok("ssl")),
        ("127.0.0.1", "&sslmode=prefer", "", Ok("ssl")),
        ("127.0.0.1", "&sslmode=require", "", Ok("ssl")),
        ("127.0.0.1", "&sslmode=require", &*theirs, Err("not signed by the authority")),
        ("127.0.0.1", "&sslmode=verify-ca", &ours, Ok("ssl")),
        ("127.0.0.1", "&sslmode=verify-ca", &theirs, Err("not signed by the authority")),
        ("127.0.0.1", "&sslmode=verify-ca", "", Err("not signed by the authority")),
        ("127.0.0.1", "&sslmode=verify-full", &ours, Err("not valid for name")),
        ("localhost", "&sslmode=verify-full", &ours, Ok("ssl")),
        ("localhost", "&sslmode=verify-full", &theirs, Err("not signed by the authority")),
        ("localhost", "&sslmode=verify-full", "", Err("not signed by the authority")),
        ("localhost", "", "&sslrootcert=system", Err("not signed by the authority")),
    ] {
        let schema = Schema::new().await;
        let url =
            format!("{}&hostaddr=127.0.0.1{mode}{roots}", schema.url.replace("127.0.0.1", host));
        let outcome = PostgresStore::connect(&url).await;
        match expected {
            Ok(state) => assert_eq!(schema.sessions(state).await, 1, "{mode}{roots}: {outcome:?}"),
            Err(cause) => drop(refused(outcome, &[cause])),
        }
    }
}

/// Stands for a machine that reboots: its clients learn nothing until they next send.
async fn relay(listener: TcpListener, port: u16, is_up: watch::Receiver<bool>) {
    loop {
        let (mut client, _) = listener.accept().await.unwrap();
        let mut is_up = is_up.clone();
        if !*is_up.borrow_and_update() {
            continue;
        }
        tokio::spawn(async move {
            let mut server = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
            tokio::select! {
                biased;
                _ = is_up.changed() => drop(client.peek(&mut [0]).await),
                _ = copy_bidirectional(&mut client, &mut server) => {}
            }
        });
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn calls_fail_only_while_the_server_is_down() {
    let schema = Schema::new().await;
    let port = schema.url.parse::<Config>().unwrap().get_ports()[0];
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (power, is_up) = watch::channel(true);
    tokio::spawn(relay(listener, port, is_up));
    let url = schema.url.replace(&format!("127.0.0.1:{port}"), &address);
    let store = PostgresStore::connect(&url).await.unwrap();

    power.send(false).unwrap();
    power.send(true).unwrap();
    assert_eq!(store.write(&[put(1, None, 1)]).await.unwrap(), [true]);
    power.send(false).unwrap();
    refused(store.read(&grain(1)).await, &[&address]);
    power.send(true).unwrap();
    assert_eq!(store.read(&grain(1)).await.unwrap(), record(1));
}

/// The server reads these back from its socket. `scripts/faults` cuts a real load off.
#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn the_server_is_told_to_hang_up_on_a_silent_store() {
    let schema = Schema::new().await;
    let store = PostgresStore::connect(&schema.url).await.unwrap();
    let tell = "CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            RAISE 'probes after % s, hangs up after % ms',
                current_setting('tcp_keepalives_idle'), current_setting('tcp_user_timeout');
        END $$;
        CREATE TRIGGER tell BEFORE INSERT ON actors_records EXECUTE FUNCTION tell()";
    schema.admin.batch_execute(tell).await.unwrap();
    refused(store.write(&[put(1, None, 1)]).await, &["probes after 5 s, hangs up after 10000 ms"]);
}
