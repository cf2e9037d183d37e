//! Listing the stored keys of one grain type.

use std::{marker::PhantomData, sync::Arc};

use actors_core::{__private::host::CallError, AskError};

use super::reads::{Read, Wanted};
use crate::{Grain, grain::decode_key, runtime::SiloShared};

/// Pages through the keys of the grains that have stored state. Made by
/// [`Silo::keys`](crate::Silo::keys).
///
/// A key whose state exists during the whole listing appears exactly once. Keys come in the order of
/// their encoded bytes.
///
/// ```
/// # use actors_grains::prelude::*;
/// # #[derive(Actor, Grain)] struct Page { #[state] views: Stored<u64> }
/// # #[handlers] impl Page {}
/// # async fn list(silo: Silo) -> Result<(), AskError> {
/// let mut keys = silo.keys::<Page>();
/// while let Some(page) = keys.next_page().await? {
///     for key in page {
///         println!("{key}");
///     }
/// }
/// # Ok(()) }
/// ```
pub struct Keys<G> {
    silo: Arc<SiloShared>,
    after: Option<Vec<u8>>,
    grain: PhantomData<fn() -> G>,
}

impl<G: Grain> Keys<G> {
    pub(super) fn new(silo: Arc<SiloShared>) -> Self {
        Self { silo, after: None, grain: PhantomData }
    }

    /// The next 1 to 1000 keys, or `None` at the end.
    ///
    /// # Errors
    ///
    /// As for [`Silo::peek`](crate::Silo::peek). The next call tries the same page again.
    ///
    /// # Cancel safety
    ///
    /// No key is skipped if the future is dropped.
    pub async fn next_page(&mut self) -> Result<Option<Vec<G::Key>>, AskError> {
        self.read().await.map_err(|error| error.into_error(G::__NAME, None, "keys"))
    }

    async fn read(&mut self) -> Result<Option<Vec<G::Key>>, CallError> {
        let read = Read::new(Wanted::Keys, G::__GRAIN.name, self.after.as_deref());
        let mut page = read.run(&self.silo).await?;
        let keys = page.iter().map(|(key, _)| decode_key::<G>(key)).collect::<Result<_, _>>()?;
        Ok(page.pop().map(|(last, _)| {
            self.after = Some(last);
            keys
        }))
    }
}

actors_core::__private::host::opaque_debug!(Keys<G>);
