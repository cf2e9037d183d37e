//! Silos as child processes that can be killed, frozen and asked to leave.

use std::{
    error::Error,
    process::{Command, Stdio},
};

use actors_cluster::prelude::*;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{self, AsyncBufReadExt, BufReader},
    process::Child,
};

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The child's side: reports that `silo` has joined, and shuts it down when standard input ends.
/// That happens also if the parent dies, so no silo is left behind.
pub async fn serve(silo: Silo) -> Result {
    let status = ClusterStatus::of(&silo).ok_or("the silo is in no cluster")?;
    let me = status.members().iter().find(|member| Some(member.id()) == status.id());
    let me = me.ok_or("the silo was evicted as soon as it had joined")?;
    println!("{} {}", me.id(), me.address());
    io::copy(&mut io::stdin(), &mut io::sink()).await?;
    Ok(silo.shutdown().await?)
}

/// A child that runs [`serve`]. Dropping this kills it.
#[derive(Debug)]
pub struct SiloProcess {
    child: Child,
    pid: u32,
    id: u64,
    address: String,
}

impl SiloProcess {
    /// Runs `command`, and waits until its silo has joined.
    pub async fn start(command: Command) -> Result<Self> {
        let mut command = tokio::process::Command::from(command);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let (pid, stdout) = child.id().zip(child.stdout.take()).expect("it has just been spawned");
        let line = BufReader::new(stdout).lines().next_line().await?.unwrap_or_default();
        let (id, address) = line.split_once(' ').ok_or("a silo ended before it had joined")?;
        Ok(Self { child, pid, id: id.parse()?, address: address.to_owned() })
    }

    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The id under which it first joined.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Where it listens.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// Sends SIGKILL, and waits for the end.
    pub async fn kill(mut self) -> Result {
        Ok(self.child.kill().await?)
    }

    /// Sends SIGSTOP.
    pub fn freeze(&self) -> Result {
        self.signal(Signal::STOP)
    }

    /// Sends SIGCONT.
    pub fn thaw(&self) -> Result {
        self.signal(Signal::CONT)
    }

    /// Asks for a graceful shutdown, and fails unless it is clean.
    pub async fn leave(mut self) -> Result {
        drop(self.child.stdin.take());
        match self.child.wait().await? {
            status if status.success() => Ok(()),
            status => Err(format!("the silo at {} ended with {status}", self.address).into()),
        }
    }

    // The id is still the child's, since only the methods that consume `self` reap it.
    fn signal(&self, signal: Signal) -> Result {
        let pid = Pid::from_raw(self.pid.try_into()?).expect("no child has the id 0");
        Ok(kill_process(pid, signal)?)
    }
}
