//! An example that serves HTTP, as a child process.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    sync::{Mutex, mpsc},
    thread,
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};
use ureq::Agent;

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

pub(crate) struct Server {
    process: Process,
    printed: Mutex<mpsc::Receiver<String>>,
    pub(crate) address: String,
}

impl Server {
    /// Returns once it has printed where it listens.
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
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
                Err(mpsc::RecvTimeoutError::Timeout) => panic!("it is still running: {lines:?}"),
            }
        }
        assert!(self.process.0.wait().unwrap().success(), "{lines:?}");
        lines
    }
}
