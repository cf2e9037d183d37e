//! Creates the tables, or checks the version of those that exist.

use actors_grains::__private::{BoxError, PostgresPool};

const LAYOUT: i32 = 1;
const CREATION_LOCK: i64 = i64::from_be_bytes(*b"a.member");

// The name is bytes because `text` holds only what the database's encoding can. The fill factor leaves
// room for a heartbeat to update the row within its page.
const TABLES: &str = "
CREATE TABLE actors_cluster_layout (version integer NOT NULL);
CREATE TABLE actors_clusters (
    name bytea PRIMARY KEY,
    tag bigint NOT NULL,
    view bytea NOT NULL,
    beats jsonb NOT NULL
) WITH (fillfactor = 30);
";

pub(super) async fn prepare(pool: &PostgresPool) -> Result<(), BoxError> {
    pool.run(async |client| {
        let transaction = client.transaction().await?;
        // `IF NOT EXISTS` fails when two run at once, and would adopt another program's table.
        transaction.execute("SELECT pg_advisory_xact_lock($1)", &[&CREATION_LOCK]).await?;
        let missing = "SELECT to_regclass('actors_cluster_layout') IS NULL";
        if transaction.query_one(missing, &[]).await?.try_get(0)? {
            transaction.batch_execute(TABLES).await?;
            transaction
                .execute("INSERT INTO actors_cluster_layout VALUES ($1)", &[&LAYOUT])
                .await?;
        }
        let version = "SELECT max(version) FROM actors_cluster_layout";
        match transaction.query_one(version, &[]).await?.try_get(0)? {
            Some(LAYOUT) => Ok(transaction.commit().await?),
            Some(layout) if layout > LAYOUT => Err(format!(
                "its membership layout {layout} is newer than this release's, {LAYOUT}"
            )
            .into()),
            _ => Err("the table actors_cluster_layout holds no valid version".into()),
        }
    })
    .await
}
