//! An `Ask` under tower's layers.

use std::time::Duration;

use actors_core::prelude::*;
use futures::future::join_all;
use tokio::time::{Instant, sleep};
use tower::{Service, ServiceBuilder, ServiceExt, retry::Policy, timeout::error::Elapsed};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Actor, Default)]
#[actor(mailbox = 1, overflow = reject)]
struct Press(Vec<u32>);

#[handlers]
impl Press {
    async fn print(&mut self, job: u32) -> u32 {
        sleep(SECOND).await;
        self.0.push(job);
        job
    }

    fn printed(&self) -> Vec<u32> {
        self.0.clone()
    }
}

fn press() -> (PressHandle, Ask<u32, u32>) {
    let press = Press::default().spawn();
    (press.clone(), Ask::new(move |job| press.print(job)))
}

#[derive(Clone)]
struct IfNotRun;

impl Policy<u32, u32, AskError> for IfNotRun {
    type Future = tokio::time::Sleep;

    fn retry(&mut self, _: &mut u32, outcome: &mut Result<u32, AskError>) -> Option<Self::Future> {
        outcome.as_ref().is_err_and(|error| !error.may_have_run()).then(|| sleep(SECOND))
    }

    fn clone_request(&mut self, job: &u32) -> Option<u32> {
        Some(*job)
    }
}

async fn print_four(service: impl Service<u32, Error = AskError> + Clone) -> Vec<ErrorKind> {
    let outcomes = join_all((0..4).map(|job| service.clone().oneshot(job))).await;
    outcomes.into_iter().filter_map(|outcome| Some(outcome.err()?.kind())).collect()
}

#[tokio::test(start_paused = true)]
async fn with_no_layer_a_burst_overflows_the_mailbox() {
    assert_eq!(print_four(press().1).await, [ErrorKind::Full; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_concurrency_limit_keeps_a_burst_out_of_the_mailbox() {
    let (press, print) = press();
    assert_eq!(print_four(ServiceBuilder::new().concurrency_limit(1).service(print)).await, []);
    assert_eq!(press.printed().await.unwrap(), [0, 1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn retries_run_each_refused_call_once() {
    let (press, print) = press();
    assert_eq!(print_four(ServiceBuilder::new().retry(IfNotRun).service(print)).await, []);
    let mut printed = press.printed().await.unwrap();
    printed.sort_unstable();
    assert_eq!(printed, [0, 1, 2, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_may_have_run_is_not_retried() {
    let (press, _) = press();
    let hurried = press.clone();
    let print = Ask::new(move |job| hurried.print(job).timeout(SECOND / 2));
    let error = ServiceBuilder::new().retry(IfNotRun).service(print).oneshot(7).await.unwrap_err();
    assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Timeout, true));
    assert_eq!(press.printed().await.unwrap(), [7]);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_layer_ends_the_wait_but_not_the_turn() {
    let ((press, print), start) = (press(), Instant::now());
    let error = ServiceBuilder::new().timeout(SECOND / 2).service(print).oneshot(7).await;
    assert!(error.unwrap_err().is::<Elapsed>());
    assert_eq!(start.elapsed(), SECOND / 2);
    assert_eq!(press.printed().await.unwrap(), [7]);
}

#[tokio::test(start_paused = true)]
async fn an_ask_error_can_be_recovered_from_a_layer_that_boxes_it() {
    let (press, print) = press();
    press.stop().await;
    let error = ServiceBuilder::new().timeout(SECOND).service(print).oneshot(7).await.unwrap_err();
    assert_eq!(error.downcast_ref::<AskError>().unwrap().kind(), ErrorKind::Stopped);
}
