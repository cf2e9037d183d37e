//! `table-{append,activate}-{sqlite,postgres}`: a grain whose table has a million rows of 64 bytes,
//! beside one with an `empty-table` in another database.
//!
//! - `append`: 200 callers each await one append after another to the one grain. `empty-table` takes a
//!   new grain for each round, after a round that is not recorded. Then the grain is activated again,
//!   and its last row must match the answered appends.
//! - `activate`: one call that reads the state of the grain while it is not active. Its passivation
//!   between calls is not timed.

mod log;
pub(in crate::workloads) mod memory;

use std::time::{Duration, Instant};

use actors_grains::Silo;
use tokio::task::yield_now;

use self::log::{Log, Size};
use super::{
    ROUNDS,
    backend::Backend,
    callers::{call_for, long_round},
    wants_any,
};
use crate::{
    figure::Cost,
    row::Row,
    run::{Result, Run},
    stage::{OpenRuntime, Threads},
};

fn names_on<B: Backend>() -> [String; 2] {
    ["activate", "append"].map(|shape| format!("table-{shape}-{}", B::NAME))
}

pub(super) fn is_wanted<B: Backend>(run: &Run) -> bool {
    Size::ALL.iter().any(|size| wants_any(run, &names_on::<B>(), size.contender()))
}

pub(super) fn measure<B: Backend>(run: &Run, backend: &B) -> Result {
    let (runtime, names, span) = (OpenRuntime::new(Threads::Two), names_on::<B>(), long_round(run));
    let sizes = Size::ALL.into_iter().filter(|size| wants_any(run, &names, size.contender()));
    let mut subjects: Vec<_> = sizes.map(|size| Subject::start(&runtime, backend, size)).collect();
    let [activate, append] = &names;

    let mut row = Row::new(run, activate, Threads::Two);
    for subject in &subjects {
        row.add_timed(subject.size.contender(), 1, |_, calls| subject.time_activations(calls));
    }
    row.measure()?;

    let mut row = Row::new(run, append, Threads::Two).max_rounds(ROUNDS);
    for subject in &mut subjects {
        if row.wants(subject.size.contender()) {
            subject.append_for(span);
            row.add(subject.size.contender(), move |_| subject.append_for(span));
        }
    }
    row.measure()?;

    for Subject { silo, .. } in subjects {
        runtime.run(|_| async move { silo.shutdown().await.expect("the silo shuts down") });
    }
    Ok(())
}

/// The grain that a contender measures, in a silo of its own.
struct Subject<'a> {
    runtime: &'a OpenRuntime,
    size: Size,
    silo: Silo,
    key: u64,
}

impl<'a> Subject<'a> {
    fn start(runtime: &'a OpenRuntime, backend: &impl Backend, size: Size) -> Self {
        let (backend, key) = (backend.clone(), 0);
        let silo = runtime.run(|_| async move {
            let silo = log::start_silo(&size.create_database(&backend).await).await;
            size.fill(&silo.grain::<Log>(key)).await;
            silo
        });
        Self { runtime, size, silo, key }
    }

    fn time_activations(&self, calls: u64) -> Duration {
        let (silo, key) = (self.silo.clone(), self.key);
        self.runtime.run(|_| async move {
            let mut elapsed = Duration::ZERO;
            for _ in 0..calls {
                passivate(&silo, key).await;
                let start = Instant::now();
                silo.grain::<Log>(key).appended().await.expect("the grain replies");
                elapsed += start.elapsed();
            }
            elapsed
        })
    }

    fn append_for(&mut self, span: Duration) -> Cost {
        let is_new = self.size == Size::Empty;
        self.key += u64::from(is_new);
        let (silo, key) = (self.silo.clone(), self.key);
        self.runtime.run(|tasks| async move {
            let log = silo.grain::<Log>(key);
            if is_new {
                Size::Empty.fill(&log).await;
            }
            let before = log.appended().await.expect("the grain replies");
            let (callee, start) = (log.clone(), Instant::now());
            let append = move || {
                let call = callee.append(1);
                async move { call.await.expect("the grain replies") }
            };
            let appends = call_for(span, &tasks, append).await;
            let cost = Cost::time_each(start.elapsed(), appends);
            passivate(&silo, key).await;
            let last = log.last().await.expect("the grain replies");
            assert_eq!(last, Some(before + appends - 1), "appends were lost or repeated");
            cost
        })
    }
}

async fn passivate(silo: &Silo, key: u64) {
    silo.grain::<Log>(key).passivate().await.expect("the grain replies");
    while silo.active::<Log>().contains(&key) {
        yield_now().await;
    }
}
