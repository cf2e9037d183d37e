//! The senders that wait for room, first come, first served.
//!
//! A waiter leaves its item here, and whoever finds room moves it into the queue. So order does not
//! depend on which woken sender runs first, and a sender that is never polled holds up nobody.

use std::{collections::VecDeque, task::Waker};

use super::admitted::Admitted;

/// A waiter's number. Numbers rise, so the list is sorted by them.
pub(crate) type WaiterId = u64;

pub(super) struct Waiter<T> {
    pub(super) item: T,
    pub(super) waker: Waker,
    /// False for an ask, which has nothing to do until its reply comes.
    pub(super) wake_on_admission: bool,
}

pub(super) struct WaitList<T> {
    /// `None` is a waiter that left. Closing each gap at once would make leaving cost O(n).
    places: VecDeque<(WaiterId, Option<Waiter<T>>)>,
    waiting: usize,
    next: WaiterId,
    pub(super) admitted: Admitted,
}

impl<T> Default for WaitList<T> {
    fn default() -> Self {
        Self { places: VecDeque::new(), waiting: 0, next: 0, admitted: Admitted::default() }
    }
}

impl<T> WaitList<T> {
    pub(super) fn len(&self) -> usize {
        self.waiting
    }

    pub(super) fn join(&mut self, waiter: Waiter<T>) -> WaiterId {
        let waiter_id = self.next;
        self.places.push_back((waiter_id, Some(waiter)));
        self.next += 1;
        self.waiting += 1;
        waiter_id
    }

    pub(super) fn get_mut(&mut self, waiter_id: WaiterId) -> Option<&mut Waiter<T>> {
        self.place(waiter_id)?.as_mut()
    }

    pub(super) fn leave(&mut self, waiter_id: WaiterId) -> Option<Waiter<T>> {
        let waiter = self.place(waiter_id)?.take()?;
        self.left();
        Some(waiter)
    }

    pub(super) fn pop_first(&mut self) -> Option<Waiter<T>> {
        let waiter = std::iter::from_fn(|| self.places.pop_front()).find_map(|(_, place)| place)?;
        self.left();
        Some(waiter)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (WaiterId, &Waiter<T>)> {
        self.places.iter().filter_map(|(waiter_id, place)| Some((*waiter_id, place.as_ref()?)))
    }

    fn place(&mut self, waiter_id: WaiterId) -> Option<&mut Option<Waiter<T>>> {
        // Unless gaps were closed, the numbers are consecutive and no search is needed.
        let guess = usize::try_from(waiter_id.checked_sub(self.places.front()?.0)?).ok()?;
        let index = match self.places.get(guess) {
            Some((found, _)) if *found == waiter_id => guess,
            _ => self.places.binary_search_by_key(&waiter_id, |(waiter_id, _)| *waiter_id).ok()?,
        };
        Some(&mut self.places[index].1)
    }

    fn left(&mut self) {
        self.waiting -= 1;
        if self.waiting == 0 {
            self.places = VecDeque::new();
        } else if self.places.len() > 2 * self.waiting {
            self.places.retain(|(_, place)| place.is_some());
        }
    }
}
