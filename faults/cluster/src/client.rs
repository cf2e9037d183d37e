//! A client and its callers, as a process of its own.

use std::process::Stdio;

use actors_cluster::prelude::*;
use tokio::{
    io,
    process::{Child, Command},
};

use crate::{
    builds::Build,
    callers::Callers,
    register::{Origin, Release},
    setup::Setup,
    verdict::Result,
};

/// The child's side. It calls until its standard input ends.
pub(crate) async fn run(setup: Setup, number: usize) -> Result {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let client = Client::connect(setup.cluster("hub").await?).await?;
    let callers = Callers::start(&setup, Origin::Client(client), number, Release::Old)?;
    io::copy(&mut io::stdin(), &mut io::sink()).await?;
    callers.finish().await
}

pub(crate) struct ClientProcess(Child);

impl ClientProcess {
    pub(crate) fn start(setup: &Setup, number: usize, build: Build) -> Result<Self> {
        let mut command = Command::new(build.program()?);
        command.args(["client", setup.form(), &number.to_string()]);
        Ok(Self(command.stdin(Stdio::piped()).kill_on_drop(true).spawn()?))
    }

    /// Returns once every call is on record.
    pub(crate) async fn finish(mut self) -> Result {
        drop(self.0.stdin.take());
        match self.0.wait().await? {
            status if status.success() => Ok(()),
            status => Err(format!("a client ended with {status}").into()),
        }
    }
}
