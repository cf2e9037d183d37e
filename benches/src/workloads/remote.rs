//! `remote-ask`, `remote-ask-200` and `crash-recovery`: calls between processes on loopback, over mutual TLS.
//!
//! The server is a child process with the same kind of runtime as the caller's, sharing the cores.
//! Each call adds one to the count under a string key, one key for each caller, and gets the count
//! back. Every key is warm and the connection open before the clock starts.
//!
//! Ours is a `Client` and one silo. `tonic` is a unary gRPC call on one channel, with a deadline, to
//! counts behind a mutex. `tls-echo` writes 64 bytes and reads them back, and so is only in `remote-ask`.
//! All the servers of a row stay up together. A round starts calls for three times the usual length,
//! because 200 calls at once take milliseconds, and is timed until the last is answered.
//!
//! `crash-recovery` is one run of three silos with default timings and membership in PostgreSQL. It
//! lasts from the SIGKILL of one until each of 300 grains, none with state, has answered again.

mod echo;
mod grains;
mod grpc;
mod server;

use std::{
    mem,
    path::Path,
    time::{Duration, Instant},
};

use futures::future::join_all;

use self::{echo::Echo, grains::Grains, grpc::Grpc, server::Server};
use super::certificates::Certificates;
use crate::{
    figure::{Cell, Cost},
    frameworks::{Framework, Ours},
    row::Row,
    run::{Result, Run},
    stage::{Callers, OpenRuntime, Stage, Threads},
};

/// Each with its number of callers.
const ROWS: [(&str, u64); 2] = [("remote-ask", 1), ("remote-ask-200", 200)];
const CRASHED_KEYS: usize = 300;

/// A way to call another process.
trait Remote: Sized + Send + 'static {
    const NAME: &str;

    /// Starts to serve in the background, and gives its port.
    fn serve(certificates: Certificates) -> impl Future<Output = u16> + Send;

    fn connect(certificates: Certificates, port: u16) -> impl Future<Output = Self> + Send;

    /// The same connection, for another caller.
    fn share(&mut self) -> Self;

    /// Gives the new count.
    fn add_one(&mut self, key: &str) -> impl Future<Output = u64> + Send;
}

fn crash_cell() -> Cell {
    Cell::new("crash-recovery", Threads::Two, Ours::NAME)
}

pub(super) fn needs_postgres(run: &Run) -> bool {
    let cells = Threads::ALL
        .into_iter()
        .flat_map(|it| ROWS.map(|(name, _)| Cell::new(name, it, Grains::NAME)));
    cells.chain([crash_cell()]).any(|cell| run.wants(&cell))
}

pub(super) fn measure(run: &Run) -> Result {
    for threads in Threads::ALL {
        for (name, callers) in ROWS {
            let runtime = OpenRuntime::new(threads);
            let mut row = Row::new(run, name, threads);
            add::<Grains>(&mut row, run, &runtime, threads, callers)?;
            add::<Grpc>(&mut row, run, &runtime, threads, callers)?;
            if callers == 1 {
                add::<Echo>(&mut row, run, &runtime, threads, callers)?;
            }
            row.measure()?;
        }
    }
    if run.wants(&crash_cell()) {
        run.record_once(crash_cell(), Cost::LatencyNanos(time_recovery(run)?.as_nanos() as f64))?;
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

fn add<'a, R: Remote>(
    row: &mut Row<'a>,
    run: &Run,
    runtime: &'a OpenRuntime,
    threads: Threads,
    callers: u64,
) -> Result {
    if !row.wants(R::NAME) {
        return Ok(());
    }
    let folder = run.scratch_folder()?;
    let certificates = Certificates::create(folder.path())?;
    let server = Server::start(R::NAME, threads, folder.path())?;
    let (port, span) = (server.port, 3 * run.round_time);
    let mut load = runtime.run(|tasks| async move {
        let mut remote = R::connect(certificates, port).await;
        let load = (0..callers).map(|_| (remote.share(), 0)).collect();
        round(tasks, load, span).await.0
    });
    row.add(R::NAME, move |_| {
        let _kept_until_the_row_ends = &server;
        let cost;
        (load, cost) = runtime.run(|tasks| round(tasks, mem::take(&mut load), span));
        cost
    });
    Ok(())
}

/// Each caller, with the count that it last got.
type Load<R> = Vec<(R, u64)>;

async fn round<R: Remote>(tasks: Callers, load: Load<R>, span: Duration) -> (Load<R>, Cost) {
    let calls = |load: &Load<R>| load.iter().map(|(_, count)| count).sum::<u64>();
    let (before, start) = (calls(&load), Instant::now());
    let callers = load.into_iter().enumerate().map(|(caller, (mut remote, mut count))| {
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
    let load = join_all(callers).await;
    let cost = Cost::time_each(start.elapsed(), calls(&load) - before);
    (load, cost)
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
