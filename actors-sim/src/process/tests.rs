//! What stepping needs of Tokio.

use futures::FutureExt;
use tokio::{
    task::{JoinHandle, yield_now},
    time::sleep,
};

use super::*;

fn process() -> Process {
    Process::new(&Arc::default(), 1)
}

fn spawn<F: Future<Output: Send> + Send + 'static>(
    process: &mut Process,
    task: F,
) -> JoinHandle<F::Output> {
    process.enter(|| tokio::spawn(task))
}

fn step(process: &mut Process, now: Millis, horizon: Option<Millis>) -> (Step<()>, Millis) {
    process.step(now, None, || horizon)
}

#[test]
fn a_step_runs_every_ready_task_and_leaves_the_clock() {
    let mut process = process();
    let _sleeper = spawn(&mut process, async { sleep(Duration::from_millis(5)).await });
    let task = spawn(&mut process, async {
        for _ in 0..500 {
            tokio::spawn(yield_now()).await.unwrap();
        }
    });
    assert_eq!(step(&mut process, 0, None), (Step::Idle, 0));
    assert!(task.is_finished());
}

#[test]
fn a_wait_ends_at_the_next_timer_before_its_task_has_run() {
    let mut process = process();
    let task = spawn(&mut process, async { sleep(Duration::from_millis(25)).await });
    assert_eq!(step(&mut process, 0, Some(10)), (Step::Idle, 10));
    assert_eq!(step(&mut process, 10, Some(50)), (Step::Idle, 25));
    assert!(!task.is_finished());
    assert_eq!(step(&mut process, 25, None), (Step::Idle, 25));
    assert!(task.is_finished());
}

#[test]
fn a_process_that_was_paused_finds_its_timers_late() {
    let mut process = process();
    let task = spawn(&mut process, async {
        let began = Instant::now();
        sleep(Duration::from_millis(25)).await;
        began.elapsed()
    });
    step(&mut process, 0, None);
    assert_eq!(step(&mut process, 9000, None), (Step::Idle, 9000));
    assert_eq!(task.now_or_never().unwrap().unwrap(), Duration::from_secs(9));
}

#[test]
fn a_test_that_only_yields_spends_the_budget() {
    let mut process = process();
    let spin = async {
        loop {
            yield_now().await;
        }
    };
    let mut main = Main::<()>::new(spin.boxed_local(), &process.steps);
    assert_eq!(process.step(0, Some(&mut main), || Some(10)), (Step::Busy, 0));
}

#[test]
fn a_task_that_spins_is_given_up_on() {
    let mut process = process();
    spawn(&mut process, async {
        loop {
            yield_now().await;
        }
    });
    let steps = Arc::clone(&process.steps);
    let ended = monitored(&steps, Duration::from_millis(20), || step(&mut process, 0, Some(10)));
    assert_eq!(ended, (Step::Spinning, 0));
}
