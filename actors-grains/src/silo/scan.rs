//! Reading the stored state of every grain of one type.

use std::{marker::PhantomData, sync::Arc};

use actors_core::AskError;

use super::reads::{Read, Wanted};
use crate::{
    Grain,
    grain::{decode_key, name_of, restore},
    runtime::SiloShared,
    store::Record,
};

/// A grain's key and state, or why they cannot be read.
type Item<G> = Result<(<G as Grain>::Key, <G as Grain>::State), AskError>;

/// Pages through the grains that have stored state, with that state. Made by
/// [`Silo::scan`](crate::Silo::scan).
///
/// It activates nothing. Each state is as last committed, but the pages are not one snapshot. Grains come in
/// the same order as from [`Keys`](crate::Keys).
///
/// ```
/// # use actors_grains::prelude::*;
/// # #[derive(Actor, Grain)] struct Page { #[state] views: Stored<u64> }
/// # #[handlers] impl Page {}
/// # async fn list(silo: Silo) -> Result<(), AskError> {
/// let mut scan = silo.scan::<Page>();
/// while let Some(page) = scan.next_page().await? {
///     for item in page {
///         let (key, views) = item?;
///         println!("{key}: {views}");
///     }
/// }
/// # Ok(()) }
/// ```
pub struct Scan<G> {
    silo: Arc<SiloShared>,
    after: Option<Vec<u8>>,
    grain: PhantomData<fn() -> G>,
}

impl<G: Grain> Scan<G> {
    pub(super) fn new(silo: Arc<SiloShared>) -> Self {
        Self { silo, after: None, grain: PhantomData }
    }

    /// The next 1 to 1000 grains, or `None` at the end. One whose key or record cannot be decoded is an `Err`
    /// in its place, which names it.
    ///
    /// # Errors
    ///
    /// As for [`Silo::peek`](crate::Silo::peek), except for `Codec`. The next call tries the same page again.
    ///
    /// # Cancel safety
    ///
    /// No grain is skipped if the future is dropped.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Item<G>>>, AskError> {
        let read = Read::new(Wanted::Records, G::__GRAIN.name, self.after.as_deref());
        let page = read
            .run(&self.silo)
            .await
            .map_err(|error| error.into_error(G::__NAME, None, "scan"))?;
        let Some((last, _)) = page.last() else { return Ok(None) };
        self.after = Some(last.clone());
        Ok(Some(page.iter().map(|(key, record)| decode::<G>(key, record)).collect()))
    }
}

fn decode<G: Grain>(key: &[u8], record: &Record) -> Item<G> {
    decode_key::<G>(key).and_then(|key| Ok((key, restore::<G>(record)?))).map_err(|error| {
        let name = name_of::<G>(key).unwrap_or_else(|| format!("{key:02x?}"));
        error.into_error(G::__NAME, Some(&name), "scan")
    })
}

actors_core::__private::host::opaque_debug!(Scan<G>);
