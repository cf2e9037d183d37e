//! Panics, errors that nobody waits for, and `#[on_error]`.

use std::cell::Cell;

use actors_core::prelude::*;

use crate::support::*;

#[derive(Debug, PartialEq)]
struct OnlyDebug(u32);
struct NoText(#[expect(dead_code, reason = "it makes the type `!Sync`")] Cell<u8>);
type Aliased = Result<u32, OnlyDebug>;

#[derive(Actor, Default)]
struct Judge(Vec<Failure>);

#[handlers]
impl Judge {
    fn display(&mut self) -> Result<(), String> {
        Err("plain text".into())
    }

    fn aliased(&mut self, code: u32) -> Aliased {
        (code == 0).then_some(0).ok_or(OnlyDebug(code))
    }

    fn no_text(&mut self) -> Result<(), NoText> {
        Err(NoText(Cell::new(0)))
    }

    fn not_a_result(&mut self) -> Option<Aliased> {
        Some(Err(OnlyDebug(1)))
    }

    async fn late(&mut self) -> Aliased {
        tokio::time::sleep(ms(50)).await;
        Err(OnlyDebug(7))
    }

    fn odd_panic(&mut self) {
        std::panic::panic_any(5_u8);
    }

    fn failures(&self) -> Vec<Failure> {
        self.0.clone()
    }

    #[on_error]
    fn failed(&mut self, failure: &Failure) -> Directive {
        self.0.push(failure.clone());
        Directive::Resume
    }
}

#[tokio::test(start_paused = true)]
async fn an_asked_error_is_a_plain_value_and_no_failure() {
    let actor = Judge::default().spawn();
    assert_eq!(actor.aliased(42).await.unwrap(), Err(OnlyDebug(42)));
    assert_eq!(actor.aliased(0).await.unwrap(), Ok(0));
    assert!(actor.failures().await.unwrap().is_empty());
}

#[tokio::test(start_paused = true)]
async fn told_errors_can_all_be_observed_and_cost_no_message() {
    let actor = Judge::default().spawn();
    for n in 1..=100 {
        actor.aliased(if n % 10 == 0 { n } else { 0 }).tell().await.unwrap();
    }
    let failures = actor.failures().await.unwrap();
    let codes = failures.iter().map(|it| it.downcast_ref::<OnlyDebug>().unwrap().0);
    assert!(codes.eq((10..=100).step_by(10)));
    assert_eq!((counts(&actor), actor.stats().unwrap().restarts()), ((0, 101, 0), 0));
}

#[tokio::test(start_paused = true)]
async fn an_unheard_error_is_described_by_display_else_debug_else_its_type() {
    let actor = Judge::default().spawn();
    actor.display().try_tell().unwrap();
    actor.aliased(3).try_tell().unwrap();
    actor.no_text().try_tell().unwrap();
    actor.not_a_result().try_tell().unwrap();
    let failures = actor.failures().await.unwrap();
    let seen: Vec<_> = failures.iter().map(|it| (it.handler(), it.message())).collect();
    let no_text = ("no_text", std::any::type_name::<NoText>());
    assert_eq!(seen, [("display", "plain text"), ("aliased", "OnlyDebug(3)"), no_text]);
}

#[tokio::test(start_paused = true)]
async fn an_error_whose_asker_has_gone_is_unheard() {
    let actor = Judge::default().spawn();
    assert_eq!(fault(actor.late().timeout(ms(5)).await), (ErrorKind::Timeout, true));
    assert_eq!(actor.failures().await.unwrap()[0].downcast_ref(), Some(&OnlyDebug(7)));
}

#[tokio::test(start_paused = true)]
async fn a_panic_need_not_carry_text() {
    let actor = Judge::default().spawn();
    assert_eq!(fault(actor.odd_panic().await), (ErrorKind::Panicked, true));
    assert!(actor.failures().await.unwrap()[0].is_panic());
}

#[derive(Actor)]
struct Unhooked;

#[handlers]
impl Unhooked {
    fn work(&mut self, act: Act) -> std::io::Result<()> {
        act.perform("bad work")
    }
}

#[tokio::test(start_paused = true)]
async fn without_a_hook_an_error_resumes_and_a_panic_stops() {
    let actor = Unhooked.spawn();
    actor.work(Act::Fail).tell().await.unwrap();
    actor.work(Act::Succeed).await.unwrap().unwrap();
    let (panicked, behind) = tokio::join!(actor.work(Act::Panic), actor.work(Act::Succeed));
    assert_eq!(fault(panicked), (ErrorKind::Panicked, true));
    assert_eq!(fault(behind), (ErrorKind::Stopped, false));
    assert!(matches!(actor.stopped().await, StopReason::Failed(it) if it.message() == "bad work"));
}

in_each_mode! {
    #[tokio::test(start_paused = true)]
    async fn a_panic_ends_only_its_turn_when_the_hook_resumes() {
        let (actor, log) = hooked(Plan { directive: Some(Directive::Resume), ..Plan::default() });
        let (panicked, behind) = tokio::join!(actor.work(Act::Panic), actor.work(Act::Succeed));
        assert!(panicked.as_ref().unwrap_err().to_string().contains("bad work"));
        assert_eq!(fault(panicked), (ErrorKind::Panicked, true));
        behind.unwrap().unwrap();
        assert_eq!(log.all(), ["start", "work", "error: `work` panicked: bad work", "work"]);
    }

    #[tokio::test(start_paused = true)]
    async fn stop_and_a_restart_without_a_factory_fail_the_queue_and_run_the_stop_hook() {
        for directive in [Directive::Stop, Directive::Restart] {
            for (act, verb) in [(Act::Fail, "failed"), (Act::Panic, "panicked")] {
                let (actor, log) = hooked(Plan { directive: Some(directive), ..Plan::default() });
                actor.work(act).try_tell().unwrap();
                assert_eq!(fault(actor.work(Act::Succeed).await), (ErrorKind::Stopped, false));
                assert!(matches!(within(1, actor.stopped()).await, StopReason::Failed(_)));
                let [error, stop] = ["error", "stop"].map(|it| format!("{it}: `work` {verb}: bad work"));
                assert_eq!(log.all(), ["start", "work", &error, &stop, "dropped"]);
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_reason_keeps_every_failure_on_the_way_out() {
        let (actor, log) = hooked(Plan { stop: Act::Fail, directive: None, ..Plan::default() });
        actor.work(Act::Fail).try_tell().unwrap();
        let reason = within(1, actor.stopped()).await.to_string();
        for text in ["bad work", "no directive", "flush failed"] {
            assert!(reason.contains(text), "{reason}");
        }
        assert_eq!(log.all().last().unwrap(), "dropped");
    }
}
