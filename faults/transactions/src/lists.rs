//! The grains. Each is a list of the ids of the operations that have added to it, so it records its own history.

use std::{panic::resume_unwind, time::Duration};

use actors_grains::{SiloBuilder, Table, prelude::*};
use serde::{Deserialize, Serialize, Serializer};

use crate::{
    Access, Operation, Outcome,
    gate::{self, Step},
    operation::{MESSAGE, Mishap},
};

#[derive(Default, Deserialize)]
#[serde(transparent)]
pub(crate) struct Ids(Vec<u64>);

impl Serialize for Ids {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.0.last().inspect(|id| gate::pass_blocking(Step::Preparing, **id));
        self.0.serialize(to)
    }
}

/// Has the even keys.
#[derive(Actor, Grain)]
#[grain(name = "list", key = u64)]
pub(crate) struct InState(#[state] Stored<Ids>);

/// Has the odd keys. It has no record, so only its fence guards it.
#[derive(Actor, Grain)]
#[grain(name = "rows", key = u64)]
pub(crate) struct InTable(Table<u64, u64>);

/// Does the rest of an access, once any id has been added.
async fn finish<G: Grain>(id: u64, access: &Access, cx: &Context<G>) {
    if let Some(to) = access.sends_to {
        cx.send(cx.grain::<InState>(to).deliver(id | MESSAGE));
    }
    if let Some(step) = access.step {
        gate::pass(step, id).await;
    }
    match access.mishap {
        None => {}
        Some(Mishap::Dawdle) => tokio::time::sleep(Duration::from_millis(id % 30)).await,
        // The panic hook does not hear of this, so a panic of the framework still fails the run.
        Some(Mishap::Panic) => resume_unwind(Box::new("on purpose")),
        Some(Mishap::Stop) => cx.stop(),
    }
}

#[handlers]
impl InState {
    pub(crate) async fn access(
        &mut self,
        id: u64,
        access: Access,
        cx: &Context<Self>,
    ) -> Result<Vec<u64>, AskError> {
        if access.adds {
            self.0.0.push(id);
        }
        finish(id, &access, cx).await;
        Ok(self.0.0.clone())
    }

    fn deliver(&mut self, id: u64) {
        self.0.0.push(id);
    }
}

#[handlers]
impl InTable {
    pub(crate) async fn access(
        &mut self,
        id: u64,
        access: Access,
        cx: &Context<Self>,
    ) -> Result<Vec<u64>, AskError> {
        let mut ids = Vec::from_iter(self.0.range(..).await?.into_iter().map(|(_, id)| id));
        if access.adds {
            self.0.insert(ids.len() as u64, &id);
            ids.push(id);
        }
        finish(id, &access, cx).await;
        Ok(ids)
    }
}

/// Runs operations from its turns.
#[derive(Actor, Debug, Grain)]
#[grain(name = "teller", key = u64)]
pub struct Teller;

#[handlers]
impl Teller {
    /// Runs one beside any others.
    #[interleave]
    pub async fn run(&self, operation: Operation, cx: &Context<Self>) -> Outcome {
        operation.run(cx).await
    }
}

/// Registers the grains of the workload.
pub fn grains(silo: SiloBuilder) -> SiloBuilder {
    silo.grain(|ids, _| InState(ids)).grain(|(), cx| InTable(cx.table("ids"))).grain(|(), _| Teller)
}
