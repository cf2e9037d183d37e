//! The statements. Those for a batch take an array for each column; `n` is a place in it, from 1.
//!
//! No two can deadlock: each takes its locks in the order of the primary key, and changes only rows
//! that it has locked.

/// Statistics from when a table was tiny would have a plan go through all of it for each item of a
/// batch, so each is steered to the index.
///
/// A statement keeps its locks until its rows are sent, and no statement timeout ends that wait. So the
/// server must hang up on a silo that is frozen or cut off, or its successors could not load its grains.
/// Only Linux has that timeout, and any other server would say so in its log at each transaction.
pub(super) const SETUP: &str = "
SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off;
SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
SET LOCAL tcp_keepalives_idle = '5s'; SET LOCAL tcp_keepalives_interval = '1s';
SELECT set_config('tcp_user_timeout', '10s', true) WHERE version() LIKE '%linux%'";

pub(super) const READ: &str =
    "SELECT revision, version, data FROM {schema}.actors_records WHERE kind = $1 AND key = $2";

/// The count makes it lock every row before it changes any, as [`WRITE`] needs.
macro_rules! claim {
    ($rest:literal) => {
        concat!(
            "WITH batch AS (
                SELECT * FROM unnest($1::text[], $2::bytea[]) WITH ORDINALITY AS b (kind, key, n)
            ), locked AS MATERIALIZED (
                SELECT b.* FROM batch b JOIN {schema}.actors_records r ON r.kind = b.kind AND r.key = b.key
                ORDER BY r.kind, r.key FOR UPDATE OF r
            ), claimed AS (
                UPDATE {schema}.actors_records r SET revision = $3 FROM locked l
                WHERE r.kind = l.kind AND r.key = l.key AND (SELECT count(*) FROM locked) >= 0
                RETURNING r.revision, r.version, r.data, l.n
            )
            TABLE claimed",
            $rest
        )
    };
}

pub(super) const CLAIM: &str = claim!("");

/// Also gives a row of nulls for each grain that has no record, and may have a fence. One whose record was
/// deleted while this waited for it has a fence that this cannot see.
pub(super) const CLAIM_AND_FIND_FENCES: &str = claim!(
    " UNION ALL
    SELECT NULL, NULL, NULL, n FROM (
        SELECT * FROM batch WHERE n NOT IN (SELECT n FROM locked) OFFSET 0
    ) b WHERE coalesce(
        (SELECT true FROM {schema}.actors_fences WHERE kind = b.kind AND key = b.key),
        (SELECT true FROM {schema}.actors_records WHERE kind = b.kind AND key = b.key)
    )"
);

/// An insert waits for a row that another statement has inserted, updated or deleted, but not for one
/// that is only locked. So the counts force three phases: lock, insert, and then change, which never
/// waits. An insert cannot return its position, so this one returns types and keys.
pub(super) const WRITE: &str = r#"
WITH batch AS (
    SELECT * FROM unnest($1::text[], $2::bytea[], $3::int8[], $4::int8[], $5::int8[], $6::bytea[])
        AS b (kind, key, expected, revision, version, data)
), locked AS MATERIALIZED (
    SELECT b.* FROM batch b
    JOIN {schema}.actors_records r ON r.kind = b.kind AND r.key = b.key AND r.revision = b.expected
    WHERE b.expected IS NOT NULL
    ORDER BY r.kind, r.key FOR UPDATE OF r
), inserted AS (
    INSERT INTO {schema}.actors_records (kind, key, revision, version, data)
    SELECT kind, key, revision, version, data FROM batch
    WHERE expected IS NULL AND data IS NOT NULL AND (SELECT count(*) FROM locked) >= 0
    ORDER BY kind COLLATE "C", key
    ON CONFLICT DO NOTHING RETURNING kind, key
), updated AS (
    UPDATE {schema}.actors_records r SET revision = l.revision, version = l.version, data = l.data
    FROM locked l
    WHERE r.kind = l.kind AND r.key = l.key AND l.data IS NOT NULL
        AND (SELECT count(*) FROM inserted) >= 0
    RETURNING r.kind, r.key
), deleted AS (
    DELETE FROM {schema}.actors_records r USING locked l
    WHERE r.kind = l.kind AND r.key = l.key AND l.data IS NULL
        AND (SELECT count(*) FROM inserted) >= 0
    RETURNING r.kind, r.key
)
TABLE inserted UNION ALL TABLE updated UNION ALL TABLE deleted UNION ALL
SELECT kind, key FROM batch b
WHERE expected IS NULL AND data IS NULL
    AND NOT EXISTS (SELECT FROM {schema}.actors_records r WHERE r.kind = b.kind AND r.key = b.key)"#;

pub(super) const KEYS: &str =
    "SELECT key FROM {schema}.actors_records WHERE kind = $1 AND key > $2 ORDER BY key LIMIT $3";

/// It ends with the record that brings the page to `$4` bytes.
pub(super) const RECORDS: &str = "
SELECT revision, version, data, key FROM (
    SELECT *, sum(octet_length(data)) OVER (ORDER BY key ROWS UNBOUNDED PRECEDING) AS bytes
    FROM {schema}.actors_records WHERE kind = $1 AND key > $2 ORDER BY key LIMIT $3
) r WHERE bytes - octet_length(data) < $4 ORDER BY key";

pub(super) const REMINDERS: &str = "
SELECT kind, key, name, revision, due, wake, period FROM {schema}.actors_reminders
WHERE kind = $1 AND key = $2 ORDER BY name";

pub(super) const REMINDER: &str = "
SELECT kind, key, name, revision, due, wake, period FROM {schema}.actors_reminders
WHERE kind = $1 AND key = $2 AND name = $3";

/// `$2` has a flag for each partition.
pub(super) const NEXT_REMINDERS: &str = "
SELECT r.* FROM (SELECT DISTINCT unnest($1::text[])) AS wanted (kind), LATERAL (
    SELECT kind, key, name, revision, due, wake, period FROM {schema}.actors_reminders
    WHERE kind = wanted.kind AND ($2::bool[])[partition + 1] ORDER BY wake LIMIT $3
) r ORDER BY wake LIMIT $3";

/// Puts with no condition, which are always made. They wait for locked rows and for new ones alike,
/// so they cannot keep the order in one transaction with [`CHANGE_REMINDERS`].
pub(super) const PUT_REMINDERS: &str = r#"
INSERT INTO {schema}.actors_reminders (kind, key, name, partition, revision, due, wake, period)
SELECT * FROM unnest(
    $1::text[], $2::bytea[], $3::bytea[], $4::int8[], $5::int8[], $6::int8[], $7::int8[], $8::int8[]
) AS b (kind, key, name)
ORDER BY kind COLLATE "C", key, name
ON CONFLICT (kind, key, name) DO UPDATE
SET revision = excluded.revision, due = excluded.due, wake = excluded.wake, period = excluded.period"#;

pub(super) const CHANGE_REMINDERS: &str = "
WITH locked AS MATERIALIZED (
    SELECT b.* FROM unnest(
        $1::text[], $2::bytea[], $3::bytea[], $4::int8[], $5::int8[], $6::int8[], $7::int8[], $8::int8[]
    ) WITH ORDINALITY AS b (kind, key, name, expected, revision, due, wake, period, n)
    JOIN {schema}.actors_reminders r ON r.kind = b.kind AND r.key = b.key AND r.name = b.name
    WHERE b.expected IS NULL OR r.revision = b.expected
    ORDER BY r.kind, r.key, r.name FOR UPDATE OF r
), updated AS (
    UPDATE {schema}.actors_reminders r SET revision = l.revision, due = l.due, wake = l.wake, period = l.period
    FROM locked l
    WHERE r.kind = l.kind AND r.key = l.key AND r.name = l.name AND l.revision IS NOT NULL
    RETURNING l.n
), deleted AS (
    DELETE FROM {schema}.actors_reminders r USING locked l
    WHERE r.kind = l.kind AND r.key = l.key AND r.name = l.name AND l.revision IS NULL
    RETURNING l.n
)
TABLE updated UNION ALL TABLE deleted";
