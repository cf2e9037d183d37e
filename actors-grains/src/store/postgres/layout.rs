//! Creates the tables, or checks the version of those that exist.

use actors_core::__private::BoxError;
use deadpool_postgres::ClientWrapper;

const LAYOUT: i32 = 1;
const CREATION_LOCK: i64 = i64::from_be_bytes(*b"a.grains");

// Reminders' names are bytes because `text` cannot hold NUL. The fill factor leaves room to update a
// record within its page, and so without touching the index.
const TABLES: &str = r#"
CREATE TABLE actors_layout (version integer NOT NULL);
CREATE TABLE actors_records (
    kind text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    revision bigint NOT NULL,
    version bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (kind, key)
) WITH (fillfactor = 85);
CREATE TABLE actors_reminders (
    kind text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    name bytea NOT NULL,
    partition integer NOT NULL,
    revision bigint NOT NULL,
    due bigint NOT NULL,
    wake bigint NOT NULL,
    period bigint,
    PRIMARY KEY (kind, key, name)
);
CREATE INDEX actors_reminders_by_wake ON actors_reminders (kind, wake, partition);
"#;

pub(super) async fn prepare(client: &mut ClientWrapper) -> Result<(), BoxError> {
    let transaction = client.transaction().await?;
    // `IF NOT EXISTS` fails when two run at once, and would adopt another program's table.
    transaction.execute("SELECT pg_advisory_xact_lock($1)", &[&CREATION_LOCK]).await?;
    let exists =
        transaction.query_one("SELECT to_regclass('actors_layout') IS NOT NULL", &[]).await?;
    if !exists.try_get::<_, bool>(0)? {
        transaction.batch_execute(TABLES).await?;
        transaction.execute("INSERT INTO actors_layout VALUES ($1)", &[&LAYOUT]).await?;
    }
    match transaction.query_one("SELECT max(version) FROM actors_layout", &[]).await?.try_get(0)? {
        Some(LAYOUT) => Ok(transaction.commit().await?),
        Some(layout) if layout > LAYOUT => {
            Err(format!("its layout {layout} is newer than this release's, {LAYOUT}").into())
        }
        _ => Err("the table actors_layout holds no valid version".into()),
    }
}
