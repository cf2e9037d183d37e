//! Connection strings, with psql as the judge of what each means.

use std::{env, process::Command};

use actors_grains::{PostgresStore, Store};

use crate::{
    postgres::{Schema, server_folder},
    put, refused,
};

/// Where a session ended up, and with which settings.
const WHO: &str =
    "SELECT concat_ws('|', current_user, current_database(), inet_client_addr(), version,
    nullif(current_setting('application_name'), 'actors'), current_setting('search_path'),
    current_setting('work_mem'), current_setting('lock_timeout'), '.')
    FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

/// In the strings, `NAME` is a database and a role, `PORT` the server's port and `DIR` the folder of
/// its socket. `URL` and `PAIRS` are whole strings that work.
struct Judge {
    server: Schema,
}

impl Judge {
    async fn new() -> Self {
        let judge = Self { server: Schema::new().await };
        for sql in [
            "CREATE ROLE NAME LOGIN SUPERUSER PASSWORD 'first'",
            r#"CREATE ROLE "NAME@corp" LOGIN SUPERUSER PASSWORD 'a:b?é ''\+'"#,
            "CREATE ROLE NAME_slash LOGIN SUPERUSER PASSWORD 'a/%b'",
            "CREATE DATABASE NAME",
        ] {
            judge.server.run(&judge.expand(sql)).await;
        }
        PostgresStore::connect(&judge.expand("URL")).await.unwrap();
        let tell = format!(
            "CREATE FUNCTION tell() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE '%', ({WHO}); END $$;
             CREATE TRIGGER tell BEFORE INSERT ON actors_records EXECUTE FUNCTION tell()"
        );
        judge.psql("URL", &tell).unwrap();
        judge
    }

    fn expand(&self, text: &str) -> String {
        let folder = server_folder().display().to_string();
        text.replace("URL", "postgres://NAME:first@127.0.0.1:PORT/NAME")
            .replace("PAIRS", "host=127.0.0.1 port=PORT user=NAME password=first dbname=NAME")
            .replace("NAME", &self.server.name)
            .replace("PORT", &self.server.port().to_string())
            .replace("%DIR", &folder.replace('/', "%2F"))
            .replace("DIR", &folder)
    }

    fn psql(&self, text: &str, sql: &str) -> Result<String, String> {
        let mut psql = Command::new("psql");
        psql.env_clear().env("PATH", env::var("PATH").unwrap()).env("HOME", "/nonexistent");
        let output = psql.args(["-XwAt", "-c", sql, "-d", &self.expand(text)]).output().unwrap();
        match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).trim().replace("|psql|", "|")),
            false => Err(String::from_utf8_lossy(&output.stderr).into()),
        }
    }

    /// Our session is what `judged` gives psql.
    async fn agrees(&self, text: &str, judged: &str) {
        let expected = self.psql(judged, WHO).unwrap_or_else(|error| panic!("{judged}: {error}"));
        let store = PostgresStore::connect(&self.expand(text)).await;
        let store = store.unwrap_or_else(|error| panic!("{text}: {error}"));
        println!("{text}");
        refused(store.write(&[put(1, None, 1)]).await, &[&format!(": {expected}")]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn these_mean_what_they_mean_to_psql() {
    let judge = Judge::new().await;
    for text in [
        "postgresql://NAME:first@127.0.0.1/NAME?port=PORT",
        "postgres://NAME:first@127.0.0.1:1/other?port=PORT&dbname=NAME",
        "postgres://NAME:first@127.0.0.1:PORT",
        "postgres://NAME:first@127.0.0.1:PORT/?",
        "postgres://NAME:first@127.0.0.1:PORT?application_name=a+b%20c&",
        "postgres://NAME:first@[::ffff:127.0.0.1]:PORT/NAME?hostaddr=127.0.0.1",
        "postgres://NAME:first@%DIR%2Fmissing,127.0.0.1/NAME?port=PORT",
        "postgres://NAME:first@:PORT/NAME?host=DIR",
        "postgres://NAME:first@%DIR:PORT/NAME?sslmode=require",
        "postgres:///NAME?host=DIR/missing,127.0.0.1&port=PORT&user=NAME&pass%77ord=first",
        "postgres://NAME%40corp:a:b?%C3%A9%20'\\+@127.0.0.1:PORT/NAME",
        "postgres://127.0.0.1:PORT/NAME?user=NAME@corp&password=a:b%3F%C3%A9%20'\\+",
        "URL?sslmode=disable&ssl=true",
        "URL?sslmode=disable&requiressl=1",
        "URL?sslmode=require&sslmode=disable&sslrootcert=/missing&sslcert=/missing",
        "URL?gssencmode=disable&target_session_attrs=primary&channel_binding=require",
        "URL?options=-c%20search_path%3Dpublic,x%20--lock-timeout%3D7s%20-cwork_mem%3D5MB",
        r"PAIRS user=NAME@corp password = 'a:b?é \'\\+'",
        r"PAIRS options='-S 6000 -c  search_path=public,\\ \\\\y -c LOCK_TIMEOUT=3'",
        "host=DIR port=PORT user=NAME password=first sslmode=verify-full sslrootcert=/missing",
        "host=DIR hostaddr=127.0.0.1 port=PORT user=NAME password=first",
        "host=DIR/missing, hostaddr=,127.0.0.1 port=,PORT user=NAME password=first dbname=''",
        "PAIRS port=2 port=PORT options='' sslcert='' sslcrl='' passfile='' application_name=",
        "PAIRS connect_timeout=' 9' keepalives=1 keepalives_idle=9 keepalives_interval=9 \
         keepalives_count=9 tcp_user_timeout=9000",
        "PAIRS connect_timeout=0 keepalives=0 target_session_attrs=prefer-standby",
        "PAIRS ssl_max_protocol_version=TLSv1.2 ssl_min_protocol_version=tlsv1.2 sslsni=0",
        "PAIRS ssl_min_protocol_version=TLSv1.3 target_session_attrs=read-write",
        "PAIRS sslcompression=0 sslpassword=x krbsrvname=x gsslib=gssapi gssencmode=prefer \
         client_encoding=auto replication=off",
    ] {
        judge.agrees(text, text).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn so_do_those_of_a_newer_psql_or_of_tokio_postgres() {
    let judge = Judge::new().await;
    for (text, judged) in [
        (
            "PAIRS load_balance_hosts=random sslcertmode=allow gssdelegation=0 sslnegotiation=postgres \
             min_protocol_version=3.0 max_protocol_version=latest sslkeylogfile=x",
            "PAIRS",
        ),
        // psql overrides this one.
        ("PAIRS fallback_application_name=bank", "PAIRS application_name=bank"),
        ("PAIRS host=DIR/missing port=1 keepalives_retries=3", "PAIRS"),
        ("URL?host=DIR/missing", "URL"),
        ("postgres://NAME_slash:a/%b@127.0.0.1:PORT/NAME", "PAIRS user=NAME_slash password=a/%b"),
    ] {
        judge.agrees(text, judged).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn the_rest_are_refused_by_name() {
    let judge = Judge::new().await;
    let check = async |option: &str| {
        let outcome = PostgresStore::connect(&judge.expand(&format!("PAIRS {option}"))).await;
        refused(outcome, &[&format!("`{}`", option.split_once('=').unwrap().0)])
    };
    for option in [
        "passfile=x",
        "requirepeer=x",
        "sslcrl=x",
        "sslcrldir=x",
        "sslcert=x",
        "replication=database",
    ] {
        judge.psql(&format!("PAIRS {option}"), "SELECT").unwrap();
        assert!(!check(option).await.contains("unknown"));
    }
    // psql refuses these too: they are invalid, or need what the test server lacks.
    for option in [
        "channel_binding=yes",
        "colour=red",
        "connect_timeout=soon",
        "gssencmode=require",
        "hostaddr=localhost",
        "min_protocol_version=9.9",
        "port=70000",
        "require_auth=md5",
        "service=missing",
        "ssl_max_protocol_version=TLSv1.1",
        "sslcertmode=require",
        "sslmode=''",
        "sslrootcert=/missing sslmode=verify-ca",
        "target_session_attrs=read-only",
        "target_session_attrs=standby",
    ] {
        judge.psql(&format!("PAIRS {option}"), "SELECT").unwrap_err();
        assert_eq!(check(option).await.contains("unknown"), option == "colour=red");
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_host_that_begins_with_an_at_sign_is_an_abstract_socket() {
    let name = format!("actors-{:x}", fastrand::u64(..));
    let listener = tokio::net::UnixListener::bind(format!("\0{name}/.s.PGSQL.5432")).unwrap();
    let text = format!("host=@{name}");
    tokio::select! {
        outcome = PostgresStore::connect(&text) => panic!("{outcome:?}"),
        accepted = listener.accept() => drop(accepted.unwrap()),
    }
}
