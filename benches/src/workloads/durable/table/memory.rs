//! `table-memory`: the heap that a grain with a table of a million rows holds, after its activation and
//! a read of its last row, beside the same for an `empty-table`.
//!
//! Each round starts a new silo on a SQLite file, and first uses another grain, which leaves out what
//! is allocated only once. SQLite's page cache has a fixed limit, and is not counted.

use std::alloc::System;

use stats_alloc::StatsAlloc;

use super::log::{Log, Size, start_silo};
use crate::{
    figure::Cost,
    row::Row,
    run::{Result, Run},
    stage::{OpenRuntime, Threads},
    workloads::{durable::backend::Sqlite, heap::live_bytes_when_idle},
};

const MEASURED: u64 = 0;
const WARM_UP: u64 = 1;

pub(in crate::workloads) fn measure(run: &Run, allocator: &'static StatsAlloc<System>) -> Result {
    let (folder, runtime) = (run.scratch_folder()?, &OpenRuntime::new(Threads::Two));
    let mut row = Row::new(run, "table-memory", Threads::Two).max_rounds(3);
    for size in Size::ALL {
        if row.wants(size.contender()) {
            let database = runtime.run(|_| fill(Sqlite(folder.path().into()), size));
            row.add(size.contender(), move |_| {
                runtime.run(|_| held(database.clone(), size, allocator))
            });
        }
    }
    row.measure()
}

async fn fill(backend: Sqlite, size: Size) -> Sqlite {
    let database = size.create_database(&backend).await;
    let silo = start_silo(&database).await;
    size.fill(&silo.grain::<Log>(MEASURED)).await;
    silo.shutdown().await.expect("the silo shuts down");
    database
}

async fn held(database: Sqlite, size: Size, allocator: &'static StatsAlloc<System>) -> Cost {
    let silo = start_silo(&database).await;
    silo.grain::<Log>(WARM_UP).last().await.expect("the grain replies");
    let before = live_bytes_when_idle(allocator).await;
    let last = silo.grain::<Log>(MEASURED).last().await.expect("the grain replies");
    let growth = live_bytes_when_idle(allocator).await - before;
    assert_eq!(last, size.last_line(), "rows were lost");
    silo.shutdown().await.expect("the silo shuts down");
    Cost::Bytes(growth as f64)
}
