//! A grain that is only ever appended to, so that a lost write stays missing.

use actors_grains::{Store, prelude::*};
use anyhow::Result;
use fastrand::Rng;
use tokio::task::yield_now;

use crate::verdict::broken;

/// The keys in use at one time. The window slides, so that the lists stay short.
const WINDOW: u64 = 64;
const ENTRIES_PER_KEY: u64 = 256;

#[derive(Actor, Grain)]
#[grain(name = "appended-list", key = u64, max_active = 48)]
pub(super) struct List(#[state] Stored<Vec<u64>>);

/// Each handler answers with the place of its entry.
#[handlers]
impl List {
    fn push(&mut self, entry: u64) -> usize {
        self.0.push(entry);
        self.0.len() - 1
    }

    async fn push_async(&mut self, entry: u64) -> usize {
        yield_now().await;
        self.push(entry)
    }

    async fn push_and_save(&mut self, entry: u64) -> usize {
        let place = self.push(entry);
        let _the_answer_fails_too = self.0.save().await;
        place
    }

    fn push_by_reply(&mut self, entry: u64, reply: Reply<usize>) {
        let place = self.push(entry);
        tokio::spawn(async move { reply.send(place) });
    }
}

pub(super) async fn start_silo(store: impl Store) -> Result<Silo> {
    let silo = Silo::builder().store(store).grain::<List>(|entries, _| List(entries));
    Ok(silo.start().await.map_err(broken)?)
}

/// Where an answer said that an entry is.
#[derive(Clone, Copy)]
pub(super) struct Receipt {
    pub(super) key: u64,
    pub(super) place: usize,
}

/// Appends a number, which no other call may use, to some list.
pub(super) async fn append(silo: &Silo, entry: u64, rng: &mut Rng) -> Result<Receipt, AskError> {
    let key = entry / ENTRIES_PER_KEY + rng.u64(..WINDOW);
    let list = silo.grain::<List>(key);
    let call = match rng.u8(..8) {
        0 => list.push_async(entry),
        1 => list.push_and_save(entry),
        2 => list.push_by_reply(entry),
        _ => list.push(entry),
    };
    Ok(Receipt { key, place: call.await? })
}
