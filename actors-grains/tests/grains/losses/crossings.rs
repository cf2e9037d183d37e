//! What one turn's failure or haste must not do to the turns and mail around it.

use std::time::Duration;

use actors_grains::prelude::*;
use tokio::time::sleep;

use crate::rig::*;

#[derive(Actor, Grain)]
#[actor(max_in_flight = 2)]
#[grain(name = "till")]
struct Till(#[state] Stored<i64>);

#[handlers]
impl Till {
    #[on_start]
    fn start(&mut self, cx: &Context<Self>) {
        match cx.key().as_str() {
            "leaves" => drop(cx.after(Duration::ZERO, |me| me.leave())),
            "panics" => drop(cx.after(Duration::ZERO, |me| me.panic_after(Duration::ZERO))),
            _ => {}
        }
    }

    #[on_error]
    fn failed(&mut self) -> Directive {
        Directive::Restart
    }

    fn add(&mut self, amount: i64) {
        *self.0 += amount;
    }

    async fn add_after(&mut self, time: Duration) {
        sleep(time).await;
        self.add(1);
    }

    fn leave(&mut self, cx: &Context<Self>) {
        cx.stop();
    }

    fn refuse(&self) -> Result<(), String> {
        Err("refused".into())
    }

    fn add_and_fail(&mut self, cx: &Context<Self>) {
        cx.fail("broken");
        self.add(1);
    }

    #[reentrant]
    async fn panic_after(_: &This<Self>, time: Duration) {
        if !time.is_zero() {
            sleep(time).await;
        }
        blow_up()
    }

    #[reentrant]
    async fn fail_after(_: &This<Self>, time: Duration, cx: &Context<Self>) {
        sleep(time).await;
        cx.fail("broken");
    }

    #[reentrant]
    async fn add_reentrant(this: &This<Self>, time: Duration) {
        sleep(time).await;
        this.with(|me| me.add(1)).await;
    }

    #[reentrant]
    async fn call_back(_: &This<Self>, cx: &Context<Self>) {
        sleep(secs(1)).await;
        cx.handle().add(0).await.unwrap();
        sleep(secs(1)).await;
    }
}

async fn stored_after(
    key: &str,
    send: impl Fn(&TillHandle) -> Result<(), TellError>,
) -> Option<i64> {
    let store = Rig::default();
    let builder = Silo::builder().store(store.clone()).grain::<Till>(|cash, _| Till(cash));
    let till = builder.start().await.unwrap().grain::<Till>(key);
    send(&till).unwrap();
    till.stop().await;
    store.number("till", key).await
}

#[tokio::test(start_paused = true)]
async fn a_reentrant_turn_that_fails_without_a_change_undoes_no_turn_beside_it() {
    for fail in [TillHandle::panic_after, TillHandle::fail_after] {
        let beside_exclusive = |till: &TillHandle| {
            fail(till, secs(1)).try_tell()?;
            till.add_after(secs(2)).try_tell()
        };
        assert_eq!(stored_after("a", beside_exclusive).await, Some(1));
    }
    let beside_reentrant = |till: &TillHandle| {
        till.add_reentrant(secs(1)).try_tell()?;
        till.panic_after(secs(1)).try_tell()
    };
    assert_eq!(stored_after("a", beside_reentrant).await, Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_restart_for_an_err_without_a_change_undoes_nothing() {
    let send = |till: &TillHandle| till.add(1).try_tell().and(till.refuse().try_tell());
    assert_eq!(stored_after("a", send).await, Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_change_after_an_order_to_fail_is_undone() {
    assert_eq!(stored_after("a", |till| till.add_and_fail().try_tell()).await, None);
}

#[tokio::test(start_paused = true)]
async fn a_callback_that_passes_the_queue_does_not_count_as_the_mail_before_a_stop() {
    let send = |till: &TillHandle| {
        till.call_back().try_tell()?;
        till.call_back().try_tell()?;
        till.add_reentrant(secs(1)).try_tell()
    };
    assert_eq!(stored_after("a", send).await, Some(1));
}

#[tokio::test(start_paused = true)]
async fn queued_calls_survive_a_timer_that_ends_each_state_at_once() {
    for key in ["leaves", "panics"] {
        let send = |till: &TillHandle| (0..3).try_for_each(|_| till.add(1).try_tell());
        assert_eq!(stored_after(key, send).await, Some(3), "{key}");
    }
}
