//! Loom models of the mailbox. Under loom a segment holds one or two items, so a few sends cover
//! linking, rewinding and detaching. A lost wake-up shows as loom's deadlock.

use std::{
    future::poll_fn,
    sync::Arc,
    task::{Poll, Waker},
};

use loom::{future::block_on, thread};

use super::{
    Mailbox, SendMode, Sent,
    control::{MailboxControl, WaitStatus},
    inbox::{Inbox, MailboxOwner},
    queue::Park,
    wait_list::WaiterId,
};
use crate::{
    Overflow,
    sys::models::{NotifyWaker, model},
};

impl MailboxOwner for Mailbox<u8> {
    type Item = u8;

    fn own_mailbox(&self) -> &Self {
        self
    }
}

/// A reader whose waker is set before any other thread starts, as an actor's is before it parks.
struct Reader {
    inbox: Inbox<Mailbox<u8>>,
    notify: Arc<NotifyWaker>,
    /// As the turn loop would. Trying both ways each time multiplies the schedules.
    pop: fn(&mut Inbox<Mailbox<u8>>) -> Option<u8>,
}

fn mailbox(capacity: Option<usize>, overflow: Overflow) -> (Arc<Mailbox<u8>>, Reader) {
    let inbox = Inbox::new(Mailbox::new(capacity, overflow));
    let mailbox = Arc::clone(inbox.owner());
    let notify = Arc::<NotifyWaker>::default();
    inbox.set_waker(&Waker::from(Arc::clone(&notify)));
    let pop = if overflow == Overflow::DropOldest { Inbox::pop } else { Inbox::try_pop };
    (mailbox, Reader { inbox, notify, pop })
}

impl Reader {
    fn next(&mut self) -> Option<u8> {
        loop {
            if let Some(item) = (self.pop)(&mut self.inbox) {
                return Some(item);
            }
            match self.inbox.park() {
                Park::Asleep => self.notify.0.wait(),
                Park::Busy => thread::yield_now(),
                Park::Drained => return None,
            }
        }
    }

    fn take(&mut self, count: usize) -> Vec<u8> {
        (0..count).map(|_| self.next().expect("the mailbox is open")).collect()
    }

    fn rest(&mut self) -> Vec<u8> {
        std::iter::from_fn(|| self.next()).collect()
    }
}

fn try_send(mailbox: &Arc<Mailbox<u8>>, item: u8) -> bool {
    if let Some(claim) = mailbox.try_claim() {
        claim.fill(item);
        return true;
    }
    matches!(mailbox.send(item, SendMode::Try, |_| panic!("nothing is dropped")), Sent::Accepted)
}

fn wait_for_room(mailbox: &Arc<Mailbox<u8>>, item: u8) -> WaiterId {
    match mailbox.send(item, SendMode::Tell(Waker::noop()), |_| ()) {
        Sent::WaitingForRoom(waiter_id) => waiter_id,
        _ => panic!("the mailbox is full"),
    }
}

/// Waits for room. False if the mailbox closed first.
fn send(mailbox: &Arc<Mailbox<u8>>, item: u8) -> bool {
    let mut place = None;
    block_on(poll_fn(|task| {
        let waiter_id = match place {
            Some(waiter_id) => waiter_id,
            None => match mailbox.send(item, SendMode::Tell(task.waker()), |_| ()) {
                Sent::WaitingForRoom(waiter_id) => *place.insert(waiter_id),
                sent => return Poll::Ready(matches!(sent, Sent::Accepted)),
            },
        };
        match mailbox.wait_status(waiter_id, Some(task.waker())) {
            WaitStatus::Waiting => Poll::Pending,
            wait_status => Poll::Ready(wait_status == WaitStatus::Admitted),
        }
    }))
}

fn spawn<T: 'static>(
    mailbox: &Arc<Mailbox<u8>>,
    code: impl FnOnce(&Arc<Mailbox<u8>>) -> T + 'static,
) -> thread::JoinHandle<T> {
    let mailbox = Arc::clone(mailbox);
    thread::spawn(move || code(&mailbox))
}

#[test]
fn a_send_that_races_a_close_is_read_or_refused() {
    model(|| {
        let (mailbox, mut reader) = mailbox(None, Overflow::Wait);
        let sender =
            spawn(&mailbox, |mailbox| [1, 2].map(|item| try_send(mailbox, item).then_some(item)));
        let closer = spawn(&mailbox, |mailbox| mailbox.close());
        let read = reader.rest();
        assert_eq!(read, sender.join().unwrap().into_iter().flatten().collect::<Vec<_>>());
        closer.join().unwrap();
    });
}

#[test]
fn a_parked_reader_is_woken_through_rewinds_and_detaches() {
    model(|| {
        let (mailbox, mut reader) = mailbox(None, Overflow::Wait);
        let sender = spawn(&mailbox, |mailbox| (1..=4).all(|item| try_send(mailbox, item)));
        assert_eq!(reader.take(4), [1, 2, 3, 4]);
        assert!(sender.join().unwrap());
    });
}

#[test]
fn racing_senders_each_keep_their_order() {
    model(|| {
        let (mailbox, mut reader) = mailbox(None, Overflow::Wait);
        let other = spawn(&mailbox, |mailbox| try_send(mailbox, 1) && try_send(mailbox, 2));
        assert!(try_send(&mailbox, 11) && try_send(&mailbox, 12));
        let (low, high): (Vec<_>, Vec<_>) = reader.take(4).into_iter().partition(|item| *item < 10);
        assert_eq!((low, high), (vec![1, 2], vec![11, 12]));
        assert!(other.join().unwrap());
    });
}

#[test]
fn racing_senders_never_pass_the_bound() {
    model(|| {
        let (mailbox, _reader) = mailbox(Some(2), Overflow::Reject);
        let other = spawn(&mailbox, |mailbox| [try_send(mailbox, 1), try_send(mailbox, 2)]);
        let accepted = [[try_send(&mailbox, 3), try_send(&mailbox, 4)], other.join().unwrap()];
        assert_eq!(accepted.as_flattened().iter().filter(|sent| **sent).count(), 2);
    });
}

#[test]
fn a_waiting_sender_gets_room() {
    model(|| {
        let (mailbox, mut reader) = mailbox(Some(1), Overflow::Wait);
        let sender = spawn(&mailbox, |mailbox| (1..=3).all(|item| send(mailbox, item)));
        assert_eq!(reader.take(3), [1, 2, 3]);
        assert!(sender.join().unwrap());
    });
}

#[test]
fn an_admitted_sender_is_woken_though_the_one_before_it_sends_no_more() {
    model(|| {
        let (mailbox, mut reader) = mailbox(Some(3), Overflow::Wait);
        assert!((1..=3).all(|item| try_send(&mailbox, item)));
        let _silent = [4, 5].map(|item| wait_for_room(&mailbox, item));
        let sender = spawn(&mailbox, |mailbox| {
            assert!(send(mailbox, 6));
            mailbox.close();
        });
        assert_eq!(reader.rest(), [1, 2, 3, 4, 5, 6]);
        sender.join().unwrap();
    });
}

#[test]
fn room_is_given_before_a_turn_suspends() {
    model(|| {
        let (mailbox, mut reader) = mailbox(Some(4), Overflow::Wait);
        assert!((1..=4).all(|item| try_send(&mailbox, item)));
        let sender = spawn(&mailbox, |mailbox| send(mailbox, 5));
        assert_eq!(reader.take(1), [1]);
        mailbox.admit();
        assert!(sender.join().unwrap());
    });
}

#[test]
fn a_close_ends_every_wait_for_room() {
    model(|| {
        let (mailbox, mut reader) = mailbox(Some(1), Overflow::Wait);
        assert!(try_send(&mailbox, 1));
        let sender = spawn(&mailbox, |mailbox| send(mailbox, 2));
        assert_eq!(reader.take(1), [1]);
        mailbox.close();
        let rest = reader.rest();
        assert_eq!(rest, Vec::from_iter(sender.join().unwrap().then_some(2)));
    });
}

#[test]
fn a_cancelled_wait_never_runs_and_holds_up_nobody() {
    model(|| {
        let (mailbox, mut reader) = mailbox(Some(1), Overflow::Wait);
        assert!(try_send(&mailbox, 1));
        let cancelled = wait_for_room(&mailbox, 2);
        let sender = spawn(&mailbox, move |mailbox| {
            let left = mailbox.cancel_wait(cancelled).is_some();
            assert!(send(mailbox, 3));
            mailbox.close();
            left
        });
        let read = reader.rest();
        assert_eq!(read, if sender.join().unwrap() { vec![1, 3] } else { vec![1, 2, 3] });
    });
}

#[test]
fn each_item_is_read_or_evicted_once() {
    model(|| {
        let (mailbox, mut reader) = mailbox(Some(1), Overflow::DropOldest);
        let sender = spawn(&mailbox, |mailbox| {
            let mut evicted = Vec::new();
            for item in 1..=3 {
                let sent = mailbox.send(item, SendMode::Try, |oldest| evicted.push(oldest));
                assert!(matches!(sent, Sent::Accepted));
            }
            mailbox.close();
            evicted
        });
        let mut seen = reader.rest();
        assert!(seen.is_sorted() && seen.last() == Some(&3));
        seen.extend(sender.join().unwrap());
        seen.sort_unstable();
        assert_eq!(seen, [1, 2, 3]);
    });
}
