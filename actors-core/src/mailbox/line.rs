//! The senders that wait for room, first come, first served.
//!
//! A waiter leaves its item here, and whoever finds room moves it into the queue. So order does not
//! depend on which woken sender runs first, and a sender that is never polled holds up nobody.

use std::{collections::VecDeque, task::Waker};

/// A waiter's number. Numbers rise, so the line is sorted by them.
pub(crate) type Number = u64;

pub(super) struct Waiter<T> {
    pub(super) item: T,
    pub(super) waker: Waker,
    /// False for an ask, which has nothing to do until its reply comes.
    pub(super) wake_on_admission: bool,
}

pub(super) struct Line<T> {
    /// `None` is a waiter that left. Closing each gap at once would make leaving cost O(n).
    places: VecDeque<(Number, Option<Waiter<T>>)>,
    waiting: usize,
    next: Number,
}

impl<T> Default for Line<T> {
    fn default() -> Self {
        Self { places: VecDeque::new(), waiting: 0, next: 0 }
    }
}

impl<T> Line<T> {
    pub(super) fn len(&self) -> usize {
        self.waiting
    }

    pub(super) fn join(&mut self, waiter: Waiter<T>) -> Number {
        let number = self.next;
        self.places.push_back((number, Some(waiter)));
        self.next += 1;
        self.waiting += 1;
        number
    }

    pub(super) fn get_mut(&mut self, number: Number) -> Option<&mut Waiter<T>> {
        self.place(number)?.as_mut()
    }

    pub(super) fn leave(&mut self, number: Number) -> Option<Waiter<T>> {
        let waiter = self.place(number)?.take()?;
        self.left();
        Some(waiter)
    }

    pub(super) fn pop_first(&mut self) -> Option<Waiter<T>> {
        let waiter = std::iter::from_fn(|| self.places.pop_front()).find_map(|(_, place)| place)?;
        self.left();
        Some(waiter)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Number, &Waiter<T>)> {
        self.places.iter().filter_map(|(number, place)| Some((*number, place.as_ref()?)))
    }

    fn place(&mut self, number: Number) -> Option<&mut Option<Waiter<T>>> {
        // Unless gaps were closed, the numbers are consecutive and no search is needed.
        let guess = usize::try_from(number.checked_sub(self.places.front()?.0)?).ok()?;
        let index = match self.places.get(guess) {
            Some((found, _)) if *found == number => guess,
            _ => self.places.binary_search_by_key(&number, |(number, _)| *number).ok()?,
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
