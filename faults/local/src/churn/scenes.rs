//! The scenes. Each leaves the residents as it found them, or with garbage that they must clear.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use actors_grains::prelude::*;
use anyhow::Result;
use fastrand::Rng;
use futures::{
    FutureExt,
    future::{join_all, try_join_all},
};
use tokio::task::yield_now;

use super::cast::{Cue, Player, PlayerHandle, Residents, start_silo, undying};
use crate::verdict::{broken, must};

const ASKS_PER_VOLLEY: usize = 8;
const GRAINS: u64 = 256;
/// Opening a store takes several flushes, which would starve the other scenes.
const GRAIN_SCENES_PER_SILO: u32 = 100;

#[derive(Clone, Copy, Debug)]
pub(super) enum Scene {
    AskResident,
    AskVeteran,
    AskGrain,
    Actor,
    Pool,
    Tree,
    Guest,
    Feeds,
    NameAndTopic,
    Grain,
}

pub(super) const STORM: &[Scene] = &[Scene::AskResident, Scene::AskVeteran, Scene::AskGrain];
pub(super) const SOAK: &[Scene] = {
    use Scene::*;
    &[AskResident, AskVeteran, AskGrain, Actor, Pool, Tree, Guest, Feeds, NameAndTopic, Grain]
};

impl Scene {
    pub(super) async fn play(self, residents: &Residents, rng: &mut Rng) -> Result<()> {
        let Residents { mishaps, root, players, veteran, silo, .. } = residents;
        let mut stage = Stage { residents, rng };
        let factory = Player::factory(mishaps);
        match self {
            Self::AskResident => {
                let player = &players[stage.rng.usize(..players.len())];
                stage.volley(player).await
            }
            Self::AskVeteran => stage.volley(veteran).await,
            Self::AskGrain => {
                let grain = silo.grain::<Player>(stage.rng.u64(..GRAINS));
                stage.volley(&grain).await
            }
            Self::Actor => stage.visit(factory().spawn()).await,
            Self::Pool => stage.visit(undying(Player::pool(3, factory)).spawn()).await,
            Self::Tree => stage.tree().await,
            Self::Guest => stage.guest(root).await,
            Self::Feeds => stage.feeds().await,
            Self::NameAndTopic => stage.name_and_topic().await,
            Self::Grain => stage.grain().await,
        }
    }
}

struct Stage<'a> {
    residents: &'a Residents,
    rng: &'a mut Rng,
}

impl Stage<'_> {
    /// More asks at once than the mailbox holds. Some panic, and most are given up.
    async fn volley(&mut self, player: &PlayerHandle) -> Result<()> {
        let (Residents { mishaps, veteran, .. }, rng) = (self.residents, &mut *self.rng);
        let asks = (0..ASKS_PER_VOLLEY).map(|_| {
            let cue = if player != veteran && rng.u8(..8) == 0 { Cue::Panic } else { Cue::Work };
            let call = match rng.u8(..16) {
                0 => player.act_blocking(cue),
                1 => player.relay(player.clone(), cue),
                2 => player.relay(veteran.clone(), Cue::Work),
                3..5 => player.act_if_wanted(cue),
                5..7 => player.act_interleaved(cue),
                7..9 => player.act_reentrant(cue),
                9..11 => player.act_by_reply(cue),
                11..13 => player.act_async(cue),
                _ => player.act(cue),
            };
            ask_fickly(call, rng.fork())
        });
        let cancelled = try_join_all(asks).await?.into_iter().filter(|it| *it).count();
        mishaps.cancelled.fetch_add(cancelled as u64, Relaxed);
        Ok(())
    }

    /// Uses an actor, and ends it in any way.
    async fn visit(&mut self, player: PlayerHandle) -> Result<()> {
        self.volley(&player).await?;
        let stopped = player.stopped();
        match self.rng.u8(..3) {
            0 => drop(player.stop()),
            1 => drop(player.kill()),
            _ => drop(player),
        }
        stopped.await;
        Ok(())
    }

    async fn tree(&mut self) -> Result<()> {
        let strategies = [Strategy::OneForOne, Strategy::RestForOne, Strategy::OneForAll];
        let [above, below] = [(); 2].map(|()| strategies[self.rng.usize(..strategies.len())]);
        let factory = || Player::factory(&self.residents.mishaps);
        let root = Supervisor::new(above);
        let parent = root.child(undying(Player::supervise(factory()))).await?;
        let branch = root.supervisor(below);
        let pool = branch.child(undying(Player::pool(2, factory()))).await?;
        // Its second panic fails the branch.
        let frail = undying(Player::supervise(factory())).limit(1, Duration::from_secs(60));
        let frail = branch.child(frail).await?;
        let child = parent.bear().await.map_err(broken)?.map_err(broken)?;
        for player in [child, pool, frail, parent] {
            self.volley(&player).await?;
        }
        let stopped = root.stopped();
        match self.rng.u8(..3) {
            0 => drop(root.stop()),
            1 => drop(root.kill()),
            _ => drop((root, branch)),
        }
        stopped.await;
        Ok(())
    }

    /// Something that joins a parent which stays, and leaves again.
    async fn guest(&mut self, root: &Supervisor) -> Result<()> {
        let factory = Player::factory(&self.residents.mishaps);
        let branch = (self.rng.u8(..4) == 0).then(|| root.supervisor(Strategy::OneForAll));
        let parent = branch.as_ref().unwrap_or(root);
        let guest = match self.rng.u8(..3) {
            0 => parent.child(undying(Player::supervise(factory))).await?,
            1 => parent.adopt(factory().spawn()),
            _ => self.residents.veteran.bear().await.map_err(broken)?.map_err(broken)?,
        };
        self.volley(&guest).await?;
        if self.rng.bool() { guest.stop() } else { guest.kill() }.await;
        join_all(branch.map(|branch| branch.stop())).await;
        Ok(())
    }

    /// A passing actor and one that stays watch each other.
    async fn feeds(&mut self) -> Result<()> {
        let Residents { mishaps, veteran, players, .. } = self.residents;
        let player = Player::factory(mishaps)().spawn();
        player.start_feeds(veteran.clone()).await.map_err(broken)?;
        let watched = if self.rng.bool() { &player } else { &players[0] };
        veteran.start_feeds(watched.clone()).await.map_err(broken)?;
        self.visit(player).await
    }

    async fn name_and_topic(&mut self) -> Result<()> {
        let Residents { mishaps, registry, topic, .. } = self.residents;
        let name = self.rng.u64(..).to_string();
        let player = registry.get_or_spawn(&name, || Player::factory(mishaps)().spawn());
        let subscriber = player.clone();
        let subscription = topic.subscribe(Tell::new(move |cue| subscriber.act(cue)));
        let _unread = topic.stream(1);
        topic.publish(Cue::Work).await;
        if self.rng.bool() {
            topic.unsubscribe(subscription);
        }
        player.stop().await;
        Ok(())
    }

    /// A grain that is never called again, at times in a silo of its own.
    async fn grain(&mut self) -> Result<()> {
        let own = match self.rng.u32(..GRAIN_SCENES_PER_SILO) {
            0 => Some(start_silo(&self.residents.mishaps).await?),
            _ => None,
        };
        let silo = own.as_ref().map_or(&self.residents.silo, |(silo, _)| silo);
        let grain = silo.grain::<Player>(self.rng.u64(GRAINS..));
        grain.start_feeds(self.residents.veteran.clone()).await.map_err(broken)?;
        self.volley(&grain).await?;
        match self.rng.u8(..3) {
            0 => grain.stop().await,
            1 => grain.kill().await,
            _ => {}
        }
        grain.retire().tell().await.map_err(broken)?;
        if let Some((silo, _folder)) = own {
            let stopped = grain.stopped();
            if self.rng.bool() {
                silo.shutdown().await.map_err(broken)?;
            }
            drop((silo, grain));
            stopped.await;
        }
        Ok(())
    }
}

/// Says whether the ask was given up before its outcome.
async fn ask_fickly(call: Call<Player, ()>, mut rng: Rng) -> Result<bool> {
    let is_timeout = |outcome: &Result<(), AskError>| {
        outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Timeout)
    };
    Ok(match rng.u8(..8) {
        0..2 => call.now_or_never().is_none(),
        2 => is_timeout(&call.timeout(Duration::from_micros(rng.u64(..500))).await),
        3..6 => {
            let task = tokio::spawn(call);
            for _ in 0..rng.u8(..4) {
                yield_now().await;
            }
            task.abort();
            task.await.is_err()
        }
        _ => {
            let outcome = call.await;
            must!(!is_timeout(&outcome), "a patient caller hung: {outcome:?}");
            false
        }
    })
}
