//! One silo and its callers, as a process of its own.

use std::{fmt, io};

use actors_cluster::{
    placement::{Candidate, Placement, Placing},
    prelude::*,
};
use actors_examples::silo_process;
use tracing_subscriber::fmt::{format::Writer, time::FormatTime};

use crate::{
    archive::Archive,
    builds::Build,
    callers::Callers,
    history::now,
    register::{Host, Origin, Release, in_release},
    setup::{SILO_PORT, Setup, silo_address, silo_host},
    verdict::Result,
};

pub(crate) async fn run(setup: Setup, number: usize, release: Release) -> Result {
    tracing_subscriber::fmt().with_timer(Stamp(number)).with_writer(io::stderr).init();
    let host = Host { silo: number, release, build: Build::own() };
    let cluster = (setup.cluster(&silo_host(number)).await?)
        .listen(([0, 0, 0, 0], SILO_PORT))
        .advertise(silo_address(number))
        .placement(HalfInTurn);
    let store = PostgresStore::connect(&setup.store).await?;
    let silo = Silo::builder().cluster(cluster);
    let silo = silo.grain::<Archive>(move |text, _cx| Archive { text, silo: number });
    let silo = in_release!(release, module => silo.grain(move |state, _cx| module::Register { state, host }));
    #[cfg(feature = "unreleased")]
    if setup.has_payments {
        let (silo, _load) = crate::payments::start_silo(&setup, silo, store).await?;
        let left = serve(&setup, silo, number, release).await;
        return actors_faults_payments::excuse_last_write(left);
    }
    serve(&setup, silo.store(store).start().await?, number, release).await
}

async fn serve(setup: &Setup, silo: Silo, number: usize, release: Release) -> Result {
    let callers = Callers::start(setup, Origin::Silo(silo.clone()), number, release)?;
    let left = silo_process::serve(silo).await;
    callers.finish().await.and(left)
}

/// Deals the even keys out, so that every silo has some. For the odd ones the callers disagree, and
/// the directory has to decide.
struct HalfInTurn;

impl Placement for HalfInTurn {
    fn place(&self, grain: &Placing<'_>, silos: &[Candidate<'_>]) -> usize {
        let even = grain.key::<usize>().filter(|key| key % 2 == 0);
        even.map_or_else(|| fastrand::usize(..silos.len()), |key| key / 2 % silos.len())
    }
}

/// All silos share one log, so each line has the history's time and the silo's name.
struct Stamp(usize);

impl FormatTime for Stamp {
    fn format_time(&self, line: &mut Writer<'_>) -> fmt::Result {
        write!(line, "{:.3?} {}", now(), silo_host(self.0))
    }
}
