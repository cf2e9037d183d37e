//! etcd processes that a test starts, stops and freezes.

use std::{
    fs::{self, File},
    net::TcpListener,
    process::{Child, Command},
    sync::atomic::{AtomicU16, Ordering::Relaxed},
    time::Duration,
};

use tempfile::TempDir;

pub(crate) struct Etcd {
    pub(crate) address: String,
    command: Command,
    process: Option<Child>,
    folder: TempDir,
}

/// Lies below the ephemeral range, so that no outgoing connection takes it during a restart.
fn free_address() -> String {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = 10_000 + (std::process::id() % 99) as u16 * 100;
    loop {
        let address = format!("127.0.0.1:{}", first + TAKEN.fetch_add(1, Relaxed));
        if TcpListener::bind(&address).is_ok() {
            return address;
        }
    }
}

impl Etcd {
    /// One cluster. Each of `files` is a flag and the text of the file that it names.
    pub(crate) async fn cluster(size: usize, flags: &[&str], files: &[(&str, &str)]) -> Vec<Self> {
        let scheme = if files.iter().any(|file| file.0 == "cert-file") { "https" } else { "http" };
        let peers: Vec<_> = (0..size).map(|_| format!("http://{}", free_address())).collect();
        let named: Vec<_> = (0..size).map(|index| format!("m{index}={}", peers[index])).collect();
        let mut members = Vec::new();
        for (index, peer) in peers.iter().enumerate() {
            let (address, folder) = (free_address(), tempfile::tempdir().unwrap());
            let url = format!("{scheme}://{address}");
            let mut command = Command::new("etcd");
            command.current_dir(&folder).env("ETCD_UNSUPPORTED_ARCH", "arm64").args(flags);
            command.args(["--name", &format!("m{index}"), "--initial-cluster", &named.join(",")]);
            command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
            command.args(["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer]);
            for (flag, text) in files {
                fs::write(folder.path().join(flag), text).unwrap();
                command.arg(format!("--{flag}={flag}"));
            }
            let mut member = Self { address, command, process: None, folder };
            member.spawn();
            members.push(member);
        }
        for member in &mut members {
            member.ready().await;
        }
        members
    }

    pub(crate) async fn one(flags: &[&str], files: &[(&str, &str)]) -> Self {
        Self::cluster(1, flags, files).await.remove(0)
    }

    fn spawn(&mut self) {
        let log = File::create(self.folder.path().join("log")).unwrap();
        self.process = Some(self.command.stderr(log).spawn().expect("etcd must be on the PATH"));
    }

    async fn ready(&mut self) {
        for tries in 0.. {
            let log = fs::read_to_string(self.folder.path().join("log")).unwrap();
            if log.contains("ready to serve client requests") {
                return;
            }
            let exited = self.process.as_mut().unwrap().try_wait().unwrap().is_some();
            assert!(!exited && tries < 3000, "etcd did not start: {log}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    pub(crate) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub(crate) async fn restart(&mut self) {
        self.kill();
        self.spawn();
        self.ready().await;
    }

    /// Changes the file that `flag` names.
    pub(crate) fn write(&self, flag: &str, text: &str) {
        fs::write(self.folder.path().join(flag), text).unwrap();
    }

    /// Returns once every thread has stopped. Until then one might still answer a read.
    pub(crate) fn freeze(&self) {
        let id = self.process.as_ref().unwrap().id();
        let kill = format!(
            "kill -STOP {id} && while grep -h ^State /proc/{id}/task/*/status | grep -qv stopped; do :; done"
        );
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }
}

impl Drop for Etcd {
    fn drop(&mut self) {
        self.kill();
    }
}
