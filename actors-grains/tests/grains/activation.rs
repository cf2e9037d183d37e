//! Registering types, and bringing a grain into memory.

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use crate::{account::*, rig::*};

/// Its key says how it starts.
#[derive(Actor, Grain)]
struct Moody(Log);

#[handlers]
impl Moody {
    #[on_start]
    async fn start(&mut self, cx: &Context<Self>) -> Result<(), BoxError> {
        self.0.note("start");
        match cx.key().as_str() {
            "never" => return Err("no licence".into()),
            "second time" if self.0.count("start") == 1 => return Err("not yet".into()),
            "panics" => blow_up(),
            "leaves" => cx.stop(),
            "asks back" => cx.grain::<Self>("asker").ping().await?,
            _ => {}
        }
        Ok(())
    }

    #[on_stop]
    fn finish(&mut self) {
        self.0.note("stop");
    }

    fn ping(&self) {
        self.0.note("ping");
    }

    async fn ask(&mut self, key: String, cx: &Context<Self>) -> Result<(), AskError> {
        cx.grain::<Self>(key).ping().await
    }
}

type BoxError = Box<dyn std::error::Error + Send + Sync>;

async fn moody() -> (Silo, Log) {
    let log = Log::default();
    let theirs = log.clone();
    let builder = Silo::builder().grain::<Moody>(move |(), _| Moody(theirs.clone()));
    (builder.start().await.unwrap(), log)
}

#[tokio::test(start_paused = true)]
async fn each_activation_runs_the_hooks_under_a_new_id() {
    let Bank { a, log, .. } = Bank::open().await;
    let first = a.activation().await.unwrap();
    a.stop().await;
    assert_ne!(a.activation().await.unwrap(), first);
    assert_eq!(log.all(), ["start", "stop", "start"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn concurrent_first_calls_make_one_activation() {
    let bank = Bank::open().await;
    for call in join_all((0..400).map(|n| tokio::spawn(bank.account(n / 8).add(1)))).await {
        call.unwrap().unwrap();
    }
    assert_eq!(bank.log.count("start"), 50);
    assert_eq!(bank.stored("49").await, Some(8));
}

#[tokio::test(start_paused = true)]
async fn a_failing_start_gives_its_cause_to_a_whole_burst() {
    let (silo, log) = moody().await;
    let grain = silo.grain::<Moody>("never");
    for outcome in join_all((0..10_000).map(|_| grain.ping())).await {
        assert_says(outcome.as_ref().unwrap_err(), "no licence");
        assert_eq!(failure(outcome), (ErrorKind::StartFailed, false));
    }
    assert_eq!(log.count("start"), log.all().len());
}

#[tokio::test(start_paused = true)]
async fn a_failed_start_is_tried_again_after_a_pause() {
    let (silo, log) = moody().await;
    let (grain, began) = (silo.grain::<Moody>("second time"), Instant::now());
    assert_eq!(failure(grain.ping().await), (ErrorKind::StartFailed, false));
    grain.ping().await.unwrap();
    assert!((millis(1)..secs(1)).contains(&began.elapsed()));
    assert_eq!(log.all(), ["start", "start", "ping"]);
}

#[tokio::test(start_paused = true)]
async fn a_grain_that_leaves_or_panics_as_it_starts_fails_the_call_and_rests() {
    for key in ["leaves", "panics"] {
        let (silo, log) = moody().await;
        assert_eq!(failure(silo.grain::<Moody>(key).ping().await), (ErrorKind::StartFailed, false));
        sleep(secs(10)).await;
        assert_eq!((log.count("start"), log.count("ping")), (1, 0));
        assert!(silo.active::<Moody>().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_start_hook_that_asks_its_caller_is_a_deadlock() {
    let (silo, _) = moody().await;
    let error = silo.grain::<Moody>("asker").ask("asks back".into()).await.unwrap().unwrap_err();
    assert_says(error, "deadlock");
}

#[tokio::test(start_paused = true)]
async fn a_factory_that_panics_fails_the_call() {
    let silo = Silo::builder().grain::<Moody>(|(), _| blow_up()).start().await.unwrap();
    assert_eq!(failure(silo.grain::<Moody>("a").ping().await), (ErrorKind::StartFailed, false));
}

#[derive(Actor, Grain)]
#[grain(name = "account")]
struct Namesake(#[state] Stored<i64>);

#[handlers]
impl Namesake {
    fn get(&self) -> i64 {
        *self.0
    }
}

#[tokio::test(start_paused = true)]
async fn a_factory_cannot_swap_the_loaded_state_for_a_default() {
    let store = Rig::default();
    store.plant("account", "a", 1, 5).await;
    let builder = Silo::builder().store(store.clone());
    let silo = builder.grain::<Namesake>(|_, _| Namesake(Stored::new(0))).start().await.unwrap();
    assert_says(silo.grain::<Namesake>("a").get().await.unwrap_err(), "`#[state]` field");
    silo.shutdown().await.unwrap();
    assert_eq!(store.number("account", "a").await, Some(5));
}

#[tokio::test(start_paused = true)]
async fn a_silo_that_cannot_work_does_not_start() {
    let bank = || builder(&Rig::default(), &Log::default());
    let namesake = |state, _: &_| Namesake(state);
    for (builder, cause) in [
        (bank().grain(namesake), "both named \"account\""),
        (bank().grain::<Account>(|_, _| unreachable!()), "registered twice"),
        (Silo::builder().grain(namesake), "needs a `.store(..)`"),
        (bank().max_active(0), "more than zero"),
        (bank().idle_timeout(secs(0)), "more than zero"),
    ] {
        assert_says(builder.start().await.unwrap_err(), cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_to_an_unregistered_type_says_how_to_register_it() {
    let outcome = Bank::open().await.silo.grain::<Moody>("a").ping().await;
    assert_says(outcome.as_ref().unwrap_err(), ".grain::<Moody>(..)");
    assert_eq!(failure(outcome), (ErrorKind::Unsupported, false));
}
