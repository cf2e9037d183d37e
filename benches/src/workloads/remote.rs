//! `remote-ask`, `remote-ask-200` and `crash-recovery`: calls between processes on loopback, over mutual TLS.
//!
//! The server is a child process with the same kind of runtime as the caller's, sharing the cores.
//! Each call adds one to the count under a string key, one key for each caller, and gets the count
//! back. Every key is warm and the connection open before the clock starts.
//!
//! Ours is a `Client` and one silo. `tonic` is a unary gRPC call on one channel, with a deadline, to
//! counts behind a mutex. `tls-echo` writes 64 bytes and reads them back, and so is only in `remote-ask`.
//! Each figure is the median of five passes, each a third as long as criterion would measure.
//!
//! `crash-recovery` is one run of three silos with default timings and membership in PostgreSQL. It
//! lasts from the SIGKILL of one until each of 300 grains, none with state, has answered again.

mod certificates;
mod echo;
mod grains;
mod grpc;
mod server;

use std::{
    path::Path,
    time::{Duration, Instant},
};

use futures::future::join_all;

use self::{certificates::Certificates, echo::Echo, grains::Grains, grpc::Grpc, server::Server};
use super::statistics::percentile;
use crate::{
    figure::{Cell, Cost},
    frameworks::{Framework, Ours},
    run::{Result, Run},
    stage::{Callers, Stage, Threads},
};

const PASSES: usize = 5;
const CRASHED_KEYS: usize = 300;

/// A way to call another process.
trait Remote: Sized + Send + 'static {
    const NAME: &str;
    const CALLERS: &[u64] = &[1, 200];

    /// Starts to serve in the background, and gives its port.
    fn serve(certificates: Certificates) -> impl Future<Output = u16> + Send;

    fn connect(certificates: Certificates, port: u16) -> impl Future<Output = Self> + Send;

    /// The same connection, for another caller.
    fn share(&mut self) -> Self;

    /// Gives the new count.
    fn add_one(&mut self, key: &str) -> impl Future<Output = u64> + Send;
}

fn cell<R: Remote>(callers: u64, threads: Threads) -> Cell {
    Cell::new(if callers == 1 { "remote-ask" } else { "remote-ask-200" }, threads, R::NAME)
}

fn crash_cell() -> Cell {
    Cell::new("crash-recovery", Threads::Two, Ours::NAME)
}

pub(super) fn needs_postgres(run: &Run) -> bool {
    let cells = Threads::ALL.into_iter().flat_map(|it| [1, 200].map(|n| cell::<Grains>(n, it)));
    cells.chain([crash_cell()]).any(|cell| run.wants(&cell))
}

pub(super) fn measure(run: &Run) -> Result {
    for threads in Threads::ALL {
        measure_remote::<Grains>(run, threads)?;
        measure_remote::<Grpc>(run, threads)?;
        measure_remote::<Echo>(run, threads)?;
    }
    if run.wants(&crash_cell()) {
        run.record(crash_cell(), Cost::LatencyNanos(time_recovery(run)?.as_nanos() as f64))?;
    }
    Ok(())
}

/// The body of a child process.
pub(super) fn serve(contender: &str, threads: Threads, folder: &Path) -> Result {
    let certificates = Certificates::read(folder)?;
    match contender {
        Grains::NAME => server::run(threads, Grains::serve(certificates)),
        Grpc::NAME => server::run(threads, Grpc::serve(certificates)),
        Echo::NAME => server::run(threads, Echo::serve(certificates)),
        other => return Err(format!("there is no server called {other:?}").into()),
    }
    Ok(())
}

fn measure_remote<R: Remote>(run: &Run, threads: Threads) -> Result {
    for &callers in R::CALLERS.iter().filter(|&&it| run.wants(&cell::<R>(it, threads))) {
        let folder = run.scratch_folder()?;
        let certificates = Certificates::create(folder.path())?;
        let server = Server::start(R::NAME, threads, folder.path())?;
        let (port, span) = (server.port, run.measurement / 3);
        let each = Stage::Tokio.run(threads, |tasks| async move {
            let mut remote = R::connect(certificates, port).await;
            let mut load: Vec<_> = (0..callers).map(|_| (remote.share(), 0)).collect();
            let mut passes = Vec::new();
            for _ in 0..=PASSES {
                passes.push(pass(&tasks, &mut load, span).await);
            }
            percentile(passes.split_off(1), 50)
        });
        run.record(cell::<R>(callers, threads), Cost::NanosPerOperation(each.as_nanos() as f64))?;
    }
    Ok(())
}

/// Gives the time for one call. Each caller comes with its count so far.
async fn pass<R: Remote>(tasks: &Callers, load: &mut Vec<(R, u64)>, span: Duration) -> Duration {
    let (start, before) = (Instant::now(), load.iter().map(|(_, count)| count).sum::<u64>());
    let callers = load.drain(..).enumerate().map(|(caller, (mut remote, mut count))| {
        tasks.spawn(async move {
            let key = format!("account-{caller}");
            loop {
                count += 1;
                assert_eq!(remote.add_one(&key).await, count, "calls were lost or repeated");
                if start.elapsed() >= span {
                    return (remote, count);
                }
            }
        })
    });
    let callers: Vec<_> = callers.collect();
    *load = join_all(callers).await;
    start.elapsed().div_f64((load.iter().map(|(_, count)| count).sum::<u64>() - before) as f64)
}

fn time_recovery(run: &Run) -> Result<Duration> {
    let folder = run.scratch_folder()?;
    let certificates = Certificates::create(folder.path())?;
    let start = |_| Server::start(Grains::NAME, Threads::Two, folder.path());
    let mut silos = (0..3).map(start).collect::<Result<Vec<_>>>()?;
    let victim = silos.remove(0);
    Ok(Stage::Tokio.run(Threads::Two, |_| async move {
        let grains = Grains::connect(certificates, 0).await;
        let call_all = || join_all((0..CRASHED_KEYS).map(|key| grains.add_until_answered(key)));
        call_all().await;
        let start = Instant::now();
        drop(victim);
        assert!(call_all().await.contains(&1), "the killed silo had no grain");
        start.elapsed()
    }))
}
