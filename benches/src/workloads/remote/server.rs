//! A server in a child process.

use std::{
    env,
    io::{BufRead, BufReader, Read},
    path::Path,
    process::{Child, Command, Stdio},
};

use crate::{
    run::Result,
    stage::{Stage, Threads},
};

/// Dropping it is a SIGKILL.
pub(super) struct Server {
    child: Child,
    pub(super) port: u16,
}

impl Server {
    pub(super) fn start(contender: &str, threads: Threads, folder: &Path) -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["--serve", contender, &threads.to_string()]).arg(folder);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut server, mut line) = (Self { child, port: 0 }, String::new());
        BufReader::new(server.child.stdout.take().ok_or("no pipe")?).read_line(&mut line)?;
        server.port = line.trim().parse().map_err(|_| format!("{contender} did not start"))?;
        Ok(server)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ended_already = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// Prints the port, and serves until the parent has gone.
pub(super) fn run(threads: Threads, serve: impl Future<Output = u16> + Send + 'static) {
    Stage::Tokio.run(threads, |_| async {
        println!("{}", serve.await);
        let _closed = tokio::task::spawn_blocking(|| std::io::stdin().read(&mut [0])).await;
    });
}
