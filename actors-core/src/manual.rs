//! The manual of all the crates. This module exists only in the documentation.
//!
//! | To learn about | Read |
//! |---|---|
//! | Plain actors | [`macros`], [`calls`], [`mailbox`], [`overload`], [`stopping`], [`supervision`], [`groups`], [`feeds`], [`cycles`], [`pools`], [`blocking`], [`cookbook`], [`testing`] |
//! | Grains | [`grains`], [`state`], [`messages`], [`idempotency`], [`transactions`], [`tables`], [`reminders`], [`recipes`], [`simulation`], [`stores`], [`postgres`] |
//! | Clusters | [`cluster`], [`certificates`], [`deploying`], [`wire`] |
//! | In production | [`dashboard`], [`on_call`], [`admin`], [`observing`], [`services`], [`limits`] |
//! | Background | [`mutex`], [`coming_from`], [`architecture`], [`benchmarks`], [`faults`] |
//!
//! The [glossary](architecture#glossary) defines the words that the pages use.

macro_rules! pages {
    ($($page:ident)*) => {$(
        #[doc = actors_core_macros::__manual_page!($page)]
        pub mod $page {}
    )*};
}

pages! {
    macros calls mailbox overload stopping supervision groups feeds cycles pools blocking cookbook testing
    grains state messages idempotency transactions tables reminders recipes simulation stores postgres
    cluster certificates deploying wire
    dashboard on_call admin observing services limits
    mutex coming_from architecture benchmarks faults
}
