//! Writes to grains while their process, their disk or their server fails.

pub(crate) mod full_disk;
mod history;
pub(crate) mod kills;
mod list;
mod load;
pub(crate) mod restarts;
