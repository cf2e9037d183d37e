//! An account that keeps every debit and credit in a table. It weeds out no duplicates.

use std::{collections::BTreeMap, process, time::Duration};

use actors_grains::{Table, prelude::*};
use serde::{Deserialize, Serialize};

use crate::{
    intermediaries::{Escrow, Relay},
    order::{Answer, Order, Payment, Route, now},
};

pub(crate) const OPENING_BALANCE: u64 = 1000;
/// The name of the handler whose messages may be discarded.
pub(crate) const TIP_HANDLER: &str = "tip";

#[derive(Serialize, Deserialize)]
pub(crate) struct Books {
    pub(crate) balance: u64,
    /// The length of the history.
    pub(crate) entries: u64,
    /// How often a turn found that the history had another length.
    pub(crate) misreads: u64,
    payments_to: BTreeMap<u64, u64>,
}

impl Default for Books {
    fn default() -> Self {
        Self { balance: OPENING_BALANCE, entries: 0, misreads: 0, payments_to: BTreeMap::new() }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) is_credit: bool,
    pub(crate) payment: Payment,
    pub(crate) time: Duration,
    pub(crate) process: u32,
}

#[derive(Actor, Grain)]
#[grain(name = "account", key = u64, max_active = 12)]
pub(crate) struct Account {
    #[state]
    pub(crate) books: Stored<Books>,
    pub(crate) history: Table<u64, Entry>,
}

#[handlers]
impl Account {
    pub(crate) fn pay(&mut self, order: Order, cx: &Context<Self>) -> Answer {
        let Some(balance) = self.books.balance.checked_sub(order.cents) else {
            return Answer::Refused { balance: self.books.balance };
        };
        self.books.balance = balance;
        let number = self.books.payments_to.entry(order.to).or_default();
        *number += 1;
        let payment = Payment { order, number: *number, sent: now() };
        let payee = cx.grain::<Self>(order.to);
        match order.route {
            Route::Direct => cx.send(payee.deposit(payment)),
            Route::Tip => cx.send(payee.tip(payment)),
            Route::Relayed => cx.send(cx.grain::<Relay>(order.to).forward(payment)),
            Route::Delayed(delay) => cx.send_after(delay, payee.deposit(payment)),
            Route::Escrowed(delay) => cx.send(cx.grain::<Escrow>(order.to).hold(payment, delay)),
        }
        Answer::Paid { place: self.enter(false, payment) }
    }

    /// Some deposits suspend half way, and some passivate the grain with messages still waiting.
    pub(crate) async fn deposit(&mut self, payment: Payment, cx: &Context<Self>) {
        self.books.balance += payment.order.cents;
        if payment.order.id.is_multiple_of(8)
            && let Ok(last) = self.history.range(..).rev().take(1).await
        {
            let length = last.first().map_or(0, |(place, _)| place + 1);
            self.books.misreads += u64::from(length != self.books.entries);
        }
        self.enter(true, payment);
        if payment.order.id.is_multiple_of(61) {
            cx.stop();
        }
    }

    fn tip(&mut self, payment: Payment) {
        self.books.balance += payment.order.cents;
        self.enter(true, payment);
    }

    /// A page of the history.
    pub(crate) async fn statement(&self, first: u64) -> Result<Vec<(u64, Entry)>, AskError> {
        self.history.range(first..).take(1000).await
    }
}

impl Account {
    fn enter(&mut self, is_credit: bool, payment: Payment) -> u64 {
        let place = self.books.entries;
        let entry = Entry { is_credit, payment, time: now(), process: process::id() };
        self.history.insert(place, &entry);
        self.books.entries += 1;
        place
    }
}
