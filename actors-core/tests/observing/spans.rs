use std::{process::Command, time::Duration};

use actors_core::prelude::*;
use futures::FutureExt;
use tokio::{sync::mpsc, task::yield_now};
use tracing::{Instrument, info_span};

use crate::{
    recorder::{self, Key},
    until,
};

/// Each turn reports the span that it ends in.
#[derive(Actor)]
struct Witness(mpsc::UnboundedSender<Option<Key>>);

impl Witness {
    fn report(&self) {
        self.0.send(Key::current()).unwrap();
    }

    async fn report_around_an_await(&self) {
        let before = Key::current();
        yield_now().await;
        assert_eq!(Key::current(), before);
        self.report();
    }
}

#[handlers]
impl Witness {
    fn plain(&mut self) {
        self.report();
    }

    async fn awaiting(&mut self) {
        self.report_around_an_await().await;
    }

    #[blocking]
    fn blocking(&mut self) {
        self.report();
    }

    #[interleave]
    async fn interleaved(&self) {
        self.report_around_an_await().await;
    }

    #[reentrant]
    async fn reentrant(this: &This<Self>) {
        yield_now().await;
        this.with(|me| me.report()).await;
    }

    fn log_in(&mut self, password: String) -> String {
        self.report();
        password
    }

    fn set_timer(&mut self, cx: &Context<Self>) {
        cx.after(Duration::ZERO, |me| me.plain());
    }

    async fn relay(&mut self, to: WitnessHandle) {
        self.report();
        to.plain().await.unwrap();
    }

    async fn hang(&mut self) {
        self.report();
        std::future::pending().await
    }

    fn crash(&mut self) {
        self.report();
        panic!("on purpose");
    }

    async fn crash_awaiting(&mut self) {
        yield_now().await;
        self.crash();
    }

    #[blocking]
    fn crash_blocking(&mut self) {
        self.crash();
    }

    #[interleave]
    async fn crash_interleaved(&self) {
        self.report_around_an_await().await;
        panic!("on purpose");
    }

    #[reentrant]
    async fn crash_reentrant(this: &This<Self>) {
        this.with(Self::crash).await;
    }
}

struct Reports(mpsc::UnboundedReceiver<Option<Key>>);

impl Reports {
    async fn next(&mut self) -> Key {
        until(|| self.0.try_recv().ok()).await.expect("the turn has a span")
    }
}

fn witness() -> (WitnessHandle, Reports) {
    recorder::install();
    let (sender, reports) = mpsc::unbounded_channel();
    (Witness(sender).spawn_with(Options::new().name("north")), Reports(reports))
}

async fn closes(span: Key) {
    until(|| span.seen().is_closed.then_some(())).await;
}

type Mode = (&'static str, fn(&WitnessHandle) -> Call<Witness, ()>);

const MODES: [Mode; 5] = [
    ("plain", WitnessHandle::plain),
    ("awaiting", WitnessHandle::awaiting),
    ("blocking", WitnessHandle::blocking),
    ("interleaved", WitnessHandle::interleaved),
    ("reentrant", WitnessHandle::reentrant),
];

#[tokio::test]
async fn an_asks_turn_is_a_child_of_the_caller_in_every_mode() {
    let (witness, mut reports) = witness();
    for (handler, call) in MODES {
        let caller = info_span!("caller");
        async { call(&witness).await.unwrap() }.instrument(caller.clone()).await;
        let turn = reports.next().await;
        let seen = turn.seen();
        assert_eq!(seen.fields["handler"], handler);
        assert_eq!((seen.parent, seen.links), (Key::of(&caller), vec![]), "{handler}");
        closes(turn).await;
    }
}

#[tokio::test]
async fn a_tells_turn_is_linked_to_the_caller_in_every_mode_and_then_lets_it_close() {
    let (witness, mut reports) = witness();
    for (handler, call) in MODES {
        let span = info_span!("caller");
        let caller = Key::of(&span).unwrap();
        async { call(&witness).tell().await.unwrap() }.instrument(span).await;
        let turn = reports.next().await;
        let seen = turn.seen();
        assert_eq!(seen.fields["handler"], handler);
        assert_eq!((seen.parent, seen.links), (None, vec![caller]), "{handler}");
        closes(turn).await;
        closes(caller).await;
    }
}

#[tokio::test]
async fn a_turn_that_its_caller_runs_has_a_span_of_its_own() {
    recorder::install();
    let (sender, reports) = mpsc::unbounded_channel();
    let witness = Witness(sender).spawn_with(Options::new().caller_runs());
    witness.awaiting().await.unwrap();
    let (mut reports, caller) = (Reports(reports), info_span!("caller"));
    reports.next().await;

    caller.in_scope(|| witness.plain().now_or_never()).unwrap().unwrap();
    let turn = reports.next().await;
    let seen = turn.seen();
    assert_eq!((&*seen.fields["handler"], seen.parent), ("plain", Key::of(&caller)));
    closes(turn).await;
}

#[tokio::test]
async fn overlapping_turns_keep_their_own_spans() {
    let (witness, mut reports) = witness();
    for (handler, call) in &MODES[3..] {
        let callers = [info_span!("one"), info_span!("two")];
        let [one, two] = callers.clone().map(|it| async { call(&witness).await }.instrument(it));
        tokio::try_join!(one, two).unwrap();
        let parents = [reports.next().await, reports.next().await].map(|it| it.seen().parent);
        assert!(callers.iter().all(|it| parents.contains(&Key::of(it))), "{handler}");
    }
}

#[tokio::test]
async fn a_span_names_the_actor_and_handler_and_no_argument_or_answer() {
    let (witness, mut reports) = witness();
    witness.log_in("hunter2".into()).await.unwrap();
    let turn = reports.next().await;
    closes(turn).await;
    let fields = turn.seen().fields;
    assert_eq!(
        Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}={value}"))),
        ["actor=Witness", "handler=log_in", "name=north", "otel.name=Witness.log_in"]
    );
}

#[tokio::test]
async fn a_feeds_turn_starts_a_trace_of_its_own() {
    let (witness, mut reports) = witness();
    async { witness.set_timer().await.unwrap() }.instrument(info_span!("caller")).await;
    let seen = reports.next().await.seen();
    assert_eq!((&*seen.fields["handler"], seen.parent, seen.links), ("plain", None, vec![]));
}

#[tokio::test]
async fn a_turn_that_asks_is_the_parent_of_the_next() {
    let ((first, mut outer), (second, mut inner)) = (witness(), witness());
    first.relay(second).await.unwrap();
    assert_eq!(inner.next().await.seen().parent, Some(outer.next().await));
}

#[tokio::test]
async fn a_waiting_turn_leaves_its_span_and_a_kill_closes_it_and_those_of_queued_calls() {
    let (witness, mut reports) = witness();
    witness.hang().try_tell().unwrap();
    let turn = reports.next().await;
    assert_eq!((Key::current(), turn.seen().is_closed), (None, false));
    let queued = info_span!("caller").in_scope(|| {
        witness.plain().try_tell().unwrap();
        Key::current().unwrap()
    });
    witness.kill().await;
    closes(turn).await;
    closes(queued).await;
}

#[tokio::test]
async fn a_panic_in_any_mode_closes_the_span_with_the_status_of_an_error() {
    for crash in [
        WitnessHandle::crash,
        WitnessHandle::crash_awaiting,
        WitnessHandle::crash_blocking,
        WitnessHandle::crash_interleaved,
        WitnessHandle::crash_reentrant,
    ] {
        let (witness, mut reports) = witness();
        crash(&witness).await.unwrap_err();
        let turn = reports.next().await;
        closes(turn).await;
        assert_eq!(turn.seen().fields["otel.status_code"], "ERROR");
        assert_eq!(Key::current(), None);
    }
}

#[tokio::test]
async fn a_subscriber_that_comes_after_the_actor_sees_its_turns() {
    // Only a new process has no subscriber.
    const ALONE: &str = "ACTORS_TEST_ALONE";
    if std::env::var_os(ALONE).is_none() {
        let mut again = Command::new(std::env::current_exe().unwrap());
        let output = again.arg("a_subscriber_that_comes_after").env(ALONE, "1").output().unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        return assert!(text.contains("ok. 1 passed"), "{text}");
    }
    let (sender, mut reports) = mpsc::unbounded_channel();
    let witness = Witness(sender).spawn();
    witness.plain().await.unwrap();
    assert_eq!(reports.recv().await, Some(None));

    recorder::install();
    let caller = info_span!("caller");
    async { witness.plain().await.unwrap() }.instrument(caller.clone()).await;
    assert_eq!(Reports(reports).next().await.seen().parent, Some(Key::of(&caller).unwrap()));
}
