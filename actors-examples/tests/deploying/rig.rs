//! One test's folder and databases, and the program as a child process.

use std::{
    env,
    fs::{self, File},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use ureq::Agent;

pub(crate) const PAGE: &str = include_str!("../../../docs/deploying.md");
const PATIENCE: Duration = Duration::from_secs(60);

/// The page's code block with this info string.
pub(crate) fn block(info: &str) -> &'static str {
    let (_, rest) = PAGE.split_once(&format!("```{info}\n")).expect("the page has that block");
    rest.split_once("```").unwrap().0
}

#[track_caller]
pub(crate) fn until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !has_happened() {
        assert!(began.elapsed() < PATIENCE, "waited in vain for {what}");
        thread::sleep(Duration::from_millis(25));
    }
}

pub(crate) struct Rig {
    folder: TempDir,
    /// `DATABASE` and `STAGING_DATABASE`, for the page's commands.
    pub(crate) live: String,
    pub(crate) staging: String,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::on(&env::var("ACTORS_TEST_POSTGRES").expect("a URL, which scripts/test sets"))
    }

    pub(crate) fn on(server: &str) -> Self {
        let names = [(); 2].map(|()| format!("deploying_{:x}", fastrand::u64(..)));
        let url = |name| format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        let [live, staging] = names.each_ref().map(url);
        let rig = Self { folder: tempfile::tempdir().unwrap(), live, staging };
        for name in names {
            rig.sh(&format!("psql '{server}' -c 'CREATE DATABASE {name}'"));
        }
        rig.sh(block("sh certificates"));
        rig
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs commands in the folder, and gives what they print.
    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let programs = Path::new(env!("CARGO_BIN_EXE_copy-store")).parent().unwrap();
        let mut bash = Command::new("bash");
        bash.args(["-euo", "pipefail", "-c", script]).current_dir(&self.folder);
        let output = bash
            .env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()))
            .env("DATABASE", &self.live)
            .env("STAGING_DATABASE", &self.staging)
            .output()
            .unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// What all its processes have logged.
    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.path("log")).unwrap_or_default()
    }

    /// `None` if the program ends before it serves.
    pub(crate) fn try_start(&self, settings: &[(&str, &str)]) -> Option<Visits> {
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_visits"));
        command.env_clear().env("HTTP_ADDRESS", "127.0.0.1:0").envs(settings.iter().copied());
        command.envs([("SILO_IP", "127.0.0.1"), ("SILO_PORT", "0"), ("TLS_FOLDER", ".")]);
        command.current_dir(&self.folder).stdout(Stdio::piped()).stderr(log);
        let config = Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(PATIENCE)).build().into();
        let mut visits = Visits { child: command.spawn().unwrap(), url: String::new(), agent };
        let line = BufReader::new(visits.child.stdout.take().unwrap()).lines().next()?.unwrap();
        visits.url = line.strip_prefix("listening: ").unwrap().to_owned();
        Some(visits)
    }

    pub(crate) fn silo(&self, cluster: &str, database: &str) -> Visits {
        let silo = self.try_start(&[("CLUSTER", cluster), ("DATABASE", database)]).unwrap();
        silo.await_readiness("ready");
        silo
    }

    pub(crate) fn three_silos(&self, database: &str) -> [Visits; 3] {
        thread::scope(|scope| {
            let silos = [(); 3].map(|()| scope.spawn(|| self.silo("visits", database)));
            silos.map(|silo| silo.join().unwrap())
        })
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("the processes logged:\n{}", self.log());
        }
    }
}

/// Dropping it kills the process.
pub(crate) struct Visits {
    child: Child,
    url: String,
    agent: Agent,
}

impl Visits {
    pub(crate) fn try_visit(&self, page: usize) -> Result<u64, String> {
        let mut response =
            self.agent.post(format!("{}/visits/{page}", self.url)).send_empty().unwrap();
        let body = response.body_mut().read_to_string().unwrap();
        if response.status() == 200 { Ok(body.parse().unwrap()) } else { Err(body) }
    }

    /// Visits each of twelve pages, which must then have this count.
    #[track_caller]
    pub(crate) fn visit_all(&self, count: u64) {
        for page in 0..12 {
            assert_eq!(self.try_visit(page), Ok(count), "page {page}");
        }
    }

    pub(crate) fn get(&self, path: &str) -> (u16, String) {
        let mut response = self.agent.get(format!("{}{path}", self.url)).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    #[track_caller]
    pub(crate) fn await_readiness(&self, text: &str) {
        let status = if text == "ready" { 200 } else { 503 };
        until(
            text,
            || matches!(self.get("/ready"), (got, body) if got == status && body.contains(text)),
        );
    }

    /// Sends SIGTERM, and waits for a clean exit.
    #[track_caller]
    pub(crate) fn terminate(mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        until("the exit", || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Visits {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
