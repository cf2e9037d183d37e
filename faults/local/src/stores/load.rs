//! Writers that keep a silo busy while its store fails and comes back.

use std::time::Duration;

use actors_grains::{SiloError, Store, prelude::*};
use anyhow::Result;
use fastrand::Rng;
use futures::{StreamExt, stream::BoxStream};

use super::{
    history::History,
    list::{Receipt, append, start_silo},
};
use crate::verdict::{PATIENCE, in_time, must};

/// The writes that are under way at any time.
pub(super) const WRITERS: usize = 64;
/// So many answers in a row show that every grain in use is well again.
const RECOVERED: usize = 1000;

pub(super) type Outcome = (u64, Result<Receipt, AskError>);

/// Appends the numbers from `first` on. A new write starts for each outcome that is taken.
pub(super) fn writes(silo: Silo, first: u64, mut rng: Rng) -> BoxStream<'static, Outcome> {
    let write = move |entry| {
        let (silo, mut rng) = (silo.clone(), rng.fork());
        async move { (entry, append(&silo, entry, &mut rng).await) }
    };
    futures::stream::iter(first..).map(write).buffer_unordered(WRITERS).boxed()
}

pub(super) struct Load {
    silo: Silo,
    writes: BoxStream<'static, Outcome>,
    /// What the text of each error must contain.
    cause: &'static str,
    history: History,
    pub(super) failures: usize,
}

impl Load {
    pub(super) async fn start(store: impl Store, cause: &'static str, rng: Rng) -> Result<Self> {
        let silo = start_silo(store).await?;
        let writes = writes(silo.clone(), 0, rng);
        Ok(Self { silo, writes, cause, history: History::default(), failures: 0 })
    }

    /// Notes the next outcome, and says whether it was an answer.
    async fn step(&mut self) -> Result<bool> {
        let (entry, outcome) = self.writes.next().await.expect("the numbers do not run out");
        match &outcome {
            Ok(receipt) => self.history.answered.push((entry, *receipt)),
            Err(error) => {
                let is_clear = error.to_string().contains(self.cause);
                must!(error.kind() == ErrorKind::Storage && is_clear, "no cause in {error:?}");
                self.history.refused.extend((!error.may_have_run()).then_some(entry));
                self.failures += 1;
            }
        }
        Ok(outcome.is_ok())
    }

    /// Keeps writing for as long as `fault` takes.
    pub(super) async fn during<T>(&mut self, fault: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::pin!(fault);
        loop {
            tokio::select! {
                outcome = &mut fault => return outcome,
                step = self.step() => step?,
            };
        }
    }

    pub(super) async fn until_more_have_failed(&mut self, more: usize) -> Result<()> {
        let failures = self.failures + more;
        let failing = async {
            while self.failures < failures {
                self.step().await?;
            }
            Ok(())
        };
        tokio::time::timeout(PATIENCE, failing)
            .await
            .unwrap_or_else(|_| anyhow::bail!("too few writes failed"))
    }

    /// Gives the time until the last failure.
    pub(super) async fn until_recovered(&mut self) -> Result<Duration> {
        let began = tokio::time::Instant::now();
        let recovery = async {
            let (mut in_a_row, mut took) = (0, Duration::ZERO);
            while in_a_row < RECOVERED {
                match self.step().await? {
                    true => in_a_row += 1,
                    false => (in_a_row, took) = (0, began.elapsed()),
                }
            }
            Ok(took)
        };
        in_time("writes to succeed again", recovery).await?
    }

    /// Also gives the outcome of the silo's shutdown.
    pub(super) async fn finish(self) -> (History, Result<(), SiloError>) {
        drop(self.writes);
        (self.history, self.silo.shutdown().await)
    }
}
