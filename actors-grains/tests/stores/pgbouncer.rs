//! A real PgBouncer in transaction mode, in front of the test server. Membership's tests use it too.

use std::{
    env, fs,
    io::{BufRead, BufReader},
    os::unix::fs::{MetadataExt, PermissionsExt},
    process::{Child, Command, Stdio},
    thread,
};

use tempfile::TempDir;
use tokio_postgres::{Client, Config, NoTls};

pub(crate) struct PgBouncer {
    /// The URL that it was started with, but through the pooler.
    pub(crate) url: String,
    login: Config,
    process: Child,
    _folder: TempDir,
}

impl PgBouncer {
    /// It listens on a socket of its own. `settings` are lines of its configuration.
    pub(crate) fn start(url: &str, settings: &str) -> Self {
        let (server, folder) = (url.parse::<Config>().unwrap(), tempfile::tempdir().unwrap());
        let (path, port) = (folder.path().display(), server.get_ports()[0]);
        let (user, password) = (server.get_user().unwrap(), server.get_password().unwrap());
        let password = str::from_utf8(password).unwrap();
        let configuration = format!(
            "[databases]\n* = host=127.0.0.1 port={port}\n[pgbouncer]\nunix_socket_dir = {path}\n\
             listen_port = {port}\npool_mode = transaction\nserver_round_robin = 1\n\
             auth_type = scram-sha-256\nauth_file = {path}/users\nadmin_users = {user}\n{settings}\n"
        );
        fs::write(folder.path().join("ini"), configuration).unwrap();
        fs::write(folder.path().join("users"), format!("\"{user}\" \"{password}\"\n")).unwrap();

        let mut command = Command::new("pgbouncer");
        command.env("PATH", env::var("PATH").unwrap() + ":/usr/sbin");
        // It refuses to run as root.
        if fs::metadata(&folder).unwrap().uid() == 0 {
            fs::set_permissions(&folder, PermissionsExt::from_mode(0o1777)).unwrap();
            command.args(["--user", "nobody"]);
        }
        let process = command.arg(folder.path().join("ini")).stderr(Stdio::piped()).spawn();
        let mut process = process.expect("pgbouncer must be installed");
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        assert!(log.by_ref().inspect(|it| println!("{it}")).any(|it| it.contains("process up")));
        thread::spawn(move || log.for_each(|line| println!("{line}")));

        let mut login = Config::new();
        login.host_path(&folder).port(port).user(user).password(password);
        let url = url.replace("127.0.0.1", &path.to_string().replace('/', "%2F"));
        Self { url, login, process, _folder: folder }
    }

    /// Another program's connection. The database "pgbouncer" is the pooler's console.
    pub(crate) async fn client(&self, database: &str) -> Client {
        let (client, connection) =
            self.login.clone().dbname(database).connect(NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }
}

impl Drop for PgBouncer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// Every setting, prepared statement and advisory lock of the session that `client` is given.
pub(crate) async fn session_state(client: &Client) -> Vec<String> {
    let sql = "SELECT name || '=' || setting FROM pg_settings WHERE name <> 'application_name'
        UNION SELECT statement FROM pg_prepared_statements
        UNION SELECT mode FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'advisory'
        UNION SELECT pg_backend_pid() || current_user ORDER BY 1";
    client.query_typed(sql, &[]).await.unwrap().iter().map(|row| row.get(0)).collect()
}
