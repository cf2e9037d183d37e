use std::{
    future::poll_fn,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    task::Wake,
    time::Duration,
};

use tokio::{runtime::Builder, sync::oneshot, task::spawn_blocking};

use super::*;

#[derive(Default)]
struct CountWakes(AtomicUsize);

impl Wake for CountWakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

fn spend_whole_budget() -> usize {
    let mut task = Context::from_waker(Waker::noop());
    (0..1000).take_while(|_| coop::poll_proceed(&mut task).map(spend).is_ready()).count()
}

#[tokio::test]
async fn tokio_defers_the_wake_for_a_spent_budget_and_we_do_not() {
    assert_eq!(spend_whole_budget(), 128);
    let wakes = Arc::new(CountWakes::default());
    let waker = Waker::from(Arc::clone(&wakes));
    let mut task = Context::from_waker(&waker);
    assert!(coop::poll_proceed(&mut task).is_pending());
    assert_eq!(wakes.0.load(SeqCst), 0);
    assert!(poll_proceed(&mut task).is_pending());
    wake_if_spent(&task);
    assert_eq!(wakes.0.load(SeqCst), 2);
}

#[tokio::test]
async fn the_budget_tells_async_code_from_blocking_code_and_is_left_as_it_was() {
    assert!(is_async_code());
    assert_eq!(spend_whole_budget(), 128);
    assert!(tokio::spawn(async { is_async_code() }).await.unwrap());
    assert!(!spawn_blocking(is_async_code).await.unwrap());
    assert!(!std::thread::spawn(is_async_code).join().unwrap());
}

#[tokio::test]
async fn a_dropped_yield_wakes_the_task_after_the_runtime_has_polled_its_timers() {
    let task = tokio::spawn(async {
        let wakes = Arc::new(CountWakes::default());
        let due = Instant::now() + Duration::from_millis(20);
        let timer = start_timer(due, &Arc::clone(&wakes).into());
        while Instant::now() < due + Duration::from_millis(2) {
            std::thread::yield_now();
        }
        let mut polls = 0;
        poll_fn(|task| {
            polls += 1;
            if polls == 1 {
                wake_after_others(task);
                return Poll::Pending;
            }
            Poll::Ready(())
        })
        .await;
        timer.is_none() || wakes.0.load(SeqCst) == 1
    });
    assert!(task.await.unwrap());
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_task_that_is_pushed_out_of_the_lifo_slot_runs_on_another_thread() {
    let blocker = tokio::spawn(async {
        let (ran, has_run) = mpsc::channel();
        tokio::spawn(async move { ran.send(()) });
        empty_lifo_slot(&Handle::current());
        has_run.recv_timeout(Duration::from_secs(20))
    });
    blocker.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_timer_needs_no_task_or_budget_and_its_waker_can_drop_it() {
    type Timer = (Pin<Box<Sleep>>, oneshot::Sender<()>);
    struct DropTimer(std::sync::Mutex<Option<Timer>>);

    impl Wake for DropTimer {
        fn wake(self: Arc<Self>) {
            self.0.lock().unwrap().take();
        }
    }

    let (owner, (alive, dropped)) = (Arc::new(DropTimer(None.into())), oneshot::channel());
    let due = Instant::now() + Duration::from_secs(1);
    spend_whole_budget();
    let timer = start_timer(due, &Arc::clone(&owner).into()).unwrap();
    *owner.0.lock().unwrap() = Some((timer, alive));
    tokio::time::timeout(Duration::from_secs(2), dropped).await.unwrap().unwrap_err();
    assert_eq!(Instant::now(), due);
}

#[test]
#[should_panic = "timers are disabled"]
fn making_a_timer_panics_on_a_runtime_without_them() {
    Builder::new_current_thread().build().unwrap().block_on(async { assert_timers_enabled() });
}
