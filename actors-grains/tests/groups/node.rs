//! Grains that do what each call lists, so that a test can put any steps into one turn.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use actors_grains::{SiloBuilder, Table, prelude::*};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use crate::rig::*;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    /// Adds a number to the state.
    Push(u32),
    /// Has a `Node` run these steps.
    Send(u32, Vec<Step>),
    SendAfter(Duration, u32, Vec<Step>),
    Insert(u32, String),
    Remove(u32),
    Clear,
    /// Reads a row, and passes any error on.
    Read,
    Delete,
    Save,
    Sleep(Duration),
    /// Counts in `World::runs`, which no failure undoes.
    Count,
    /// Panics until `World::mend`.
    PanicIfBroken,
    Fail,
    Stop,
    Error,
}

pub(crate) use Step::{
    Clear, Count, Delete, Error, Fail, Insert, PanicIfBroken, Push, Read, Remove, Save,
    Send as SendTo, SendAfter, Sleep, Stop,
};

/// A step that has `to` add `number` to its state.
pub(crate) fn push_to(to: u32, number: u32) -> Step {
    SendTo(to, vec![Push(number)])
}

#[derive(Default)]
pub(crate) struct Outside {
    runs: u32,
    is_mended: bool,
}

macro_rules! node {
    ($type:ident, $name:literal $(, $($setting:tt)*)?) => {
        #[derive(Actor, Grain)]
        #[grain(name = $name, key = u32 $(, $($setting)*)?)]
        pub(crate) struct $type {
            #[state]
            numbers: Stored<Vec<u32>>,
            rows: Table<u32, String>,
            outside: Arc<Mutex<Outside>>,
        }

        #[handlers]
        impl $type {
            pub(crate) async fn run(
                &mut self,
                steps: Vec<Step>,
                cx: &Context<Self>,
            ) -> Result<Vec<u32>, String> {
                for step in steps {
                    match step {
                        Push(number) => self.numbers.push(number),
                        SendTo(to, steps) => cx.send(cx.grain::<Node>(to).run(steps)),
                        SendAfter(delay, to, steps) => {
                            cx.send_after(delay, cx.grain::<Node>(to).run(steps));
                        }
                        Insert(key, value) => self.rows.insert(key, &value),
                        Remove(key) => self.rows.remove(key),
                        Clear => self.rows.clear(),
                        Read => _ = self.rows.get(0).await.map_err(|error| error.to_string())?,
                        Delete => Stored::delete(&mut self.numbers),
                        Save => self.numbers.save().await.map_err(|error| error.to_string())?,
                        Sleep(time) => sleep(time).await,
                        Count => self.outside.lock().unwrap().runs += 1,
                        PanicIfBroken if self.outside.lock().unwrap().is_mended => {}
                        PanicIfBroken => blow_up(),
                        Fail => cx.fail("it gave up"),
                        Stop => cx.stop(),
                        Error => return Err("refused".into()),
                    }
                }
                Ok(self.numbers.clone())
            }

            pub(crate) fn numbers(&self) -> Vec<u32> {
                self.numbers.clone()
            }

            pub(crate) async fn rows(&self) -> Result<Vec<(u32, String)>, AskError> {
                self.rows.range(..).await
            }
        }
    };
}

node!(Node, "node");
node!(Lazy, "lazy", durability = checkpoint);

/// It has no state.
#[derive(Actor, Grain)]
#[grain(name = "relay", key = u32)]
pub(crate) struct Relay;

#[handlers]
impl Relay {
    pub(crate) fn pass(&self, to: u32, steps: Vec<Step>, cx: &Context<Self>) {
        cx.send(cx.grain::<Node>(to).run(steps));
    }

    pub(crate) fn pass_and_panic(&self, to: u32, cx: &Context<Self>) {
        cx.send(cx.grain::<Node>(to).run(vec![Push(0)]));
        blow_up();
    }

    pub(crate) fn fail_and_pass(&self, to: u32, cx: &Context<Self>) {
        cx.fail("no");
        self.pass(to, vec![Push(0)], cx);
    }

    pub(crate) fn pass_through(&self, relay: u32, to: u32, number: u32, cx: &Context<Self>) {
        cx.send(cx.grain::<Self>(relay).pass(to, vec![Push(number)]));
    }
}

pub(crate) struct World {
    pub(crate) store: Rig,
    pub(crate) silo: Silo,
    outside: Arc<Mutex<Outside>>,
}

impl World {
    pub(crate) async fn start() -> Self {
        Self::with(Rig::default(), |builder| builder).await
    }

    pub(crate) async fn with(store: Rig, change: impl FnOnce(SiloBuilder) -> SiloBuilder) -> Self {
        let outside = Arc::default();
        Self { silo: change(builder(&store, &outside)).start().await.unwrap(), store, outside }
    }

    pub(crate) async fn restart(&mut self) {
        self.silo.shutdown().await.unwrap();
        self.silo = builder(&self.store, &self.outside).start().await.unwrap();
    }

    pub(crate) fn node(&self, key: u32) -> NodeHandle {
        self.silo.grain::<Node>(key)
    }

    /// Runs steps that must succeed.
    pub(crate) async fn run(&self, key: u32, steps: impl Into<Vec<Step>>) -> Vec<u32> {
        self.node(key).run(steps.into()).await.unwrap().unwrap()
    }

    /// A node's committed state.
    pub(crate) async fn stored(&self, key: u32) -> Vec<u32> {
        self.silo.peek::<Node>(key).await.unwrap().unwrap_or_default()
    }

    pub(crate) async fn row_keys(&self, key: u32) -> Vec<u32> {
        self.node(key).rows().await.unwrap().unwrap().into_iter().map(|(key, _)| key).collect()
    }

    /// How often the step `Count` has run.
    pub(crate) fn runs(&self) -> u32 {
        self.outside.lock().unwrap().runs
    }

    pub(crate) fn mend(&self) {
        self.outside.lock().unwrap().is_mended = true;
    }
}

fn builder(store: &Rig, outside: &Arc<Mutex<Outside>>) -> SiloBuilder {
    let (for_nodes, for_lazy) = (Arc::clone(outside), Arc::clone(outside));
    Silo::builder()
        .store(store.clone())
        .grain(move |numbers, cx| Node {
            numbers,
            rows: cx.table("rows"),
            outside: for_nodes.clone(),
        })
        .grain(move |numbers, cx| Lazy {
            numbers,
            rows: cx.table("rows"),
            outside: for_lazy.clone(),
        })
        .grain::<Relay>(|(), _| Relay)
}
