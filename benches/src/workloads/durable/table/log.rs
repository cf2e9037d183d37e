//! A grain that appends numbered lines to a table, with every default on.

use actors_grains::{Table, prelude::*};

use crate::{
    frameworks::{Framework, Ours},
    workloads::durable::backend::Backend,
};

const ROWS: u64 = 1_000_000;
const ROWS_IN_A_TURN: u64 = 20_000;
const LINE_BYTES: usize = 64;

#[derive(Actor, Grain)]
#[grain(name = "log", key = u64)]
pub(super) struct Log {
    #[state]
    appended: Stored<u64>,
    lines: Table<u64, String>,
}

#[handlers]
impl Log {
    pub(super) fn append(&mut self, lines: u64) {
        let line = "x".repeat(LINE_BYTES);
        for _ in 0..lines {
            self.lines.insert(*self.appended, &line);
            *self.appended += 1;
        }
    }

    fn clear(&mut self) {
        self.lines.clear();
    }

    pub(super) fn appended(&self) -> u64 {
        *self.appended
    }

    /// The number of the last line.
    pub(super) async fn last(&self) -> Option<u64> {
        let mut last = self.lines.range(..).rev().take(1).await.expect("the store reads");
        last.pop().map(|(number, _)| number)
    }

    pub(super) fn passivate(&mut self, cx: &Context<Self>) {
        cx.stop();
    }
}

pub(super) async fn start_silo(database: &impl Backend) -> Silo {
    let silo = Silo::builder()
        .store(database.open("log").await)
        .grain::<Log>(|appended, cx| Log { appended, lines: cx.table("lines") });
    silo.start().await.expect("the silo starts")
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Size {
    Million,
    Empty,
}

impl Size {
    pub(super) const ALL: [Self; 2] = [Self::Million, Self::Empty];

    pub(super) fn contender(self) -> &'static str {
        match self {
            Self::Million => Ours::NAME,
            Self::Empty => "empty-table",
        }
    }

    pub(super) async fn create_database<B: Backend>(self, backend: &B) -> B {
        backend.create(&format!("table-{}", self.contender())).await
    }

    /// Gives a new grain a table of this size.
    pub(super) async fn fill(self, log: &LogHandle) {
        match self {
            Self::Million => {
                for _ in 0..ROWS / ROWS_IN_A_TURN {
                    log.append(ROWS_IN_A_TURN).await.expect("the grain replies");
                }
            }
            // So that it has a record to load, as the other does.
            Self::Empty => {
                log.append(1).await.expect("the grain replies");
                log.clear().await.expect("the grain replies");
            }
        }
        assert_eq!(log.last().await.expect("the grain replies"), self.last_line());
    }

    pub(super) fn last_line(self) -> Option<u64> {
        (self == Self::Million).then_some(ROWS - 1)
    }
}
