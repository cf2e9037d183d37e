//! Makes doctests of the code in the README and the manual.

#[doc = include_str!("../../README.md")]
mod readme {}

#[cfg(feature = "dashboard")]
#[doc = include_str!("../../docs/admin.md")]
mod admin {}

#[doc = include_str!("../../docs/blocking.md")]
mod blocking {}

#[doc = include_str!("../../docs/calls.md")]
mod calls {}

#[doc = include_str!("../../docs/certificates.md")]
mod certificates {}

#[doc = include_str!("../../docs/cluster.md")]
mod cluster {}

#[doc = include_str!("../../docs/cookbook.md")]
mod cookbook {}

#[doc = include_str!("../../docs/cycles.md")]
mod cycles {}

#[cfg(feature = "dashboard")]
#[doc = include_str!("../../docs/dashboard.md")]
mod dashboard {}

#[cfg(feature = "visits")]
#[doc = include_str!("../../docs/deploying.md")]
mod deploying {}

#[doc = include_str!("../../docs/feeds.md")]
mod feeds {}

#[doc = include_str!("../../docs/grains.md")]
mod grains {}

#[doc = include_str!("../../docs/groups.md")]
mod groups {}

#[doc = include_str!("../../docs/idempotency.md")]
mod idempotency {}

#[doc = include_str!("../../docs/macros.md")]
mod macros {}

#[doc = include_str!("../../docs/mailbox.md")]
mod mailbox {}

#[doc = include_str!("../../docs/messages.md")]
mod messages {}

#[doc = include_str!("../../docs/mutex.md")]
mod mutex {}

#[doc = include_str!("../../docs/overload.md")]
mod overload {}

#[doc = include_str!("../../docs/pools.md")]
mod pools {}

#[doc = include_str!("../../docs/postgres.md")]
mod postgres {}

#[doc = include_str!("../../docs/recipes.md")]
mod recipes {}

#[doc = include_str!("../../docs/reminders.md")]
mod reminders {}

#[cfg(feature = "shop")]
#[doc = include_str!("../../docs/services.md")]
mod services {}

#[doc = include_str!("../../docs/simulation.md")]
mod simulation {}

#[doc = include_str!("../../docs/state.md")]
mod state {}

#[doc = include_str!("../../docs/stopping.md")]
mod stopping {}

#[doc = include_str!("../../docs/stores.md")]
mod stores {}

#[doc = include_str!("../../docs/supervision.md")]
mod supervision {}

#[doc = include_str!("../../docs/tables.md")]
mod tables {}

#[doc = include_str!("../../docs/testing.md")]
mod testing {}

#[doc = include_str!("../../docs/transactions.md")]
mod transactions {}

#[doc = include_str!("../../docs/wire.md")]
mod wire {}
