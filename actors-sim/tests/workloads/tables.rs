//! A table is committed together with its grain's state, which here holds a copy of it.

use std::{cell::RefCell, collections::BTreeMap};

use actors_grains::{SiloBuilder, Table};
use actors_sim::{Run, prelude::*};
use serde::{Deserialize, Serialize};

use crate::{callers, from_anywhere, misbehave, sim};

const KEYS: u64 = 2;
const ROWS: u64 = 8;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Edit {
    Insert(u64, u64),
    Remove(u64),
    Clear,
    /// Deletes the record, and with it the table.
    Delete,
}

#[derive(Actor, Grain)]
#[grain(key = u64, max_active = 1)]
struct Shelf {
    #[state]
    copy: Stored<BTreeMap<u64, u64>>,
    rows: Table<u64, u64>,
}

#[handlers]
impl Shelf {
    fn edit(&mut self, edits: Vec<Edit>, cx: &Context<Self>) {
        for edit in edits {
            match edit {
                Edit::Insert(row, value) => {
                    self.rows.insert(row, &value);
                    self.copy.insert(row, value);
                }
                Edit::Remove(row) => {
                    self.rows.remove(row);
                    self.copy.remove(&row);
                }
                Edit::Clear => {
                    self.rows.clear();
                    self.copy.clear();
                }
                Edit::Delete => Stored::delete(&mut self.copy),
            }
        }
        misbehave(cx);
    }

    /// The rows from `first` on, as the table and as the copy have them.
    async fn both(&self, first: u64) -> Result<[Vec<(u64, u64)>; 2], AskError> {
        let mut rows = self.rows.range(first..).rev().take(100).await?;
        rows.reverse();
        Ok([rows, self.copy.range(first..).map(|(row, value)| (*row, *value)).collect()])
    }
}

/// Has a table and no record, so only its fence guards it.
#[derive(Actor, Grain)]
#[grain(key = u64, max_active = 1)]
struct Tally(Table<u64, u64>);

#[handlers]
impl Tally {
    async fn add(&mut self) -> Result<u64, AskError> {
        let count = self.0.get(0).await?.unwrap_or_default() + 1;
        self.0.insert(0, &count);
        Ok(count)
    }
}

pub(crate) fn grains(silo: SiloBuilder) -> SiloBuilder {
    silo.grain(|copy, cx| Shelf { copy, rows: cx.table("rows") })
        .grain(|(), cx| Tally(cx.table("count")))
}

/// Gives the highest count that the tally has answered with.
pub(crate) async fn load(sim: &Run) -> u64 {
    let counts = RefCell::new(vec![0]);
    callers(sim, 80, async |round| {
        let (key, first) = (sim.random(0..KEYS), sim.random(0..2));
        let edit = |_| match sim.random(0..20) {
            0 => Edit::Clear,
            1 => Edit::Delete,
            2..7 => Edit::Remove(sim.random(0..ROWS)),
            _ => Edit::Insert(sim.random(0..ROWS), round),
        };
        match sim.random(0..4) {
            0 => {
                let both = async move |shelf: ShelfHandle| shelf.both(first).await;
                if let Some(Ok(Ok([rows, copy]))) = from_anywhere::<Shelf, _>(sim, key, both).await
                {
                    assert_eq!(rows, copy, "the table of shelf {key} differs from its state");
                }
            }
            1 => {
                let add = async |tally: TallyHandle| tally.add().await;
                if let Some(Ok(Ok(count))) = from_anywhere::<Tally, _>(sim, 0, add).await {
                    assert!(!counts.borrow().contains(&count), "the tally lost an answered write");
                    counts.borrow_mut().push(count);
                }
            }
            _ => {
                let edits = (0..sim.random(1..4)).map(edit).collect();
                from_anywhere::<Shelf, _>(sim, key, async |it: ShelfHandle| it.edit(edits).await)
                    .await;
            }
        }
    })
    .await;
    counts.into_inner().into_iter().max().unwrap()
}

pub(crate) async fn check(sim: &Run, highest: u64) {
    for key in 0..KEYS {
        sim.grain::<Shelf>(key).stop().await;
        let [rows, copy] = sim.grain::<Shelf>(key).both(0).await.unwrap().unwrap();
        assert_eq!(rows, copy, "the table of shelf {key} differs from its state");
    }
    let count = sim.grain::<Tally>(0).add().await.unwrap().unwrap();
    assert!(count > highest, "the tally lost an answered write");
}

#[test]
fn a_table_keeps_step_with_the_state() {
    sim(grains).check(async |sim| {
        let highest = load(&sim).await;
        sim.heal().await;
        check(&sim, highest).await;
    });
}
