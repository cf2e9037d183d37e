//! The shared store: turns batches into arrays, and rows into records.

mod admin;
pub(crate) mod builder;
pub(crate) mod connect;
mod groups;
mod sql;

use std::{collections::HashSet, fmt};

use actors_core::__private::host::BoxError;
use async_trait::async_trait;
use tokio_postgres::Row;

use self::{
    builder::PostgresStoreBuilder,
    connect::{Database, Value},
};
use super::{
    GrainId, PAGE_BYTES, PARTITIONS, Record, ReminderChange, ReminderRecord, Store, StoreError,
    Write,
    admin::AdminStore,
    groups::{Change, Expected, Group, GroupStore},
};

/// The most bytes of state in one statement. The server refuses a message of 1 GiB.
const LARGEST_STATEMENT: usize = 64 << 20;

/// Keeps everything in a PostgreSQL database, which many silos can share.
///
/// ```no_run
/// # async fn example() -> Result<(), actors_grains::StoreError> {
/// let url = "postgres://bank@db.example.com/bank?sslmode=verify-full";
/// let store = actors_grains::PostgresStore::connect(url).await?;
/// # Ok(()) }
/// ```
///
/// # Tables
///
/// For a role that may not create tables, run this first. Then grant it `SELECT` on `actors_layout`,
/// and `SELECT, INSERT, UPDATE, DELETE` on the other two.
///
#[doc = concat!("```sql\n", include_str!("../../postgres.sql"), "```")]
///
/// Durable messages, idempotency keys, tables and transactions also need these. Grant `SELECT` on
/// `actors_groups_layout`, and all four rights on the rest. A role without them can still connect, but
/// turns that use those features fail.
///
#[doc = concat!("```sql\n", include_str!("../../postgres-groups.sql"), "```")]
pub struct PostgresStore {
    database: Database,
    has_groups: bool,
    /// Their tables exist, and may hold data, but this role may not use them.
    has_forbidden_groups: bool,
}

impl PostgresStore {
    /// Connects with a URL or with `key=value` pairs, and creates the tables if they are missing.
    ///
    /// # Errors
    ///
    /// If the string is invalid; if the server is out of reach, is not trusted, is read-only or refuses
    /// the user; or if the tables are another program's, a later release's, or in a schema that is not
    /// the first of the search path. No error holds the password.
    ///
    /// # Panics
    ///
    /// Outside a Tokio runtime with I/O and time enabled.
    ///
    /// # Cancel safety
    ///
    /// Either all of the tables are created or none is.
    pub async fn connect(connection: &str) -> Result<Self, StoreError> {
        Self::builder(connection).connect().await
    }

    /// Like [`connect`](Self::connect), with a choice of the pool's size and the password's source.
    pub fn builder(connection: &str) -> PostgresStoreBuilder {
        PostgresStoreBuilder::new(connection)
    }

    async fn query<T>(
        &self,
        sql: &str,
        values: &[&dyn Value],
        read: fn(&Row) -> Result<T, BoxError>,
    ) -> Result<Vec<T>, StoreError> {
        self.database.query(sql, values, read).await.map_err(StoreError::new)
    }

    /// Gives the place of each grain that has a record or, with `None`, may have a fence.
    async fn claim_records(
        &self,
        grains: &[&GrainId],
        revision: i64,
    ) -> Result<Vec<(usize, Option<Record>)>, StoreError> {
        let (kinds, keys) = (column(grains, |it| it.kind()), column(grains, |it| it.key()));
        let sql = if self.has_groups { sql::CLAIM_AND_FIND_FENCES } else { sql::CLAIM };
        let placed = |row: &Row| {
            let has_record = row.try_get::<_, Option<i64>>(0)?.is_some();
            Ok((index(row)?, has_record.then(|| record(row)).transpose()?))
        };
        self.query(sql, &[&kinds, &keys, &revision], placed).await
    }

    async fn write_at_once(&self, writes: &[Write]) -> Result<Vec<bool>, StoreError> {
        let values: [&dyn Value; 6] = [
            &column(writes, |write| write.grain().kind()),
            &column(writes, |write| write.grain().key()),
            &column(writes, Write::expected),
            &column(writes, |write| write.record().map(Record::revision)),
            &column(writes, |write| write.record().map(|record| i64::from(record.version()))),
            &column(writes, |write| write.record().map(Record::data)),
        ];
        let made: HashSet<_> = self.query(sql::WRITE, &values, grain).await?.into_iter().collect();
        Ok(column(writes, |write| made.contains(write.grain())))
    }

    /// The two statements for reminders differ only in their fourth column.
    async fn send_changes(
        &self,
        sql: &str,
        changes: &[(usize, &ReminderChange)],
        fourth: fn(&ReminderChange) -> Option<i64>,
    ) -> Result<Vec<usize>, StoreError> {
        if changes.is_empty() {
            return Ok(Vec::new());
        }
        let values: [&dyn Value; 8] = [
            &column(changes, |(_, change)| change.grain().kind()),
            &column(changes, |(_, change)| change.grain().key()),
            &column(changes, |(_, change)| change.name().as_bytes()),
            &column(changes, |(_, change)| fourth(change)),
            &column(changes, |(_, change)| change.record().map(ReminderRecord::revision)),
            &column(changes, |(_, change)| change.record().map(ReminderRecord::due)),
            &column(changes, |(_, change)| change.record().map(ReminderRecord::wake)),
            &column(changes, |(_, change)| change.record().and_then(ReminderRecord::period)),
        ];
        self.query(sql, &values, index).await
    }
}

fn column<'a, T, U>(items: &'a [T], value: impl Fn(&'a T) -> U) -> Vec<U> {
    items.iter().map(value).collect()
}

fn row_limit(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

fn index(row: &Row) -> Result<usize, BoxError> {
    Ok((row.try_get::<_, i64>("n")? - 1).try_into()?)
}

fn grain(row: &Row) -> Result<GrainId, BoxError> {
    Ok(GrainId::new(row.try_get::<_, &str>(0)?, row.try_get::<_, &[u8]>(1)?))
}

fn record(row: &Row) -> Result<Record, BoxError> {
    let version = row.try_get::<_, i64>(1)?.try_into()?;
    Ok(Record::new(row.try_get(0)?, version, row.try_get::<_, &[u8]>(2)?))
}

fn reminder(row: &Row) -> Result<ReminderRecord, BoxError> {
    let name = String::from_utf8(row.try_get(2)?)?;
    let reminder = ReminderRecord::new(grain(row)?, name, row.try_get(3)?, row.try_get(4)?);
    Ok(reminder.with_wake(row.try_get(5)?).with_period(row.try_get(6)?))
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore")
            .field("server", &self.database.server())
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for PostgresStore {
    fn is_shared(&self) -> bool {
        true
    }

    async fn claim(
        &self,
        grains: &[GrainId],
        revision: i64,
    ) -> Result<Vec<Option<Record>>, StoreError> {
        let mut records = vec![None; grains.len()];
        let mut places = Vec::from_iter(0..grains.len());
        while !places.is_empty() {
            let mut fenced = Vec::new();
            let grains_left = column(&places, |place| &grains[*place]);
            for (index, record) in self.claim_records(&grains_left, revision).await? {
                match record {
                    Some(record) => records[places[index]] = Some(record),
                    None => fenced.push(places[index]),
                }
            }
            // Such a group is refused if a record has been created meanwhile, which is then claimed.
            let replace_fence = |place: &usize| {
                let change = Change::new(grains[*place].clone(), Expected::NoRecord, revision);
                Group::new(vec![Change { fence_expires: 0, ..change }], Vec::new())
            };
            let made = self.commit(&column(&fenced, replace_fence)).await?;
            places = fenced.into_iter().zip(made).filter(|it| !it.1).map(|it| it.0).collect();
        }
        Ok(records)
    }

    async fn read(&self, grain: &GrainId) -> Result<Option<Record>, StoreError> {
        Ok(self.query(sql::READ, &[&grain.kind(), &grain.key()], record).await?.pop())
    }

    async fn write(&self, writes: &[Write]) -> Result<Vec<bool>, StoreError> {
        let mut made = Vec::with_capacity(writes.len());
        while made.len() < writes.len() {
            let rest = &writes[made.len()..];
            let mut bytes = 0;
            let overflow = rest.iter().position(|write| {
                bytes += write.record().map_or(0, |record| record.data().len());
                bytes > LARGEST_STATEMENT
            });
            made.extend(self.write_at_once(&rest[..overflow.unwrap_or(rest.len()).max(1)]).await?);
        }
        Ok(made)
    }

    async fn keys(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<Vec<u8>>, StoreError> {
        let (after, limit) = (after.unwrap_or_default(), row_limit(limit));
        self.query(sql::KEYS, &[&kind, &after, &limit], |row| Ok(row.try_get(0)?)).await
    }

    async fn records(
        &self,
        kind: &str,
        after: Option<&[u8]>,
        limit: usize,
    ) -> Result<Vec<(Vec<u8>, Record)>, StoreError> {
        let (after, limit, bytes) =
            (after.unwrap_or_default(), row_limit(limit), PAGE_BYTES as i64);
        let keyed = |row: &Row| Ok((row.try_get(3)?, record(row)?));
        self.query(sql::RECORDS, &[&kind, &after, &limit, &bytes], keyed).await
    }

    async fn reminders(
        &self,
        grain: &GrainId,
        name: Option<&str>,
    ) -> Result<Vec<ReminderRecord>, StoreError> {
        let (kind, key) = (grain.kind(), grain.key());
        match name {
            Some(name) => {
                self.query(sql::REMINDER, &[&kind, &key, &name.as_bytes()], reminder).await
            }
            None => self.query(sql::REMINDERS, &[&kind, &key], reminder).await,
        }
    }

    async fn next_reminders(
        &self,
        kinds: &[&str],
        partitions: &[u16],
        limit: usize,
    ) -> Result<Vec<ReminderRecord>, StoreError> {
        let partitions: HashSet<_> = partitions.iter().collect();
        let flags: Vec<_> = (0..PARTITIONS).map(|number| partitions.contains(&number)).collect();
        self.query(sql::NEXT_REMINDERS, &[&kinds, &flags, &row_limit(limit)], reminder).await
    }

    async fn change_reminders(&self, changes: &[ReminderChange]) -> Result<Vec<bool>, StoreError> {
        let mut made =
            column(changes, |change| change.expected().is_none() && change.record().is_some());
        let (puts, others): (Vec<_>, Vec<_>) =
            changes.iter().enumerate().partition(|&(index, _)| made[index]);
        let partition = |change: &ReminderChange| Some(change.grain().partition().into());
        self.send_changes(sql::PUT_REMINDERS, &puts, partition).await?;
        for index in
            self.send_changes(sql::CHANGE_REMINDERS, &others, ReminderChange::expected).await?
        {
            made[others[index].0] = true;
        }
        Ok(made)
    }

    fn groups(&self) -> Option<&dyn GroupStore> {
        self.has_groups.then_some(self)
    }

    fn admin(&self) -> Option<&dyn AdminStore> {
        Some(self)
    }

    async fn close(&self) -> Result<(), StoreError> {
        self.database.close();
        Ok(())
    }
}
