//! Replaces the silos one by one, under load: with a release that has one more handler and field, then
//! with the two that change the state's shape, and back, by the steps of the manual.

use std::collections::BTreeSet;

use actors_cluster::prelude::*;
use actors_grains::{Store, store::GrainId};

use crate::{
    builds::Build::ThisTree,
    register::{
        Release::{self, Bridge, New, Old, Reshaped},
        new, reshaped,
    },
    rig::{ALL, Rig},
    rolling::{Restarts, handovers},
    setup::Setup,
    verdict::Result,
};

pub(crate) async fn run(setup: Setup) -> Result<String> {
    let false_starts = if setup.is_quick { 1 } else { 5 };
    let rig = Rig::start(setup, false, ThisTree).await?;
    let mut upgrade = Upgrade { rig, restarts: Restarts::default(), false_starts };
    upgrade.add_a_field().await?;
    upgrade.reshape_and_go_back().await?;

    let (calls, mut figures) = upgrade.restarts.judge(upgrade.rig).await?;
    for neighbours in [[Old, New], [New, Bridge], [Bridge, Reshaped]] {
        figures = format!("{figures}; {}", handovers(&calls, |host| host.release, neighbours)?);
    }
    Ok(figures)
}

struct Upgrade {
    rig: Rig,
    restarts: Restarts,
    false_starts: usize,
}

impl Upgrade {
    async fn add_a_field(&mut self) -> Result {
        let probe = self.rig.client.grain::<new::Register>(self.rig.orders.first_key);
        match probe.relabel("too early".to_owned()).await {
            Err(error) if error.kind() == ErrorKind::Unsupported && !error.may_have_run() => {}
            other => {
                return self
                    .rig
                    .violation(&format!("an old silo met the new handler with {other:?}"));
            }
        }
        self.roll_out(Old, New).await?;
        self.relabel_all("", "first").await
    }

    async fn reshape_and_go_back(&mut self) -> Result {
        // Every silo restarts between two looks at the labels, so they can only come from the store.
        let labelled = self.rig.orders.keys().end;
        self.roll_out(New, Bridge).await?;
        self.expect_only_version(1).await?;
        self.roll_out(Bridge, Reshaped).await?;
        self.set_labels(labelled, &["first"], &["first", "second"]).await?;
        self.expect_only_version(2).await?;

        // The load goes on writing to states that version 1 cannot hold.
        self.replace_all(Bridge).await?;
        self.replace_all(Bridge).await?;
        self.set_labels(u32::MAX, &["first", "second"], &["third"]).await?;
        self.expect_only_version(1).await?;
        self.replace_all(New).await?;
        self.relabel_all("third", "fourth").await
    }

    /// Going back on the first silos makes the older release load what the newer one has written.
    async fn roll_out(&mut self, from: Release, to: Release) -> Result {
        for silo in ALL.into_iter().cycle().take(self.false_starts) {
            self.restarts.replace(&mut self.rig, silo, to, ThisTree).await?;
            self.rig.await_full_strength(self.rig.history.moment()).await?;
            self.restarts.replace(&mut self.rig, silo, from, ThisTree).await?;
        }
        self.replace_all(to).await
    }

    async fn replace_all(&mut self, release: Release) -> Result {
        for silo in ALL {
            self.restarts.replace(&mut self.rig, silo, release, ThisTree).await?;
        }
        Ok(())
    }

    async fn relabel_all(&self, expected: &str, label: &str) -> Result {
        let rig = &self.rig;
        for key in 0..rig.orders.keys().end {
            let outcome = rig.client.grain::<new::Register>(key).relabel(label.to_owned()).await;
            if outcome.as_deref().ok() != Some(expected) {
                return rig
                    .violation(&format!("key {key} gave {outcome:?}, not the label {expected:?}"));
            }
        }
        Ok(())
    }

    /// Writes every key. Those below `labelled` must have had the `expected` labels, and the rest none.
    async fn set_labels(&self, labelled: u32, expected: &[&str], labels: &[&str]) -> Result {
        let rig = &self.rig;
        for key in 0..rig.orders.keys().end {
            let labels = labels.iter().map(|&label| label.to_owned()).collect();
            let outcome = rig.client.grain::<reshaped::Register>(key).set_labels(labels).await;
            let expected = if key < labelled { expected } else { &[] };
            if !outcome.as_ref().is_ok_and(|found| found == expected) {
                return rig.violation(&format!(
                    "key {key} gave {outcome:?}, not the labels {expected:?}"
                ));
            }
        }
        Ok(())
    }

    async fn expect_only_version(&self, version: u32) -> Result {
        let store = PostgresStore::connect(&self.rig.setup.store).await?;
        let mut found = BTreeSet::new();
        for key in store.keys("register", None, 100_000).await? {
            found.extend(store.read(&GrainId::new("register", key)).await?.map(|it| it.version()));
        }
        if found != BTreeSet::from([version]) {
            return self
                .rig
                .violation(&format!("the store has the versions {found:?}, not only {version}"));
        }
        Ok(())
    }
}
