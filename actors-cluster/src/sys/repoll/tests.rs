use std::{
    cell::{Cell, RefCell},
    pin::Pin,
    sync::{
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use futures::FutureExt;
use tokio::task::{coop::consume_budget, yield_now};

use super::*;

/// Stands for a task, and counts its wake-ups.
#[derive(Default)]
struct Task(AtomicUsize);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl Task {
    fn poll<F: Future>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&Waker::from(Arc::clone(self))))
    }

    fn wake_ups(&self) -> usize {
        self.0.load(SeqCst)
    }
}

/// Polls a task once, whose future wakes itself in its first `wakes` polls. Gives the number of the
/// future's polls, and of the task's wake-ups.
fn polls_and_wake_ups(wakes: usize, is_wanted: bool) -> (usize, usize) {
    let (task, polls) = (Arc::<Task>::default(), Cell::new(0));
    let future = poll_fn(|context| {
        if polls.replace(polls.get() + 1) < wakes {
            context.waker().wake_by_ref();
        }
        Poll::<()>::Pending
    });
    assert!(task.poll(pin!(repolling(future, || is_wanted))).is_pending());
    (polls.get(), task.wake_ups())
}

#[test]
fn a_wake_up_during_a_poll_causes_another_poll_and_does_not_reach_the_task() {
    assert_eq!(polls_and_wake_ups(0, true), (1, 0));
    assert_eq!(polls_and_wake_ups(1, true), (2, 0));
    assert_eq!(polls_and_wake_ups(MOST_POLLS - 1, true), (MOST_POLLS, 0));
}

#[test]
fn a_future_that_keeps_waking_itself_yields() {
    assert_eq!(polls_and_wake_ups(usize::MAX, true), (MOST_POLLS, 1));
}

#[test]
fn a_wake_up_reaches_the_task_if_no_further_poll_is_wanted() {
    assert_eq!(polls_and_wake_ups(1, false), (1, 1));
}

#[tokio::test]
async fn a_task_that_has_spent_its_budget_yields() {
    while has_budget_remaining() {
        consume_budget().now_or_never();
    }
    assert_eq!(polls_and_wake_ups(1, true), (1, 1));
}

#[test]
fn a_wake_up_between_polls_reaches_the_task_that_polled_last() {
    let kept = RefCell::new(None);
    let future = poll_fn(|context| {
        kept.borrow_mut().get_or_insert_with(|| context.waker().clone());
        Poll::<()>::Pending
    });
    let mut future = pin!(repolling(future, || true));
    let [earlier, later] = <[Arc<Task>; 2]>::default();
    assert!(earlier.poll(future.as_mut()).is_pending());
    for round in 1..=2 {
        assert!(later.poll(future.as_mut()).is_pending());
        kept.borrow().as_ref().unwrap().wake_by_ref();
        assert_eq!((earlier.wake_ups(), later.wake_ups()), (0, round));
    }
}

#[tokio::test]
async fn yield_now_still_lets_other_tasks_run() {
    let yielding = async {
        let other = tokio::spawn(async {});
        yield_now().await;
        other.is_finished()
    };
    assert!(tokio::spawn(repolling(yielding, || true)).await.unwrap());
}

#[test]
fn no_wake_up_from_another_thread_is_lost() {
    let ((requests, requested), (done, ended)) = (mpsc::channel(), mpsc::channel());
    let exchange = async move {
        for _ in 0..20_000 {
            let (reply, replied) = tokio::sync::oneshot::channel();
            requests.send(reply).unwrap();
            replied.await.unwrap();
        }
    };
    thread::spawn(move || requested.into_iter().try_for_each(|reply| reply.send(())));
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    thread::spawn(move || runtime.block_on(repolling(exchange, || true).map(|()| done.send(()))));
    ended.recv_timeout(Duration::from_secs(120)).expect("a wake-up was lost");
}
