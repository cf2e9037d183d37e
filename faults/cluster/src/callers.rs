//! The load: on each silo or client, one caller for each key in a window that the run moves.

use std::{fs, ops::Range, path::Path, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use tokio::{task::JoinSet, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    builds::Build,
    history::{self, Failure, Recorder, now},
    register::{Origin, Release},
    setup::{CLIENTS, SILOS, Setup},
    verdict::Result,
};

pub(crate) const KEYS: u32 = 40;
const PERIOD: Duration = Duration::from_millis(250);
const PATIENT: Duration = Duration::from_secs(30);
const ORDERS: &str = "orders";

/// What the run wants of all callers.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub(crate) first_key: u32,
    /// Most calls are then given up long before a fault is over, and may run afterwards.
    pub(crate) is_impatient: bool,
}

impl Orders {
    pub(crate) fn keys(self) -> Range<u32> {
        self.first_key..self.first_key + KEYS
    }

    pub(crate) fn publish(self, folder: &Path) -> Result {
        let draft = folder.join(ORDERS).with_extension("draft");
        fs::write(&draft, serde_json::to_vec(&self)?)?;
        Ok(fs::rename(draft, folder.join(ORDERS))?)
    }
}

pub(crate) struct Callers {
    stop: CancellationToken,
    tasks: JoinSet<Result>,
}

impl Callers {
    pub(crate) fn start(
        setup: &Setup,
        origin: Origin,
        number: usize,
        release: Release,
    ) -> Result<Self> {
        let (recorder, stop) = (Recorder::open(&setup.folder)?, CancellationToken::new());
        let caller = Arc::new(Caller { setup: setup.clone(), origin, number, release, recorder });
        let tasks = (0..KEYS).map(|slot| Arc::clone(&caller).run(slot, stop.clone())).collect();
        Ok(Self { stop, tasks })
    }

    /// Returns once every call is on record.
    pub(crate) async fn finish(self) -> Result {
        self.stop.cancel();
        self.tasks.join_all().await.into_iter().collect()
    }
}

struct Caller {
    setup: Setup,
    origin: Origin,
    number: usize,
    release: Release,
    recorder: Recorder,
}

impl Caller {
    async fn run(self: Arc<Self>, slot: u32, stop: CancellationToken) -> Result {
        while stop.run_until_cancelled(sleep(until_next_call(slot))).await.is_some() {
            let orders = fs::read(self.setup.folder.join(ORDERS))?;
            let orders: Orders = serde_json::from_slice(&orders)?;
            let key = orders.keys().find(|key| key % KEYS == slot).expect("a key for each slot");
            let gives_up = orders.is_impatient && fastrand::u8(..4) > 0;
            self.call(key, if gives_up { self.setup.permit / 8 } else { PATIENT }).await?;
        }
        Ok(())
    }

    async fn call(&self, key: u32, limit: Duration) -> Result {
        let (caller, build, began) = (self.number, Build::own(), now());
        let unique = began.as_micros() as u64 * (SILOS + CLIENTS) as u64 + caller as u64;
        // Mostly reads, since only the permit keeps them fresh: the store would refuse a stale write.
        let write = (fastrand::u8(..3) == 0).then_some(unique);
        let outcome =
            self.release.call(&self.origin, key, write, limit).await.map_err(Failure::from);
        self.recorder.record(&history::Call {
            caller,
            build,
            key,
            write,
            began,
            ended: now(),
            outcome,
        })
    }
}

/// All silos call a key at the same moment, so that even a light load makes them race.
fn until_next_call(slot: u32) -> Duration {
    let phase = (now() + PERIOD * slot / KEYS).as_nanos() % PERIOD.as_nanos();
    PERIOD - Duration::from_nanos(phase as u64)
}
