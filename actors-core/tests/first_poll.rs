//! A kill that falls between a message leaving the queue and the first line of its handler.
//! The turn's span is made in that gap, so a subscriber can aim at it. The test has a process to
//! itself, because `tracing` shares among threads what it knows of subscribers' interests.

#[path = "lifecycle/busy.rs"]
mod busy;

use std::{
    future::pending,
    sync::{Arc, Mutex},
};

use actors_core::prelude::*;
use tracing::{Subscriber, span};
use tracing_subscriber::{Layer, layer, prelude::*};

#[derive(Actor)]
struct Target(Arc<Mutex<Vec<&'static str>>>);

impl Target {
    fn note(&self, handler: &'static str) {
        self.0.lock().unwrap().push(handler);
    }
}

#[handlers]
impl Target {
    async fn awaiting(&mut self) {
        self.note("awaiting");
        pending().await
    }

    #[blocking]
    fn blocking(&mut self) {
        self.note("blocking");
    }

    #[interleave]
    async fn interleaved(&self) {
        self.note("interleaved");
        pending().await
    }

    #[reentrant]
    async fn reentrant(this: &This<Self>) {
        this.with(|me| me.note("reentrant")).await;
        pending().await
    }

    #[interleave]
    async fn busy_interleaved(&self) {
        self.note("busy_interleaved");
        busy::stay_busy(u32::MAX).await
    }

    #[reentrant]
    async fn busy_reentrant(this: &This<Self>) {
        this.with(|me| me.note("busy_reentrant")).await;
        busy::stay_busy(u32::MAX).await
    }
}

/// Kills the target as the last of its turns begins.
struct Assassin {
    target: TargetHandle,
    turns_left: Mutex<usize>,
}

impl<S: Subscriber> Layer<S> for Assassin {
    fn on_new_span(&self, _: &span::Attributes<'_>, _: &span::Id, _: layer::Context<'_, S>) {
        let mut turns_left = self.turns_left.lock().unwrap();
        *turns_left -= 1;
        if *turns_left == 0 {
            drop(self.target.kill());
        }
    }
}

async fn all_start(handlers: &[&'static str]) {
    let notes = Arc::default();
    let target = Target(Arc::clone(&notes)).spawn();
    let assassin = Assassin { target: target.clone(), turns_left: handlers.len().into() };
    let _listening =
        tracing::subscriber::set_default(tracing_subscriber::registry().with(assassin));
    for handler in handlers {
        let call = match *handler {
            "awaiting" => target.awaiting(),
            "blocking" => target.blocking(),
            "interleaved" => target.interleaved(),
            "busy_interleaved" => target.busy_interleaved(),
            "busy_reentrant" => target.busy_reentrant(),
            _ => target.reentrant(),
        };
        call.try_tell().unwrap();
    }
    assert!(matches!(target.stopped().await, StopReason::Killed));
    assert_eq!(*notes.lock().unwrap(), handlers);
}

#[tokio::test]
async fn a_turn_that_has_left_the_queue_runs_up_to_its_first_await() {
    for handler in ["awaiting", "blocking", "interleaved", "reentrant"] {
        all_start(&[handler]).await;
    }
    all_start(&["interleaved", "interleaved"]).await;
    all_start(&["reentrant", "reentrant"]).await;
    all_start(&["reentrant", "awaiting"]).await;
    all_start(&["busy_interleaved", "busy_interleaved", "interleaved"]).await;
    all_start(&["busy_reentrant", "busy_reentrant", "reentrant"]).await;
    all_start(&["busy_reentrant", "busy_reentrant", "reentrant", "awaiting"]).await;
}
