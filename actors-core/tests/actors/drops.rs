//! A panic in a user's `Drop` leaves nobody waiting.

use actors_core::prelude::*;

use crate::support::*;

#[derive(Debug)]
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("bad drop");
    }
}

#[derive(Actor)]
struct Holder(#[expect(dead_code, reason = "only its drop matters")] Option<Bomb>);

#[handlers]
impl Holder {
    fn take(&mut self, _bomb: Bomb) {}

    fn give(&mut self) -> Bomb {
        Bomb
    }

    fn fail(&mut self) -> Result<(), Bomb> {
        Err(Bomb)
    }

    fn throw(&mut self) {
        std::panic::panic_any(Bomb);
    }

    async fn hang(&mut self) {
        let _bomb = Bomb;
        std::future::pending::<()>().await;
    }

    fn ping(&mut self) {}

    #[on_error]
    fn failed(&mut self, _: &Failure) -> Directive {
        Directive::Resume
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_the_states_drop_is_the_stop_reason() {
    let actor = Holder(Some(Bomb)).spawn();
    within(1, actor.stop()).await;
    let reason = actor.stopped().await;
    assert!(matches!(reason, StopReason::StopFailed(it) if it.message() == "bad drop"));
    within(1, Holder(Some(Bomb)).spawn().kill()).await;
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_an_arguments_drop_fails_only_that_turn() {
    let actor = Holder(None).spawn();
    assert_eq!(fault(actor.take(Bomb).await), (ErrorKind::Panicked, true));
    actor.ping().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_an_unwanted_values_drop_spares_later_turns() {
    let actor = Holder(None).spawn();
    actor.give().try_tell().unwrap();
    actor.fail().try_tell().unwrap();
    actor.throw().try_tell().unwrap();
    assert!(futures::poll!(std::pin::pin!(actor.give())).is_pending());
    within(1, actor.ping()).await.unwrap();
    assert_eq!(counts(&actor), (0, 5, 0));
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_an_overflowing_messages_drop_spares_the_sender() {
    for policy in [Overflow::DropOldest, Overflow::DropNewest] {
        let actor = Holder(None).spawn_with(Options::new().mailbox(1).overflow(policy));
        (0..3).for_each(|_| actor.take(Bomb).try_tell().unwrap());
        within(1, actor.stop()).await;
        assert_eq!(counts(&actor), (0, 1, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_kill_survives_panics_in_the_turn_the_queue_and_the_state() {
    let actor = Holder(Some(Bomb)).spawn();
    let asks = [actor.hang(), actor.take(Bomb), actor.take(Bomb), actor.ping()].map(tokio::spawn);
    settle().await;
    within(1, actor.kill()).await;
    for (place, ask) in asks.into_iter().enumerate() {
        assert_eq!(fault(within(1, ask).await.unwrap()), (ErrorKind::Stopped, place == 0));
    }
}

#[test]
fn a_shutdown_survives_panics_in_the_turn_the_queue_and_the_state() {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let actor = Holder(Some(Bomb)).spawn_with(Options::new().runtime(runtime.handle().clone()));
    actor.hang().try_tell().unwrap();
    actor.take(Bomb).try_tell().unwrap();
    runtime.block_on(settle());
    drop(runtime);
    let reason = futures::FutureExt::now_or_never(actor.stopped());
    assert!(matches!(reason, Some(StopReason::RuntimeShutdown)));
}
