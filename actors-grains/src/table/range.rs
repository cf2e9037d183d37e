//! A selection of a table's rows.

use std::{marker::PhantomData, pin::Pin};

use actors_core::AskError;
use serde::de::DeserializeOwned;

use super::read::Read;

/// Some rows of a table, not yet read. Made by [`Table::range`](crate::Table::range).
///
/// Await it for their keys and values.
///
/// # Errors
///
/// As for [`Table::get`](crate::Table::get). It also fails with `Codec` if the rows have more than 64 MiB
/// together, or if their keys' `Ord` is not the order in which they are stored.
///
/// # Cancel safety
///
/// It changes nothing.
#[must_use = "a range reads nothing until it is awaited"]
pub struct TableRange<K, V>(Read<V>, PhantomData<fn() -> K>);

impl<K, V> TableRange<K, V> {
    pub(super) fn new(read: Read<V>) -> Self {
        Self(read, PhantomData)
    }

    /// Reverses the order, as for an iterator. So `rev().take(n)` gives the rows with the highest keys.
    pub fn rev(mut self) -> Self {
        self.0.reverse();
        self
    }

    /// Reads only the first `count` rows.
    pub fn take(mut self, count: usize) -> Self {
        self.0.take(count);
        self
    }
}

impl<K, V> IntoFuture for TableRange<K, V>
where
    K: DeserializeOwned + Ord + Send + 'static,
    V: DeserializeOwned + Send + 'static,
{
    type Output = Result<Vec<(K, V)>, AskError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.0.all())
    }
}

actors_core::__private::host::opaque_debug!(TableRange<K, V>);
