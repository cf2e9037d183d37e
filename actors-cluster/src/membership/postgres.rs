//! Membership in PostgreSQL.
//!
//! A cluster is one row, and each method one statement. So a read is one snapshot; a write that waits
//! for the row tests its conditions again on the winner's version, even at READ COMMITTED; and a silo
//! that freezes between two round trips holds no lock that would stop the others' heartbeats.

mod layout;

use std::sync::Arc;

use actors_grains::__private::{BoxError, PostgresPool};
use async_trait::async_trait;

use super::{Change, Membership, MembershipError, Snapshot, on_control_thread::on_control_thread};

const CONNECTIONS: usize = 2;

const READ: &str = "
SELECT tag, view, coalesce(b.members, '{}'), coalesce(b.counts, '{}') FROM actors_clusters,
    LATERAL (SELECT array_agg(key) AS members, array_agg(value) AS counts FROM jsonb_each_text(beats)) b
WHERE name = $1";

const BEAT: &str = "
UPDATE actors_clusters SET beats = beats || jsonb_build_object($3::text, $4::text)
WHERE name = $1 AND tag = $2";

const CREATE: &str =
    "INSERT INTO actors_clusters VALUES ($1, $2, $3, '{}') ON CONFLICT (name) DO NOTHING";

const REPLACE: &str = "
UPDATE actors_clusters SET tag = $2, view = $3, beats = beats - $5::text[]
WHERE name = $1 AND tag = $4 AND beats @> jsonb_object($5::text[], $6::text[]) AND NOT beats ?| $7::text[]";

/// Keeps membership in a PostgreSQL database, which may be the one that holds the grains' state.
///
/// It opens up to two connections of its own. Every silo must reach the same primary server, and a
/// standby that may be promoted must be synchronous: a lost write could let two silos serve one grain.
///
/// ```no_run
/// # async fn example() -> Result<(), actors_cluster::MembershipError> {
/// let url = "postgres://bank@db.example.com/bank?sslmode=verify-full";
/// let membership = actors_cluster::PostgresMembership::connect(url).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct PostgresMembership {
    pool: Arc<PostgresPool>,
}

impl PostgresMembership {
    /// Connects with a URL or with `key=value` pairs, and creates the tables if they are missing.
    ///
    /// # Errors
    ///
    /// If the string is invalid; if the server is out of reach, is not trusted or refuses the user; or
    /// if the tables are another program's or a later release's. No error holds the password.
    ///
    /// # Cancel safety
    ///
    /// Either all of the tables are created or none is.
    pub async fn connect(connection: &str) -> Result<Self, MembershipError> {
        let connection = connection.to_owned();
        on_control_thread(async move {
            let pool = PostgresPool::new(&connection, CONNECTIONS, "").await?;
            layout::prepare(&pool).await?;
            Ok(Self { pool: pool.into() })
        })
        .await
    }
}

#[async_trait]
impl Membership for PostgresMembership {
    async fn read(&self, cluster: &str) -> Result<Snapshot, MembershipError> {
        let (pool, name) = (self.pool.clone(), cluster.as_bytes().to_vec());
        on_control_thread(async move {
            pool.run(async move |client| {
                let statement = client.prepare_cached(READ).await?;
                let Some(row) = client.query_opt(&statement, &[&name]).await? else {
                    return Ok(Snapshot::default());
                };
                let beats = parse_beats(row.try_get(2)?, row.try_get(3)?)?;
                Ok(Snapshot::new(Some((row.try_get(0)?, row.try_get(1)?)), beats))
            })
            .await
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
        let (pool, name) = (self.pool.clone(), cluster.as_bytes().to_vec());
        let (member, beat) = (member.to_string(), beat.to_string());
        on_control_thread(async move {
            pool.run(async move |client| {
                let statement = client.prepare_cached(BEAT).await?;
                Ok(client.execute(&statement, &[&name, &tag, &member, &beat]).await? == 1)
            })
            .await
        })
        .await
    }

    async fn change(&self, cluster: &str, change: &Change) -> Result<bool, MembershipError> {
        let (pool, name) = (self.pool.clone(), cluster.as_bytes().to_vec());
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
            pool.run(async move |client| {
                let rows = if let Some(expected) = expected {
                    let statement = client.prepare_cached(REPLACE).await?;
                    client
                        .execute(
                            &statement,
                            &[&name, &tag, &view, &expected, &present, &beats, &absent],
                        )
                        .await?
                } else if present.is_empty() {
                    client.execute(CREATE, &[&name, &tag, &view]).await?
                } else {
                    // A cluster without a view has no heartbeats.
                    0
                };
                Ok(rows == 1)
            })
            .await
        })
        .await
    }
}

fn parse_beats<T: FromIterator<(u64, i64)>>(
    members: Vec<&str>,
    beats: Vec<&str>,
) -> Result<T, BoxError> {
    let parse = |(member, beat): (&str, &str)| Some((member.parse().ok()?, beat.parse().ok()?));
    let parsed: Option<T> = members.into_iter().zip(beats).map(parse).collect();
    Ok(parsed.ok_or("the table actors_clusters holds a heartbeat that is not a number")?)
}
