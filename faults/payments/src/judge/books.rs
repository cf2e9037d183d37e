//! The money, and whether each state was committed together with its table.

use super::{Discards, Ledger, Ledgers, Verdict, must};
use crate::{
    account::{Entry, OPENING_BALANCE},
    order::TIP,
};

/// Each tip that a discard reported as removed counts as refunded.
pub(super) fn money_is_conserved(ledgers: &Ledgers, discards: &Discards) -> Verdict {
    let held: u64 = ledgers.values().map(|ledger| ledger.books.balance).sum();
    let opening = OPENING_BALANCE * ledgers.len() as u64;
    let removed = discards.removed(|_| true);
    let (least, most) = (held + TIP * removed.start(), held + TIP * removed.end());
    must!(least <= opening, "{} cents were created", least - opening);
    must!(most >= opening, "{} cents have vanished", opening - most);
    Ok(())
}

pub(super) fn histories_match_states(ledgers: &Ledgers) -> Verdict {
    let change = |entry: &Entry| {
        let cents = i128::from(entry.payment.order.cents);
        if entry.is_credit { cents } else { -cents }
    };
    for (key, Ledger { books, history }) in ledgers {
        let sum = i128::from(OPENING_BALANCE) + history.iter().map(change).sum::<i128>();
        let (stated, found) = ((books.entries, books.balance.into()), (history.len() as u64, sum));
        must!(stated == found, "account {key} states {stated:?}, and its history gives {found:?}");
        must!(books.misreads == 0, "account {key} misread its history {} times", books.misreads);
    }
    Ok(())
}

pub(super) fn escrows_are_deleted(escrows: &[(u64, i64)]) -> Verdict {
    let Some((key, held)) = escrows.first() else { return Ok(()) };
    Err(format!("escrow {key} still has a record, with {held} payments"))
}
