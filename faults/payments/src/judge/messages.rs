//! The promises of durable messages, judged from the senders' and the receivers' histories.

use std::collections::HashMap;

use super::{Discards, Ledgers, Verdict, entries, must};
use crate::order::{BUSY_ACCOUNTS, Payment, Route};

pub(super) fn each_is_credited_once(ledgers: &Ledgers, discards: &Discards) -> Verdict {
    let name = |payment: &Payment| (payment.order.from, payment.order.to, payment.number);
    let debits = entries(ledgers, false).map(|(_, entry)| (name(&entry.payment), entry.payment));
    let sent: HashMap<_, _> = debits.collect();
    let mut missing = sent.clone();
    for (key, entry) in entries(ledgers, true) {
        let payment = &entry.payment;
        let was_sent = sent.get(&name(payment)) == Some(payment) && key == payment.order.to;
        must!(was_sent, "account {key} got {payment:?}, which its payer has not stored");
        must!(missing.remove(&name(payment)).is_some(), "{payment:?} was credited twice");
    }
    let lost = Vec::from_iter(missing.values().filter(|it| it.order.route != Route::Tip));
    must!(lost.is_empty(), "{} payments are lost, such as {:?}", lost.len(), lost[0]);
    for key in 0..BUSY_ACCOUNTS {
        let tips = missing.values().filter(|payment| payment.order.to == key).count() as u64;
        let removed = discards.removed(|account| account == key);
        must!(removed.contains(&tips), "account {key} lacks {tips} tips, of {removed:?} discarded");
    }
    Ok(())
}

pub(super) fn pairs_keep_their_order(ledgers: &Ledgers) -> Verdict {
    let mut latest = HashMap::new();
    for (_, entry) in entries(ledgers, true) {
        let Payment { order, number, .. } = entry.payment;
        let is_relayed = match order.route {
            Route::Direct | Route::Tip => false,
            Route::Relayed => true,
            Route::Delayed(_) | Route::Escrowed(_) => continue,
        };
        let before = latest.insert((order.from, order.to, is_relayed), number).unwrap_or(0);
        must!(before <= number, "{:?} arrived after number {before}", entry.payment);
    }
    Ok(())
}

pub(super) fn none_is_early(ledgers: &Ledgers) -> Verdict {
    for (_, entry) in entries(ledgers, true) {
        if let Route::Delayed(delay) | Route::Escrowed(delay) = entry.payment.order.route {
            let early = (entry.payment.sent + delay).saturating_sub(entry.time);
            must!(early.is_zero(), "{:?} arrived {early:?} early", entry.payment);
        }
    }
    Ok(())
}
