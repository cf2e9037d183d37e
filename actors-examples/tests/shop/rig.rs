//! The shop as a child process.

use std::{
    io::{BufRead, BufReader, Lines},
    path::Path,
    process::{Child, Command, Stdio},
    sync::{Mutex, mpsc},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use ureq::{Agent, BodyReader, http::Request};

pub(crate) const SHOP: &str = env!("CARGO_BIN_EXE_shop");
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Dropping it kills the process.
pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub(crate) fn agent() -> Agent {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false);
    config.timeout_global(Some(PATIENCE)).build().into()
}

pub(crate) struct Shop {
    process: Process,
    printed: Mutex<mpsc::Receiver<String>>,
    pub(crate) address: String,
}

impl Shop {
    pub(crate) fn open(folder: &Path, flags: &[&str]) -> Self {
        let mut command = Command::new(SHOP);
        command.arg(folder).arg("127.0.0.1:0").args(flags).stdout(Stdio::piped());
        let mut process = Process(command.spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
        let (print, printed) = mpsc::channel();
        thread::spawn(move || lines.try_for_each(|line| print.send(line.unwrap())));
        let address = loop {
            let line = printed.recv_timeout(PATIENCE).unwrap();
            if let Some(address) = line.strip_prefix("listening: http://") {
                break address.to_owned();
            }
        };
        Self { process, printed: Mutex::new(printed), address }
    }

    /// `line` is a method and a path.
    pub(crate) fn try_send(&self, line: &str, json: &str) -> Result<(u16, String), ureq::Error> {
        let (method, path) = line.split_once(' ').unwrap();
        let request =
            Request::builder().method(method).uri(format!("http://{}{path}", self.address));
        let request = request.header("content-type", "application/json");
        let mut response = match json {
            "" if method == "GET" => agent().run(request.body(())?)?,
            _ => agent().run(request.body(json)?)?,
        };
        Ok((response.status().as_u16(), response.body_mut().read_to_string()?))
    }

    /// Sends a request that must get `status`, and gives the body.
    #[track_caller]
    pub(crate) fn expect(&self, status: u16, line: &str, json: &str) -> String {
        let (got, body) = self.try_send(line, json).unwrap();
        assert_eq!(got, status, "{line}: {body}");
        body
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> String {
        self.expect(200, &format!("GET {path}"), "")
    }

    pub(crate) fn feed(&self) -> Lines<BufReader<BodyReader<'static>>> {
        let response = agent().get(format!("http://{}/feed", self.address)).call().unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        BufReader::new(response.into_body().into_reader()).lines()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process.0), signal).unwrap();
    }

    /// Waits for a successful exit, and gives what was printed while it served and stopped.
    pub(crate) fn closed(mut self) -> Vec<String> {
        let (printed, mut lines) = (self.printed.get_mut().unwrap(), Vec::new());
        loop {
            match printed.recv_timeout(PATIENCE) {
                Ok(line) => lines.push(line),
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
                Err(mpsc::RecvTimeoutError::Timeout) => panic!("the shop is still open: {lines:?}"),
            }
        }
        assert!(self.process.0.wait().unwrap().success(), "{lines:?}");
        lines
    }
}
