//! A grain with more state than a connection's buffers hold, so that a load can be cut off half way.

use std::time::Duration;

use actors_cluster::prelude::*;

use crate::{
    network::{self, packets},
    rig::Rig,
    setup::silo_host,
    verdict::Result,
};

const BYTES: usize = 8 << 20;
const TRY: Duration = Duration::from_secs(1);

#[derive(Actor, Grain)]
#[grain(name = "archive", key = u64)]
pub(crate) struct Archive {
    #[state]
    pub(crate) text: Stored<String>,
    pub(crate) silo: usize,
}

#[handlers]
impl Archive {
    /// Passivates too, so that the next call needs a load.
    fn fill_if_on(&mut self, silo: usize, cx: &Context<Self>) -> bool {
        if self.silo == silo {
            *self.text = "x".repeat(BYTES);
        }
        cx.stop();
        self.silo == silo
    }

    fn size(&self) -> usize {
        self.text.len()
    }
}

/// Leaves the store stuck in sending an archive to `silo`, with that record locked.
pub(crate) async fn stall_load(rig: &Rig, silo: usize) -> Result<ArchiveHandle> {
    let archive = fill_one_on(rig, silo).await?;
    let from_store = packets(&["store".to_owned()], &[silo_host(silo)]);
    network::cut(&[format!("{from_store} meta length > 1400")])?;
    let began = rig.history.moment();
    while network::dropped()? == 0 {
        if archive.size().timeout(TRY).await.is_ok() || began.elapsed() > rig.bound() {
            return Err("the archive's load was not cut off".into());
        }
    }
    Ok(archive)
}

async fn fill_one_on(rig: &Rig, silo: usize) -> Result<ArchiveHandle> {
    for _ in 0..200 {
        let archive = rig.client.grain::<Archive>(fastrand::u64(..));
        if archive.fill_if_on(silo).await? {
            return Ok(archive);
        }
    }
    Err(format!("no archive was placed on silo {silo}").into())
}

pub(crate) async fn await_answer(rig: &Rig, archive: &ArchiveHandle) -> Result {
    let began = rig.history.moment();
    loop {
        match archive.size().timeout(TRY).await {
            Ok(BYTES) => return Ok(()),
            Err(_) if began.elapsed() < rig.bound() => tokio::time::sleep(TRY / 10).await,
            other => return rig.violation(&format!("the grain that was loading gives {other:?}")),
        }
    }
}
