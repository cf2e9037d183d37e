//! A start that hangs in an actor that another crate hosts, as a grain is.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use actors_core::{
    __private::{
        self, Cause, Envelope, Fault, Limit, Patience, ReplyTo, Residence, Sight, TurnStart,
    },
    prelude::*,
};
use tokio::{runtime::Handle, time::timeout};

use crate::support::*;

#[derive(Actor)]
struct Hanging;

#[handlers]
impl Hanging {
    #[on_start]
    async fn start(&mut self) {
        std::future::pending().await
    }

    fn work(&mut self) {}
}

struct Host {
    is_leaving: AtomicBool,
}

impl Residence for Host {
    fn release(&self, _: ReplyTo, _: Sight) {}
    fn leave(&self) {}
    fn note_activity(&self) {}
    fn end_step(&self) {}
    fn blame_step(&self) {}

    fn epoch(&self) -> u64 {
        0
    }

    fn is_leaving(&self) -> bool {
        self.is_leaving.load(Relaxed)
    }

    fn follows_causes(&self) -> bool {
        false
    }

    fn cause_of(&self, _: TurnStart) -> Cause {
        unreachable!("it follows none")
    }

    fn causes(&self) -> &dyn std::any::Any {
        self
    }

    fn abandonment(&self) -> Fault {
        Fault::not_run(ErrorKind::Stopped)
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_stop_that_still_stands_cuts_off_a_start_with_calls_queued() {
    let (me, host) = (Hanging.spawn(), Arc::new(Host { is_leaving: AtomicBool::new(true) }));
    let (address, mut resident) =
        __private::settle::<Hanging>("a".into(), Handle::current(), &me, host.clone());
    let envelope = Envelope { message: HangingMessage::Work {}, reply: ReplyTo::default() };
    assert!(address.send(envelope, Patience::None, &Limit::Never).is_ok());
    let mut is_cut_off = async |stop_stands| {
        host.is_leaving.store(stop_stands, Relaxed);
        resident.renew(false);
        host.is_leaving.store(true, Relaxed);
        let outcome = timeout(ms(31_000), resident.start(|_| Ok(Hanging))).await;
        matches!(outcome, Ok(Err(StopReason::StartFailed(_))))
    };
    assert!(!is_cut_off(true).await, "leaving is no stop by itself");
    let stop = tokio::spawn(address.pulse().states_gone(|| false));
    assert!(is_cut_off(true).await);
    stop.abort();
    assert!(is_cut_off(true).await, "the stop is for later states too");
    assert!(!is_cut_off(false).await, "a stop that is done is forgotten");
}
