//! A grain's ordered maps, which stay in the store.
//!
//! A write goes to the commit pipeline's dirty stage, and is committed with the state. A read takes the
//! changes that are not committed, and lays them over what the store has (`table/read.rs`).

mod range;
mod read;

use std::{
    fmt,
    marker::PhantomData,
    ops::{Bound, RangeBounds},
    pin::Pin,
    sync::Arc,
};

use actors_core::{
    __private::host::{BoxError, Mutex},
    AskError,
};
use serde::{Serialize, de::DeserializeOwned};

pub use self::range::TableRange;
use self::read::Read;
use crate::{
    IntoKey, OldRecord, codec,
    error::{codec_error, unsupported},
    grain::Migrate,
    persistence::CommitPipeline,
    store::groups::{Row, TableChange, is_valid_name},
};

/// An ordered map that belongs to one grain, and that is never loaded as a whole.
///
/// Use it for what grows without bound, such as a history. Make it in the grain's factory, with
/// [`cx.table(name)`](crate::GrainContext::table). Writes do not wait, and are committed with the grain's
/// state. Reads wait for the store, and see the grain's own writes.
///
/// ```
/// use actors_grains::{Table, prelude::*};
///
/// #[derive(Actor, Grain)]
/// struct Chat {
///     #[state]
///     next: Stored<u64>,
///     lines: Table<u64, String>,
/// }
///
/// #[handlers]
/// impl Chat {
///     fn post(&mut self, line: String) {
///         self.lines.insert(*self.next, &line);
///         *self.next += 1;
///     }
///
///     async fn latest(&self) -> Result<Vec<(u64, String)>, AskError> {
///         self.lines.range(..).rev().take(50).await
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let silo = Silo::builder()
///     .store(MemoryStore::new())
///     .grain::<Chat>(|next, cx| Chat { next, lines: cx.table("lines") })
///     .start()
///     .await?;
/// let chat = silo.grain::<Chat>("lobby");
/// chat.post("hello".into()).await?;
/// assert_eq!(chat.latest().await??, [(0, "hello".into())]);
/// # Ok(()) }
/// ```
///
/// Rows are kept in the order that `#[derive(Ord)]` gives their keys. So a key may be an integer, a string,
/// or a tuple, struct, enum, `Option` or `Vec` of those. Its type cannot change once there are rows.
///
/// A key has at most 1024 bytes when encoded, and a value 1 MiB. A write that breaks a limit, or that cannot
/// be encoded, undoes its turn, which fails with `Codec`.
pub struct Table<K, V> {
    source: Source,
    version: u32,
    migrate: Option<Migrate<V>>,
    key: PhantomData<fn(K) -> K>,
}

#[derive(Clone)]
struct Source {
    name: Arc<str>,
    rows: Rows,
}

#[derive(Clone)]
enum Rows {
    /// Those of one incarnation, by its epoch. A table that outlives it can write nothing.
    Stored(Arc<CommitPipeline>, u64),
    Detached(Arc<Mutex<TableChange>>),
}

impl<K, V> Table<K, V> {
    /// An empty table that belongs to no grain and stays in memory, for unit tests.
    ///
    /// A write to it panics where it would undo a turn.
    pub fn detached() -> Self {
        let rows = TableChange { is_cleared: true, ..TableChange::default() };
        Self::new("detached", Rows::Detached(Arc::new(Mutex::new(rows))))
    }

    /// `is_starting` if the grain has had no turn yet.
    pub(crate) fn linked(name: &str, pipeline: &Arc<CommitPipeline>, is_starting: bool) -> Self {
        if !is_valid_name(name) {
            let cause = "a table's name has 1 to 128 bytes, and no control characters";
            pipeline.refuse_turn(unsupported(cause));
        }
        pipeline.declare_table(is_starting);
        Self::new(name, Rows::Stored(Arc::clone(pipeline), pipeline.epoch()))
    }

    fn new(name: &str, rows: Rows) -> Self {
        let source = Source { name: name.into(), rows };
        Self { source, version: 1, migrate: None, key: PhantomData }
    }

    /// Sets the schema version of the values, which is 1 by default and is stored with each row.
    ///
    /// Raise it when their type changes. `migrate` is then called whenever a row of an earlier version is
    /// read. A row of a later version cannot be read.
    #[must_use]
    pub fn with_version(
        self,
        version: u32,
        migrate: fn(OldRecord<'_>) -> Result<V, Box<dyn std::error::Error + Send + Sync>>,
    ) -> Self {
        Self { version, migrate: Some(migrate), ..self }
    }

    /// Removes every row. It costs the same at any size, since the store deletes them in the background.
    pub fn clear(&mut self) {
        match &self.source.rows {
            Rows::Stored(pipeline, epoch) if pipeline.epoch() == *epoch => {
                pipeline.clear_table(&self.source.name);
            }
            Rows::Stored(..) => {}
            Rows::Detached(table) => table.lock().rows.clear(),
        }
    }

    #[track_caller]
    fn write(&self, change: Result<(Vec<u8>, Option<Row>), BoxError>) {
        let name = &self.source.name;
        let change = change.map_err(|cause| format!("table {name:?}: {cause}"));
        match (&self.source.rows, change) {
            (Rows::Stored(pipeline, epoch), _) if pipeline.epoch() != *epoch => {}
            (Rows::Stored(pipeline, _), Ok((sort_key, row))) => {
                pipeline.write_row(name, sort_key, row)
            }
            (Rows::Stored(pipeline, _), Err(cause)) => pipeline.refuse_turn(codec_error(cause)),
            (Rows::Detached(table), Ok((sort_key, row))) => {
                _ = table.lock().rows.insert(sort_key, row)
            }
            (Rows::Detached(_), Err(cause)) => panic!("{cause}"),
        }
    }

    fn read(&self, start: Bound<&impl Serialize>, end: Bound<&impl Serialize>) -> Read<V> {
        Read::new(self.source.clone(), start, end, self.version, self.migrate)
    }
}

impl<K, V> Table<K, V>
where
    K: Serialize + DeserializeOwned + Ord + Send + 'static,
    V: Serialize + DeserializeOwned + Send + 'static,
{
    /// Sets the value of a key.
    #[track_caller]
    pub fn insert(&mut self, key: impl IntoKey<K>, value: &V) {
        let encode = || {
            let sort_key = codec::encode_sort_key(&key)?;
            let (key, data) =
                (codec::encode(&key)?, codec::limit_item(codec::encode_state(value)?)?);
            codec::verify::<K>(&key).and_then(|()| codec::verify::<V>(&data))?;
            Ok((sort_key, Some(Row::new(key, self.version, data))))
        };
        self.write(encode());
    }

    /// Removes a key's row, if it has one.
    #[track_caller]
    pub fn remove(&mut self, key: impl IntoKey<K>) {
        self.write(codec::encode_sort_key(&key).map(|sort_key| (sort_key, None)));
    }

    /// Reads the value of a key.
    ///
    /// # Errors
    ///
    /// - `Storage`: the store failed.
    /// - `Codec`: the key cannot be encoded, or the row cannot be decoded.
    /// - `Unsupported`: the store has no [groups](crate::Store::groups).
    ///
    /// In a turn for a durable message or an idempotency key, any of these also undoes the turn. So the
    /// message stays in the inbox, and no receipt is kept.
    ///
    /// # Cancel safety
    ///
    /// It changes nothing.
    pub fn get(
        &self,
        key: impl IntoKey<K>,
    ) -> Pin<Box<dyn Future<Output = Result<Option<V>, AskError>> + Send>> {
        Box::pin(self.read(Bound::Included(&key), Bound::Included(&key)).one())
    }

    /// Selects the rows whose keys are in `range`. Await that for all of them, in the order of their keys.
    ///
    /// To page through a table, [`take`](TableRange::take) some rows and start the next range after the last.
    /// Do so also to empty it: a read costs more for each row in its range whose removal is not yet committed.
    pub fn range(&self, range: impl RangeBounds<K>) -> TableRange<K, V> {
        TableRange::new(self.read(range.start_bound(), range.end_bound()))
    }
}

impl<K, V> fmt::Debug for Table<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Table").field(&self.source.name).finish()
    }
}
