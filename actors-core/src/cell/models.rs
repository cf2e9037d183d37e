//! Loom models of the flags, the end hooks, the reply channel and the loan. A lost wake-up shows as loom's
//! deadlock.

use std::{future::poll_fn, sync::Arc, task::Waker};

use futures::FutureExt;
use loom::{
    future::block_on,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    thread,
};

use super::{
    ActorCell, CellMailbox, ExitRequest, Loan, TurnId,
    reply_channel::{Progress, ReplyReceiver, channel},
};
use crate::{
    ErrorKind, Options, Overflow, StopReason,
    config::{ActorType, Settings},
    error::CallError,
    mailbox::{self, Mailbox, MailboxControl, MailboxOwner, Park, SendMode},
    sys::models::{NotifyWaker, model},
};

type Inbox = mailbox::Inbox<ActorCell<Mailbox<u8>>>;

impl CellMailbox for Mailbox<u8> {
    #[allow(private_interfaces)]
    fn control(&self) -> &dyn MailboxControl {
        self
    }

    #[allow(private_interfaces)]
    fn withdraw(&self, waiter_id: mailbox::WaiterId) -> bool {
        self.cancel_wait(waiter_id).is_some()
    }
}

impl MailboxOwner for ActorCell<Mailbox<u8>> {
    type Item = u8;

    fn own_mailbox(&self) -> &Mailbox<u8> {
        &self.mailbox
    }
}

fn new_cell() -> (Arc<ActorCell>, Inbox) {
    static MODEL: ActorType =
        ActorType { name: "Model", handlers: &[], settings: Settings::DEFAULT };
    let mailbox = Mailbox::new(None, Overflow::Wait);
    let inbox = Inbox::new(ActorCell::new(&MODEL, &Options::new(), mailbox, None));
    let cell: Arc<ActorCell> = inbox.owner().clone();
    // Loom cannot see a `OnceBox`, so it could not order what is made in one.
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
    inbox: &Inbox,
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
            detector.interrupt(CallError::not_run(ErrorKind::Deadlock));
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

#[test]
fn a_caller_that_goes_reaches_both_a_stopping_actor_and_a_future_that_watches_the_reply() {
    model(|| {
        let ((cell, inbox), (task, waker)) = (new_cell(), new_waker());
        inbox.set_waker(&waker);
        cell.announce_task(None);
        let (reply, receiver) = channel::<()>(Waker::noop());
        let replies = &cell.cold().replies;
        let serial = replies.open(reply);
        let asker = thread::spawn(move || drop(receiver));
        let own = Arc::clone(&cell);
        let watcher = thread::spawn(move || own.cold().replies.abandoned(serial, Some(&own)));
        while replies.poll_drained(&waker).is_pending() {
            task.0.wait();
        }
        asker.join().unwrap();
        assert!(watcher.join().unwrap().is_none_or(|abandoned| abandoned.now_or_never().is_some()));
    });
}

/// Loom switches threads only at its own operations. Without this, nobody would find a loan in use.
fn let_others_run() {
    thread::yield_now();
}

/// Adds one to a lent count on a thread of its own, and says whether it did.
fn borrower(loan: &Arc<Loan<u8>>, owner: &Arc<NotifyWaker>) -> thread::JoinHandle<bool> {
    let (loan, owner) = (Arc::clone(loan), Arc::clone(owner));
    let add = |count: &mut u8| {
        let_others_run();
        *count += 1;
        Some(())
    };
    thread::spawn(move || loan.borrow(add, || owner.0.notify()).is_some())
}

fn recall(loan: &Loan<u8>, owner: &NotifyWaker) -> u8 {
    loop {
        match loan.recall() {
            Some(count) => return count,
            None => owner.0.wait(),
        }
    }
}

#[test]
fn a_recall_gets_the_value_or_is_woken_and_sees_every_use() {
    model(|| {
        let (loan, owner) = (Arc::new(Loan::new(Some(0))), Arc::default());
        let borrowers = [borrower(&loan, &owner), borrower(&loan, &owner)];
        let count = recall(&loan, &owner);
        let uses: u8 = borrowers.map(|it| u8::from(it.join().unwrap())).iter().sum();
        assert_eq!(count, uses);
    });
}

#[test]
fn a_borrower_of_an_earlier_loan_loses_no_recall_of_a_later_one() {
    model(|| {
        let (loan, owner) = (Arc::new(Loan::new(Some(0))), Arc::default());
        let borrower = borrower(&loan, &owner);
        loan.lend(recall(&loan, &owner) + 10);
        let count = recall(&loan, &owner);
        assert_eq!(count, 10 + u8::from(borrower.join().unwrap()));
    });
}

#[test]
fn a_borrower_never_passes_its_own_queued_message() {
    model(|| {
        let ((cell, mut inbox), (task, waker)) = (new_cell(), new_waker());
        let loan = Arc::new(Loan::new(Some(Vec::new())));
        inbox.set_waker(&waker);
        inbox.park();
        let (owner, shared) = (Arc::clone(inbox.owner()), Arc::clone(&loan));
        let caller = thread::spawn(move || {
            let send = |item| owner.mailbox.send(item, SendMode::Try, drop);
            send(1);
            let run = |handled: &mut Vec<u8>| {
                let_others_run();
                owner.mailbox.is_idle().then(|| handled.push(2))
            };
            if shared.borrow(run, || waker.wake_by_ref()).is_none() {
                send(2);
            }
            cell.stop();
        });
        let handled = loop {
            task.0.wait();
            let Some(mut handled) = loan.recall() else { continue };
            let park = loop {
                handled.extend(std::iter::from_fn(|| inbox.pop()));
                match inbox.park() {
                    Park::Busy => thread::yield_now(),
                    park => break park,
                }
            };
            match park {
                Park::Drained => break handled,
                _ => loan.lend(handled),
            }
        };
        assert_eq!(handled, [1, 2]);
        caller.join().unwrap();
    });
}

/// As `Runner::end` and `Lender::after_recall`.
#[test]
fn a_task_that_is_dropped_during_a_borrow_ends_once_the_state_is_gone() {
    model(|| {
        let (cell, _inbox) = new_cell();
        let (loan, dropped) = (Arc::new(Loan::new(Some(()))), Arc::new(AtomicUsize::new(0)));
        let end = |cell: &ActorCell, dropped: &AtomicUsize| {
            if !cell.end_lending() {
                assert_eq!(dropped.load(SeqCst), 1);
                cell.announce_end(StopReason::RuntimeShutdown);
            }
        };
        let shared = (Arc::clone(&cell), Arc::clone(&loan), Arc::clone(&dropped));
        let caller = thread::spawn(move || {
            let (cell, loan, dropped) = shared;
            let after_recall = || {
                if cell.is_ending() && loan.recall().is_some() {
                    dropped.fetch_add(1, SeqCst);
                    end(&cell, &dropped);
                }
            };
            loan.borrow(|()| Some(()).inspect(|()| let_others_run()), after_recall);
        });
        cell.lend_state();
        cell.begin_ending();
        if loan.recall().is_some() {
            cell.end_lending();
            dropped.fetch_add(1, SeqCst);
        }
        end(&cell, &dropped);
        caller.join().unwrap();
        assert!(cell.has_ended());
    });
}
