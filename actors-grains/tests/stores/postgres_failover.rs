//! Several hosts, standbys, and commits that no standby has confirmed.

use std::io;

use actors_grains::{PostgresStore, Store};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy},
    net::{TcpListener, TcpStream},
};
use tokio_postgres::Config;

use crate::{postgres::Schema, put, refused};

async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn address_of(schema: &Schema) -> String {
    format!("127.0.0.1:{}", schema.url.parse::<Config>().unwrap().get_ports()[0])
}

/// Runs `body` as each insert of a record commits.
async fn at_commit(schema: &Schema, body: &str) {
    let sql = format!(
        "CREATE FUNCTION hook() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER hook AFTER INSERT ON actors_records INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION hook()"
    );
    schema.admin.batch_execute(&sql).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_frozen_host_does_not_hide_the_next() {
    let (schema, (_frozen, first)) = (Schema::new().await, listen().await);
    let server = address_of(&schema);
    let url = schema.url.replace(&server, &format!("{first},{server}"));
    let store = PostgresStore::connect(&format!("{url}&connect_timeout=3600")).await.unwrap();
    assert_eq!(store.write(&[put(1, None, 1)]).await.unwrap(), [true]);
}

#[tokio::test(start_paused = true)]
async fn every_host_that_fails_is_named() {
    let ((_one, first), (_other, second)) = (listen().await, listen().await);
    let outcome = PostgresStore::connect(&format!("postgres://u@{first},{second}/d")).await;
    refused(outcome, &[&format!("{first}: timed out"), &format!("{second}: timed out")]);
    let uneven = PostgresStore::connect("host=127.0.0.1 port=1,2").await;
    refused(uneven, &["differ in length"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_read_only_session_is_neither_opened_nor_kept() {
    let schema = Schema::new().await;
    let store = PostgresStore::connect(&schema.url).await.unwrap();
    let read_only = format!("{}%20-cdefault_transaction_read_only%3Don", schema.url);
    refused(PostgresStore::connect(&read_only).await, &["standby"]);

    at_commit(&schema, "SET default_transaction_read_only = on").await;
    for key in 0..3 {
        assert_eq!(store.write(&[put(key, None, 1)]).await.unwrap(), [true]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_session_waits_for_standbys_and_cannot_idle_with_a_lock() {
    for (given, used) in [("local", "on"), ("remote_apply", "remote_apply")] {
        let schema = Schema::new().await;
        let url = format!("{}%20-csynchronous_commit%3D{given}", schema.url);
        let store = PostgresStore::connect(&url).await.unwrap();
        let tell = "RAISE 'commits are %, idling is %', current_setting('synchronous_commit'),
                        current_setting('idle_in_transaction_session_timeout')";
        at_commit(&schema, tell).await;
        let expected = format!("commits are {used}, idling is 10s");
        refused(store.write(&[put(1, None, 1)]).await, &[&expected]);
    }
}

/// Passes on a server's messages, and makes the warning "cancelled" come from the wait for a standby.
/// The shared server cannot be given a real one, which would hold up every other test.
async fn blame_the_standby(
    mut server: impl AsyncRead + Unpin,
    mut client: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    loop {
        let kind = server.read_u8().await?;
        let mut body = vec![0; server.read_u32().await? as usize - 4];
        server.read_exact(&mut body).await?;
        if kind == b'N' && String::from_utf8_lossy(&body).contains("Mcancelled") {
            body = b"SWARNING\0C01000\0Mcancelled\0RSyncRepWaitForLSN\0\0".into();
        }
        let length = (body.len() as u32 + 4).to_be_bytes();
        client.write_all(&[&[kind], &length[..], &body].concat()).await?;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_commit_whose_wait_for_a_standby_is_cancelled_fails() {
    let (schema, (listener, relay)) = (Schema::new().await, listen().await);
    let server = address_of(&schema);
    // A user who has silenced warnings is protected too.
    let url = schema.url.replace(&server, &relay);
    let url = format!("{url}%20-cclient_min_messages%3Derror&sslmode=disable");
    tokio::spawn(async move {
        let (mut client, _) = listener.accept().await?;
        let mut server = TcpStream::connect(server).await?;
        let ((mut requests, to_client), (answers, mut to_server)) =
            (client.split(), server.split());
        tokio::try_join!(copy(&mut requests, &mut to_server), blame_the_standby(answers, to_client))
    });
    let store = PostgresStore::connect(&url).await.unwrap();
    at_commit(&schema, "RAISE WARNING '%', (ARRAY['harmless', 'cancelled'])[NEW.revision]").await;
    assert_eq!(store.write(&[put(1, None, 1)]).await.unwrap(), [true]);
    refused(store.write(&[put(2, None, 2)]).await, &["connection closed"]);
}
