//! Membership in PostgreSQL.
//!
//! A cluster is one row, and each method one statement. So a read is one snapshot; a write that waits
//! for the row tests its conditions again on the winner's version, even at READ COMMITTED; and a silo
//! that freezes between two round trips holds no lock that would stop the others' heartbeats.

pub(crate) mod builder;

use std::{collections::BTreeMap, sync::Arc};

use actors_grains::__private::{BoxError, PostgresDatabase, PostgresValue};
use async_trait::async_trait;

use self::builder::PostgresMembershipBuilder;
use super::{Change, Membership, MembershipError, Snapshot, on_control_thread::on_control_thread};

const READ: &str = "
SELECT tag, view, coalesce(b.members, '{}'), coalesce(b.counts, '{}') FROM {schema}.actors_clusters,
    LATERAL (SELECT array_agg(key) AS members, array_agg(value) AS counts FROM jsonb_each_text(beats)) b
WHERE name = $1";

const BEAT: &str = "
UPDATE {schema}.actors_clusters SET beats = beats || jsonb_build_object($3::text, $4::text)
WHERE name = $1 AND tag = $2 RETURNING true";

const CREATE: &str = "
INSERT INTO {schema}.actors_clusters VALUES ($1, $2, $3, '{}')
ON CONFLICT (name) DO NOTHING RETURNING true";

const REPLACE: &str = "
UPDATE {schema}.actors_clusters SET tag = $2, view = $3, beats = beats - $5::text[]
WHERE name = $1 AND tag = $4 AND beats @> jsonb_object($5::text[], $6::text[]) AND NOT beats ?| $7::text[]
RETURNING true";

/// Keeps membership in a PostgreSQL database, which may be the one that holds the grains' state.
///
/// It opens connections of its own. Every silo must reach the same primary server.
///
/// A standby that may be promoted must be synchronous. Otherwise a failover could lose a write, and let
/// two silos serve one grain.
///
/// ```no_run
/// # async fn example() -> Result<(), actors_cluster::MembershipError> {
/// let url = "postgres://bank@db.example.com/bank?sslmode=verify-full";
/// let membership = actors_cluster::PostgresMembership::connect(url).await?;
/// # Ok(()) }
/// ```
///
/// # Tables
///
/// For a role that may not create tables, run this first. Then grant it `SELECT` on
/// `actors_cluster_layout`, and `SELECT, INSERT, UPDATE` on `actors_clusters`.
///
#[doc = concat!("```sql\n", include_str!("../../postgres.sql"), "```")]
#[derive(Clone, Debug)]
pub struct PostgresMembership {
    database: Arc<PostgresDatabase>,
}

impl PostgresMembership {
    /// Connects with a URL or with `key=value` pairs, and creates the tables if they are missing.
    ///
    /// # Errors
    ///
    /// - The connection string is invalid.
    /// - The server cannot be reached, is not trusted, or refuses the user.
    /// - The tables belong to another program or a later release.
    /// - The tables are in a schema that is not the first of the search path.
    ///
    /// No error holds the password.
    ///
    /// # Cancel safety
    ///
    /// Either all of the tables are created or none is.
    pub async fn connect(connection: &str) -> Result<Self, MembershipError> {
        Self::builder(connection).connect().await
    }

    /// Like [`connect`](Self::connect), with a choice of the pool's size and the password's source.
    pub fn builder(connection: &str) -> PostgresMembershipBuilder {
        PostgresMembershipBuilder::new(connection)
    }
}

#[async_trait]
impl Membership for PostgresMembership {
    async fn read(&self, cluster: &str) -> Result<Snapshot, MembershipError> {
        let (database, name) = (self.database.clone(), cluster.as_bytes().to_vec());
        on_control_thread(async move {
            let mut snapshots = database
                .query(READ, &[&name], |row| {
                    let beats = parse_beats(row.try_get(2)?, row.try_get(3)?)?;
                    Ok(Snapshot::new(Some((row.try_get(0)?, row.try_get(1)?)), beats))
                })
                .await?;
            Ok(snapshots.pop().unwrap_or_default())
        })
        .await
    }

    async fn beat(
        &self,
        cluster: &str,
        tag: i64,
        member: u64,
        beat: i64,
    ) -> Result<bool, MembershipError> {
        let (database, name) = (self.database.clone(), cluster.as_bytes().to_vec());
        let (member, beat) = (member.to_string(), beat.to_string());
        on_control_thread(async move {
            Ok(database.query(BEAT, &[&name, &tag, &member, &beat], |_| Ok(())).await?.len() == 1)
        })
        .await
    }

    async fn change(&self, cluster: &str, change: &Change) -> Result<bool, MembershipError> {
        let (database, name) = (self.database.clone(), cluster.as_bytes().to_vec());
        let (expected, tag, view) = (change.expected(), change.tag(), change.view().to_vec());
        let (mut present, mut beats, mut absent) = (Vec::new(), Vec::new(), Vec::new());
        for (member, beat) in change.removed() {
            if let Some(beat) = beat {
                present.push(member.to_string());
                beats.push(beat.to_string());
            } else {
                absent.push(member.to_string());
            }
        }
        on_control_thread(async move {
            let rows = if let Some(expected) = expected {
                let values: [&dyn PostgresValue; 7] =
                    [&name, &tag, &view, &expected, &present, &beats, &absent];
                database.query(REPLACE, &values, |_| Ok(())).await?
            } else if present.is_empty() {
                database.query(CREATE, &[&name, &tag, &view], |_| Ok(())).await?
            } else {
                // A cluster without a view has no heartbeats.
                Vec::new()
            };
            Ok(rows.len() == 1)
        })
        .await
    }
}

fn parse_beats(members: Vec<&str>, beats: Vec<&str>) -> Result<BTreeMap<u64, i64>, BoxError> {
    let parse = |(member, beat): (&str, &str)| Some((member.parse().ok()?, beat.parse().ok()?));
    let parsed: Option<_> = members.into_iter().zip(beats).map(parse).collect();
    Ok(parsed.ok_or("the table actors_clusters holds a heartbeat that is not a number")?)
}
