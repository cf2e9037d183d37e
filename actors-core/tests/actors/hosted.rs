//! A start that hangs in an actor that another crate hosts, as a grain is.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use actors_core::{
    __private::host::{
        self, ActorHost, CallChain, CallError, CallTimeout, Envelope, Exit, HostLock, Lifecycle,
        ReplyTo, Route, Runner, SendMode, StateSeen, TurnStart,
    },
    prelude::*,
};
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
    time::timeout,
};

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
    is_stopping: AtomicBool,
}

impl ActorHost for Host {
    fn release(&self, _: ReplyTo, _: StateSeen) {}
    fn request_stop(&self) {}
    fn note_activity(&self) {}
    fn complete_step(&self) {}
    fn complete_stateless_step(&self, _: u64) {}
    fn fail_step(&self, _: bool) {}

    fn epoch(&self) -> u64 {
        0
    }

    fn lock(&self) -> Option<&dyn HostLock> {
        None
    }

    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Relaxed)
    }

    fn tracks_call_chains(&self) -> bool {
        false
    }

    fn call_chain_of(&self, _: TurnStart) -> CallChain {
        unreachable!("it tracks no call chains")
    }

    fn call_chains(&self) -> &dyn std::any::Any {
        self
    }

    fn in_flight_error(&self) -> CallError {
        CallError::not_run(ErrorKind::Stopped)
    }
}

/// Begins an incarnation for each request, and reports how it ended.
struct Starts {
    runner: Runner<Hanging>,
    host: Arc<Host>,
    requests: mpsc::UnboundedReceiver<(bool, oneshot::Sender<StopReason>)>,
    report: Option<oneshot::Sender<StopReason>>,
}

impl Lifecycle for Starts {
    type Actor = Hanging;

    fn runner(&mut self) -> &mut Runner<Hanging> {
        &mut self.runner
    }

    async fn build(&mut self) -> Result<(), Exit> {
        let (stop_stands, report) = self.requests.recv().await.unwrap();
        self.report = Some(report);
        self.host.is_stopping.store(stop_stands, Relaxed);
        self.runner.next_incarnation(false);
        self.host.is_stopping.store(true, Relaxed);
        self.runner.build_state(|_| Ok(Hanging))
    }

    async fn stop(&mut self, exit: Exit) -> Option<StopReason> {
        let _too_late = self.report.take().unwrap().send(exit.reason);
        None
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_stop_that_still_stands_cuts_off_a_start_with_calls_queued() {
    let (me, host) = (Hanging.spawn(), Arc::new(Host { is_stopping: AtomicBool::new(true) }));
    let (route, runner) =
        host::new_hosted::<Hanging>("a".into(), Handle::current(), &me, host.clone());
    let envelope = Envelope::new(HangingMessage::Work {}, ReplyTo::default());
    assert!(route.send(envelope, SendMode::Try, &CallTimeout::Never).is_ok());
    let (request, requests) = mpsc::unbounded_channel();
    host::launch(Starts { runner, host, requests, report: None });
    let is_cut_off = async |stop_stands| {
        let (report, mut reason) = oneshot::channel();
        request.send((stop_stands, report)).unwrap();
        let outcome = timeout(ms(31_000), &mut reason).await;
        if outcome.is_err() {
            route.cell_ref().abort();
            reason.await.unwrap();
        }
        matches!(outcome, Ok(Ok(StopReason::StartFailed(_))))
    };
    assert!(!is_cut_off(true).await, "a host that is stopping has not told it to stop");
    let stop = tokio::spawn(route.cell_ref().incarnations_ended(|| false));
    assert!(is_cut_off(true).await);
    stop.abort();
    assert!(is_cut_off(true).await, "the stop is for later incarnations too");
    assert!(!is_cut_off(false).await, "a stop that is done is forgotten");
}
