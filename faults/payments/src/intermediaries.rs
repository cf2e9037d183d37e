//! Grains that pass payments on, and that often or always have no record to fence them.

use std::time::Duration;

use actors_grains::prelude::*;

use crate::{account::Account, order::Payment};

/// Has no state. One relay takes all payments to an account, so they keep their order.
#[derive(Actor, Grain)]
#[grain(name = "relay", key = u64, max_active = 4)]
pub(crate) struct Relay;

#[handlers]
impl Relay {
    pub(crate) fn forward(&self, payment: Payment, cx: &Context<Self>) {
        cx.send(cx.grain::<Account>(payment.order.to).deposit(payment));
    }
}

/// Counts the payments that it holds, and deletes its record whenever there are none.
#[derive(Actor, Grain)]
#[grain(name = "escrow", key = u64, max_active = 4)]
pub(crate) struct Escrow(#[state] pub(crate) Stored<i64>);

#[handlers]
impl Escrow {
    pub(crate) fn hold(&mut self, payment: Payment, delay: Duration, cx: &Context<Self>) {
        *self.0 += 1;
        cx.send_after(delay, cx.handle().release(payment));
    }

    fn release(&mut self, payment: Payment, cx: &Context<Self>) {
        *self.0 -= 1;
        if *self.0 == 0 {
            Stored::delete(&mut self.0);
        }
        cx.send(cx.grain::<Account>(payment.order.to).deposit(payment));
    }
}
