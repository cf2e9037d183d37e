//! Loom models of the flags, the end hooks and the reply channel. A lost wake-up shows as loom's deadlock.

use std::{future::poll_fn, sync::Arc, task::Waker};

use loom::{
    future::block_on,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
};

use super::{
    ActorCell, ExitRequest, TurnId,
    reply_channel::{Progress, ReplyReceiver, channel},
};
use crate::{
    ErrorKind, Options, Overflow, StopReason,
    config::{ActorType, Settings},
    error::CallError,
    mailbox::{Inbox, Mailbox},
    sys::models::{NotifyWaker, model},
};

fn new_cell() -> (Arc<ActorCell>, Inbox<()>) {
    static MODEL: ActorType =
        ActorType { name: "Model", handlers: &[], settings: Settings::DEFAULT };
    let (mailbox, inbox) = Mailbox::new(None, Overflow::Wait);
    let cell = ActorCell::new(&MODEL, &Options::new(), mailbox, None);
    // Loom cannot see a `OnceLock`, so it could not order what is made in one.
    cell.cold();
    (cell, inbox)
}

fn spawn<T: 'static>(
    cell: &Arc<ActorCell>,
    code: fn(Arc<ActorCell>) -> T,
) -> thread::JoinHandle<T> {
    let cell = Arc::clone(cell);
    thread::spawn(move || code(cell))
}

fn new_waker() -> (Arc<NotifyWaker>, Waker) {
    let notify = Arc::<NotifyWaker>::default();
    (Arc::clone(&notify), notify.into())
}

/// Does what a task's first poll does, and gives what wakes the task.
fn first_poll(
    cell: &ActorCell,
    inbox: &Inbox<()>,
    (notify, waker): (Arc<NotifyWaker>, Waker),
) -> Arc<NotifyWaker> {
    inbox.set_waker(&waker);
    cell.announce_task(None);
    notify
}

fn receive<R>(mut receiver: ReplyReceiver<R>) -> Result<R, CallError> {
    block_on(poll_fn(|task| receiver.poll(task.waker())))
}

#[test]
fn a_kill_that_races_the_first_poll_is_seen_or_wakes_the_task() {
    model(|| {
        let ((cell, inbox), waker) = (new_cell(), new_waker());
        let killer = spawn(&cell, |cell| cell.signal_kill());
        let task = first_poll(&cell, &inbox, waker);
        while !cell.has_signal() {
            task.0.wait();
        }
        killer.join().unwrap();
    });
}

#[test]
fn a_kill_is_never_taken_for_a_normal_stop() {
    model(|| {
        let (cell, _inbox) = new_cell();
        let killer = spawn(&cell, |cell| cell.kill());
        assert!(!cell.mailbox().is_closed() || cell.is_killed());
        killer.join().unwrap();
    });
}

#[test]
fn an_exit_request_is_there_whenever_its_flag_is_and_the_last_is_not_lost() {
    model(|| {
        let (cell, inbox) = new_cell();
        let task = first_poll(&cell, &inbox, new_waker());
        let requester = spawn(&cell, |cell| {
            cell.request_exit(ExitRequest::Stop);
            cell.request_exit(ExitRequest::Restart);
        });
        loop {
            if !cell.is_exit_requested() {
                task.0.wait();
            } else if let ExitRequest::Restart = cell.take_exit_request().expect("the flag was set")
            {
                break;
            }
        }
        requester.join().unwrap();
        assert!(!cell.has_signal());
    });
}

#[test]
fn a_feed_that_gets_an_item_while_the_task_polls_it_is_polled_again() {
    model(|| {
        let ((cell, inbox), items) = (new_cell(), Arc::new(AtomicUsize::new(0)));
        let task = first_poll(&cell, &inbox, new_waker());
        let feed = (Arc::clone(&cell), Arc::clone(&items));
        let feed = thread::spawn(move || {
            for _ in 0..2 {
                feed.1.fetch_add(1, SeqCst);
                feed.0.signal_feed_ready();
            }
        });
        while !(cell.take_feed_ready() && items.load(SeqCst) == 2) {
            task.0.wait();
        }
        feed.join().unwrap();
    });
}

#[test]
fn exactly_one_of_a_task_and_its_blocking_job_is_the_last() {
    model(|| {
        let (cell, _inbox) = new_cell();
        cell.lend_state();
        let job = spawn(&cell, |cell| cell.end_lending());
        assert_ne!(cell.end_lending(), job.join().unwrap());
    });
}

#[test]
fn a_hook_that_races_the_end_runs_once() {
    model(|| {
        let ((cell, _inbox), runs) = (new_cell(), Arc::new(AtomicUsize::new(0)));
        let task = spawn(&cell, |cell| cell.announce_end(StopReason::Normal));
        let counter = Arc::clone(&runs);
        let _hook = cell.on_end(move || _ = counter.fetch_add(1, SeqCst));
        task.join().unwrap();
        assert_eq!(runs.load(SeqCst), 1);
    });
}

#[test]
fn an_asker_never_sees_a_value_whose_turn_then_fails() {
    for fails in [false, true] {
        model(move || {
            let (reply, receiver) = channel::<u8>(Waker::noop());
            let actor = thread::spawn(move || {
                assert!(reply.begin(TurnId::from_bits(0), false) && reply.put(7_u8).is_none());
                if !fails {
                    reply.release();
                }
            });
            let outcome = receive(receiver).map_err(|error| (error.kind(), error.may_have_run()));
            assert_eq!(outcome, if fails { Err((ErrorKind::Stopped, true)) } else { Ok(7) });
            actor.join().unwrap();
        });
    }
}

#[test]
fn an_ask_that_is_failed_as_not_run_never_runs() {
    model(|| {
        let (reply, receiver) = channel::<()>(Waker::noop());
        let detector = receiver.channel().unwrap();
        let actor = thread::spawn(move || {
            let runs = reply.begin(TurnId::from_bits(0), false);
            if runs {
                reply.put(());
                reply.release();
            }
            runs
        });
        if detector.advance(Progress::Refused) {
            detector.release(Some(CallError::not_run(ErrorKind::Deadlock)));
        }
        let may_have_run = receive(receiver).map_or_else(|error| error.may_have_run(), |()| true);
        assert_eq!(may_have_run, actor.join().unwrap());
    });
}

#[test]
fn a_value_that_races_its_askers_drop_is_not_kept() {
    model(|| {
        let ((reply, receiver), value) = (channel::<Arc<()>>(Waker::noop()), Arc::new(()));
        let asker = thread::spawn(move || drop(receiver));
        drop(reply.put(Arc::clone(&value)));
        asker.join().unwrap();
        assert!(reply.is_abandoned() && Arc::strong_count(&value) == 1);
    });
}

#[test]
fn a_stopping_actor_is_woken_when_its_open_replies_are_sent_or_abandoned() {
    model(|| {
        let ((cell, _inbox), (task, waker)) = (new_cell(), new_waker());
        let [(first, abandoned), (second, _awaited)] =
            [(); 2].map(|()| channel::<()>(Waker::noop()));
        let replies = &cell.cold().replies;
        assert_eq!([replies.open(first), replies.open(second)], [0, 1]);
        let asker = thread::spawn(move || drop(abandoned));
        let sender = spawn(&cell, |cell| drop(cell.cold().replies.take(1)));
        while replies.poll_drained(&waker).is_pending() {
            task.0.wait();
        }
        assert!(!replies.is_any_awaited());
        asker.join().unwrap();
        sender.join().unwrap();
    });
}
