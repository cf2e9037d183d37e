//! `ask-async` and `tell-1kb`: the counter of `ask-200` and `tell`, with other kinds of handler.
//!
//! In `ask-async` 200 callers ask a handler that suspends once in each turn. It wakes itself at
//! once, so the figure holds no wait for a timer or a socket. In `tell-1kb` one caller tells
//! messages of 1,024 bytes by value, with no box of its own around them, and the handler adds up
//! every word. The clock and the check are those of `messaging`.

use std::{future::poll_fn, hint::black_box, mem, task::Poll};

use super::messaging::add_calls;
use crate::{
    behavior::{AsyncBehavior, Behavior},
    frameworks::{Framework, Workload},
    resource::Resource,
    row::Row,
    stage::Stage,
};

#[derive(Clone, Copy)]
pub(super) struct AskAsync;

impl Workload for AskAsync {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        add_calls::<AskedAsync<F>>(row, F::NAME, 200);
    }
}

#[derive(Clone, Copy)]
pub(super) struct TellKilobyte;

impl Workload for TellKilobyte {
    fn add<F: Framework>(self, row: &mut Row<'_>) {
        add_calls::<ToldKilobytes<F>>(row, F::NAME, 1);
    }
}

struct SuspendingCounter(u64);

impl AsyncBehavior for SuspendingCounter {
    type Message = u64;

    async fn handle(&mut self, amount: u64) -> u64 {
        // Tokio's `yield_now` may poll the I/O driver, which would cost more than the turn.
        let mut suspended = false;
        poll_fn(|context| {
            if mem::replace(&mut suspended, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
        self.0 += amount;
        self.0
    }
}

struct AskedAsync<F: Framework>(F::AsyncHandle<SuspendingCounter>);

impl<F: Framework> Clone for AskedAsync<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: Framework> Resource for AskedAsync<F> {
    const STAGE: Stage = F::STAGE;

    async fn create() -> Self {
        Self(F::spawn_async(SuspendingCounter(0)).await)
    }

    async fn add(&self, amount: u64) {
        F::ask_async::<SuspendingCounter>(&self.0, amount).await;
    }

    async fn total(&self) -> u64 {
        F::ask_async::<SuspendingCounter>(&self.0, 0).await
    }
}

type Kilobyte = [u64; 128];

fn kilobyte(amount: u64) -> Kilobyte {
    let mut words = [0; 128];
    words[127] = amount;
    black_box(words)
}

struct WordCounter(u64);

impl Behavior for WordCounter {
    type Message = Kilobyte;

    fn handle(&mut self, words: Kilobyte) -> u64 {
        self.0 += words.iter().sum::<u64>();
        self.0
    }
}

struct ToldKilobytes<F: Framework>(F::Handle<WordCounter>);

impl<F: Framework> Clone for ToldKilobytes<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<F: Framework> Resource for ToldKilobytes<F> {
    const STAGE: Stage = F::STAGE;

    async fn create() -> Self {
        Self(F::spawn(WordCounter(0)).await)
    }

    fn add(&self, amount: u64) -> impl Future<Output = ()> + Send {
        F::tell::<WordCounter>(&self.0, kilobyte(amount))
    }

    async fn total(&self) -> u64 {
        F::ask::<WordCounter>(&self.0, kilobyte(0)).await
    }
}
