//! The grain that most tests call, and the record of what it did.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::SystemTime,
};

use actors_cluster::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use tokio_util::sync::CancellationToken;

use super::ms;

#[derive(Default)]
pub(crate) struct Log {
    /// The key of each activation there has been.
    activations: Mutex<Vec<u32>>,
    /// Key, activation and tag.
    notes: Mutex<Vec<(u32, usize, u32)>>,
    pub(crate) ticks: Mutex<HashMap<u32, Vec<SystemTime>>>,
    gate: CancellationToken,
}

impl Log {
    pub(crate) fn activations(&self, key: u32) -> usize {
        self.activations.lock().unwrap().iter().filter(|activated| **activated == key).count()
    }

    pub(crate) fn tags(&self, key: u32) -> Vec<u32> {
        self.notes.lock().unwrap().iter().filter(|note| note.0 == key).map(|note| note.2).collect()
    }

    /// Ends every `hold`, now and later.
    pub(crate) fn release(&self) {
        self.gate.cancel();
    }

    #[track_caller]
    pub(crate) fn assert_no_turn_after_a_successors(&self) {
        let mut latest = HashMap::new();
        for (key, activation, _) in self.notes.lock().unwrap().iter() {
            assert!(latest.insert(key, activation) <= Some(activation), "{key} was served twice");
        }
    }
}

/// 1 cannot be encoded, 2 cannot be decoded, and 3 panics when it is.
#[derive(Debug)]
pub(crate) struct Fussy(pub(crate) u8);

impl Serialize for Fussy {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if self.0 == 1 { Err(ser::Error::custom("fussy")) } else { to.serialize_u8(self.0) }
    }
}

impl<'de> Deserialize<'de> for Fussy {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match u8::deserialize(from)? {
            2 => Err(de::Error::custom("fussy")),
            3 => panic!("fussy"),
            other => Ok(Self(other)),
        }
    }
}

#[derive(Actor, Grain)]
#[actor(mailbox = 64)]
#[grain(name = "counter", key = u32)]
pub(crate) struct Counter {
    #[state]
    count: Stored<u64>,
    key: u32,
    home: (usize, usize),
    log: Arc<Log>,
}

impl Counter {
    pub(crate) fn new(count: Stored<u64>, key: u32, silo: usize, log: &Arc<Log>) -> Self {
        let mut activations = log.activations.lock().unwrap();
        activations.push(key);
        Self { count, key, home: (silo, activations.len()), log: Arc::clone(log) }
    }
}

#[handlers]
impl Counter {
    /// Its silo and activation.
    pub(crate) fn home(&self) -> (usize, usize) {
        self.home
    }

    pub(crate) fn count(&self) -> u64 {
        *self.count
    }

    pub(crate) fn note(&mut self, tag: u32) -> u64 {
        self.log.notes.lock().unwrap().push((self.key, self.home.1, tag));
        *self.count += 1;
        *self.count
    }

    pub(crate) async fn hold(&mut self, tag: u32) -> u64 {
        let count = self.note(tag);
        self.log.gate.cancelled().await;
        count
    }

    /// Changes no state, so only the permit can keep its answer back.
    pub(crate) async fn linger(&mut self, tag: u32) {
        self.log.notes.lock().unwrap().push((self.key, self.home.1, tag));
        self.log.gate.cancelled().await;
    }

    /// Works until its count is `until`, in steps that it tells itself.
    pub(crate) async fn step(&mut self, until: u64, cx: &Context<Self>) {
        tokio::time::sleep(ms(10)).await;
        if self.note(0) < until {
            cx.handle().step(until).tell().await.unwrap();
        }
    }

    /// Tells the grain with the next key to do the same.
    pub(crate) async fn wander(&mut self, cx: &Context<Self>) {
        tokio::time::sleep(ms(10)).await;
        let _cut_off = cx.grain::<Self>(cx.key() + 1).wander().tell().await;
    }

    /// Says whether every call succeeded.
    pub(crate) async fn keep_asking(&mut self, other: u32, times: u32, cx: &Context<Self>) -> bool {
        self.note(0);
        for _ in 0..times {
            if cx.grain::<Self>(other).count().await.is_err() {
                return false;
            }
        }
        true
    }

    /// Calls along `path`, and says whether every call succeeded.
    pub(crate) async fn pass(
        &mut self,
        mut path: Vec<u32>,
        patience: u64,
        cx: &Context<Self>,
    ) -> bool {
        let Some(next) = path.pop() else { return true };
        cx.grain::<Self>(next).pass(path, patience).timeout(ms(patience)).await.unwrap_or(false)
    }

    #[reentrant]
    pub(crate) async fn pass_reentrantly(
        this: &This<Self>,
        mut path: Vec<u32>,
        cx: &Context<Self>,
    ) -> bool {
        this.with(|me| me.note(0)).await;
        let Some(next) = path.pop() else { return true };
        cx.grain::<Self>(next).pass_reentrantly(path).await.unwrap_or(false)
    }

    pub(crate) async fn hold_then_call(
        &mut self,
        other: u32,
        cx: &Context<Self>,
    ) -> Result<u64, String> {
        self.hold(0).await;
        cx.grain::<Self>(other).note(1).await.map_err(|error| error.to_string())
    }

    /// Has another counter note each tag, after that many milliseconds.
    pub(crate) fn post(&self, to: u32, tags: Vec<u32>, delay: u64, cx: &Context<Self>) {
        for tag in tags {
            cx.send_after(ms(delay), cx.grain::<Self>(to).note(tag));
        }
    }

    /// Asks another counter twice to note each tag, with the tag as the idempotency key.
    pub(crate) async fn note_each_twice(&self, other: u32, tags: Vec<u32>, cx: &Context<Self>) {
        for tag in tags.into_iter().flat_map(|tag| [tag; 2]) {
            cx.grain::<Self>(other).note(tag).once(tag).await.unwrap();
        }
    }

    pub(crate) fn post_hold(&self, to: u32, tag: u32, cx: &Context<Self>) {
        cx.send(cx.grain::<Self>(to).hold(tag));
    }

    pub(crate) fn post_explosion(&self, to: u32, cx: &Context<Self>) {
        cx.send(cx.grain::<Self>(to).explode());
    }

    pub(crate) fn swap(&self, _given: Fussy, wanted: u8) -> Fussy {
        Fussy(wanted)
    }

    pub(crate) fn repeat(&self, text: String, times: usize) -> String {
        text.repeat(times)
    }

    pub(crate) fn refuse(&self) -> Result<(), String> {
        Err("no".to_owned())
    }

    pub(crate) fn explode(&mut self) {
        *self.count += 100;
        panic!("boom");
    }

    pub(crate) async fn start_ticking(&mut self, cx: &Context<Self>) {
        cx.remind("tick", Schedule::every(ms(500))).await.unwrap();
    }

    #[on_reminder]
    fn tick(&mut self, reminder: &Reminder) {
        self.log.ticks.lock().unwrap().entry(self.key).or_default().push(reminder.due());
    }
}
