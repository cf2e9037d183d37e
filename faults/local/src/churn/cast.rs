//! The actor that plays every part, and the instances of it that stay for a whole run.

use std::{
    future::pending,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_core::Supervised;
use actors_grains::prelude::*;
use anyhow::Result;
use futures::stream;
use tokio::{task::yield_now, time::sleep};

use crate::verdict::{blow_up, broken};

const MOMENT: Duration = Duration::from_millis(1);
const AGES: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub(super) struct Mishaps {
    pub(super) cancelled: AtomicU64,
    panics: AtomicU64,
}

impl Mishaps {
    pub(super) fn counts(&self) -> (u64, u64) {
        (self.cancelled.load(Relaxed), self.panics.load(Relaxed))
    }
}

/// What a turn does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cue {
    Work,
    Panic,
}

#[derive(Actor, Grain)]
#[actor(mailbox = 4)]
#[grain(key = u64, local, idle_timeout = "20ms", max_active = 32)]
pub(super) struct Player {
    #[state]
    turns: Stored<u64>,
    mishaps: Arc<Mishaps>,
    tasks: Vec<Task>,
}

#[handlers]
impl Player {
    pub(super) fn act(&mut self, cue: Cue) {
        *self.turns += 1;
        self.follow(cue);
    }

    pub(super) async fn act_async(&mut self, cue: Cue) {
        yield_now().await;
        self.act(cue);
    }

    #[skip_abandoned]
    pub(super) fn act_if_wanted(&mut self, cue: Cue) {
        self.act(cue);
    }

    #[blocking]
    pub(super) fn act_blocking(&mut self, cue: Cue) {
        self.act(cue);
    }

    #[interleave]
    pub(super) async fn act_interleaved(&self, cue: Cue) {
        yield_now().await;
        self.follow(cue);
    }

    #[reentrant]
    pub(super) async fn act_reentrant(this: &This<Self>, cue: Cue) {
        yield_now().await;
        this.with(|me| me.act(cue)).await;
    }

    pub(super) fn act_by_reply(&mut self, cue: Cue, reply: Reply<()>) {
        self.act(cue);
        tokio::spawn(async move { reply.send(()) });
    }

    /// Waits for another actor, or in a cycle for this one, and soon gives up.
    pub(super) async fn relay(&mut self, to: PlayerHandle, cue: Cue) {
        let _any_outcome = to.act_async(cue).timeout(MOMENT).await;
    }

    /// Cancels the last feeds, and starts one of each kind. Some end by themselves, and some never.
    pub(super) fn start_feeds(&mut self, watched: PlayerHandle, cx: &Context<Self>) {
        self.cancel_feeds();
        self.tasks = vec![
            cx.after(Duration::ZERO, |me| me.act(Cue::Work)),
            cx.after(AGES, |me| me.act(Cue::Work)),
            cx.every(MOMENT, |me| me.act(Cue::Work)),
            cx.attach(stream::iter(0..3), |me, _| me.act_async(Cue::Work)),
            cx.attach(stream::once(pending::<()>()), |me, _| me.act(Cue::Work)),
            cx.watch(&watched, |me, _| me.act(Cue::Work)),
        ];
    }

    pub(super) fn cancel_feeds(&mut self) {
        self.tasks.drain(..).for_each(|task| task.cancel());
    }

    pub(super) async fn bear(&mut self, cx: &Context<Self>) -> Result<PlayerHandle, StartError> {
        cx.child(undying(Self::supervise(Self::factory(&self.mishaps)))).await
    }

    /// Only for a grain. Removes its record, and has it woken once more.
    pub(super) async fn retire(&mut self, cx: &Context<Self>) -> Result<(), AskError> {
        Stored::delete(&mut self.turns);
        cx.remind("encore", Schedule::after(MOMENT)).await
    }

    #[on_reminder]
    fn encore(&mut self) {}
}

impl Player {
    pub(super) fn factory(mishaps: &Arc<Mishaps>) -> impl Fn() -> Self + Send + Sync + use<> {
        let mishaps = Arc::clone(mishaps);
        move || Self { turns: Stored::new(0), mishaps: Arc::clone(&mishaps), tasks: Vec::new() }
    }

    fn follow(&self, cue: Cue) {
        if cue == Cue::Panic {
            self.mishaps.panics.fetch_add(1, Relaxed);
            blow_up();
        }
    }
}

pub(super) fn undying(player: Supervised<Player>) -> Supervised<Player> {
    player.no_limit().backoff(Duration::ZERO, Duration::ZERO)
}

/// With a store on disk, since one in memory would count as heap.
pub(super) async fn start_silo(mishaps: &Arc<Mishaps>) -> Result<(Silo, tempfile::TempDir)> {
    let (folder, player) = (tempfile::tempdir()?, Player::factory(mishaps));
    let store = SqliteStore::open(folder.path().join("players.db")).await?;
    let factory = move |turns, _: &Context<Player>| Player { turns, ..player() };
    Ok((Silo::builder().store(store).grain(factory).start().await?, folder))
}

pub(super) struct Residents {
    pub(super) mishaps: Arc<Mishaps>,
    pub(super) root: Supervisor,
    /// Children of the root, of which the last is a pool.
    pub(super) players: Vec<PlayerHandle>,
    /// Never fails, so no restart clears away what it may have leaked.
    pub(super) veteran: PlayerHandle,
    pub(super) registry: Registry,
    pub(super) topic: Topic<Cue>,
    pub(super) silo: Silo,
    _folder: tempfile::TempDir,
}

impl Residents {
    pub(super) async fn start() -> Result<Self> {
        let mishaps = Arc::default();
        let (root, factory) = (Supervisor::new(Strategy::OneForOne), || Player::factory(&mishaps));
        let mut players = Vec::new();
        for player in [Player::supervise(factory()), Player::pool(3, factory())] {
            players.push(root.child(undying(player)).await?);
        }
        let veteran = factory()().spawn();
        // Its first child starts a task that stays, and a short first wave might bring none.
        veteran.bear().await??.stop().await;
        let (silo, _folder) = start_silo(&mishaps).await?;
        let (registry, topic) = (Registry::new(), Topic::new());
        Ok(Self { mishaps, root, players, veteran, registry, topic, silo, _folder })
    }

    /// Waits until the queues are empty and the grains have left.
    pub(super) async fn rest(&self) -> Result<()> {
        for player in self.players.iter().chain([&self.veteran]) {
            player.cancel_feeds().await.map_err(broken)?;
        }
        while !self.silo.active::<Player>().is_empty() {
            sleep(MOMENT).await;
        }
        Ok(())
    }

    pub(super) async fn stop(&self) -> Result<()> {
        self.root.stop().await;
        self.veteran.stop().await;
        Ok(self.silo.shutdown().await.map_err(broken)?)
    }
}
