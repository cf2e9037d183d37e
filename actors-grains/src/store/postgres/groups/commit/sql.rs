//! The statements of a commit, in the order in which they are sent. `grp` is a group's place in the batch.
//!
//! The first five check conditions. Each adds the groups that fail to the setting `actors.refused`, and
//! returns that list. Later statements leave those groups out. Settings end with the transaction.
//!
//! No two commits can deadlock. As a plain write does, each locks records and then inserts records, both in
//! the order of their keys, before it changes any. The rest belongs to grains that it has locked.
//!
//! Rows are found by subqueries and changed by `ctid`. A join would go through all of a table whose
//! statistics say that it is empty, as those of a queue often do.

/// Puts a test that `grp` has not been refused between the parts.
macro_rules! if_made {
    ($start:expr $(, $end:expr)?) => {
        concat!(
            $start,
            " grp <> ALL ((SELECT current_setting('actors.refused'))::int8[]) "
            $(, $end)?
        )
    };
}

/// Puts between the parts an expression that refuses the groups in `unmet`.
macro_rules! refuse {
    ($start:expr $(, $end:expr)?) => {
        concat!(
            $start,
            " set_config('actors.refused',
                (current_setting('actors.refused')::int8[] || ARRAY(TABLE unmet))::text, true)::int8[] "
            $(, $end)?
        )
    };
}

/// Always sent, since it starts the list. `actors.locked` gets each record's `ctid`, or null.
pub(super) const LOCK_RECORDS: &str = "
SELECT set_config(
        'actors.refused', coalesce(array_agg(grp) FILTER (WHERE tid IS NULL), '{}')::text, true
    )::int8[],
    set_config('actors.locked', array_agg(tid)::text, true) IS NULL
FROM (
    SELECT grp, (
        SELECT ctid FROM {schema}.actors_records
        WHERE kind = b.kind AND key = b.key AND revision = b.expected FOR UPDATE
    ) AS tid
    FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::int8[]) AS b (grp, kind, key, expected) OFFSET 0
) locked";

/// Only an insert can lock a record that is absent, against plain writes too. So a grain that is to have
/// none gets one as well, until [`UNDO_INSERTS`].
pub(super) const INSERT_RECORDS: &str = refuse!(
    if_made!(
        "WITH batch AS MATERIALIZED (
            SELECT * FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::int8[], $5::int8[], $6::bytea[])
                AS b (grp, kind, key, revision, version, data) WHERE",
        "), inserted AS (
            INSERT INTO {schema}.actors_records (kind, key, revision, version, data)
            SELECT kind, key, revision, version, data FROM batch
            ON CONFLICT DO NOTHING RETURNING kind, key, ctid AS tid
        ), unmet AS (
            SELECT grp FROM batch WHERE (kind, key) NOT IN (SELECT kind, key FROM inserted)
        ) SELECT"
    ),
    ", set_config('actors.inserted', ARRAY(SELECT tid FROM inserted)::text, true) IS NULL"
);

pub(super) const CHECK_FENCES: &str = refuse!(
    "WITH unmet AS (
        SELECT grp FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::int8[]) AS b (grp, kind, key, fence)
        WHERE fence IS DISTINCT FROM
            (SELECT revision FROM {schema}.actors_fences WHERE kind = b.kind AND key = b.key)
    ) SELECT"
);

/// Whoever writes a grain's receipts has locked or inserted its record, so this sees the latest.
pub(super) const CHECK_RECEIPTS: &str = refuse!(
    "WITH unmet AS (
        SELECT grp FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::bytea[], $5::int8[])
            AS b (grp, kind, key, call_key, time)
        WHERE time < (
            SELECT expires FROM {schema}.actors_receipts
            WHERE kind = b.kind AND key = b.key AND call_key = b.call_key
        )
    ) SELECT"
);

/// It is the last condition, so it can remove the messages at once. It locks them against a discard.
pub(super) const CONSUME: &str = refuse!(if_made!(
    "WITH locked AS MATERIALIZED (
        SELECT grp, (
            SELECT ctid FROM {schema}.actors_messages
            WHERE kind = b.kind AND key = b.key AND id = b.id FOR UPDATE
        ) AS tid
        FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::int8[]) AS b (grp, kind, key, id) WHERE",
    "), unmet AS (
        SELECT DISTINCT grp FROM locked WHERE tid IS NULL
    ), removed AS (
        DELETE FROM {schema}.actors_messages
        WHERE ctid = ANY (ARRAY(SELECT tid FROM locked WHERE grp <> ALL (ARRAY(TABLE unmet))))
    ) SELECT"
));

/// The arrays are in the order of [`LOCK_RECORDS`]. A null version and data keep the stored ones.
pub(super) const UPDATE_RECORDS: &str = if_made!(
    "UPDATE {schema}.actors_records r
    SET revision = b.revision, version = coalesce(b.version, r.version), data = coalesce(b.data, r.data)
    FROM unnest(
        (SELECT current_setting('actors.locked'))::tid[], $1::int8[], $2::int8[], $3::int8[], $4::bytea[]
    ) AS b (tid, grp, revision, version, data)
    WHERE r.ctid = b.tid AND grp IS NOT NULL AND"
);

pub(super) const DELETE_RECORDS: &str = if_made!(
    "DELETE FROM {schema}.actors_records WHERE ctid = ANY (ARRAY(
        SELECT tid FROM unnest(current_setting('actors.locked')::tid[], $1::int8[]) AS b (tid, grp)
        WHERE grp IS NOT NULL AND",
    "))"
);

/// Takes back every insert but those of the given grains, in groups that are made.
pub(super) const UNDO_INSERTS: &str = if_made!(
    "DELETE FROM {schema}.actors_records
    WHERE ctid = ANY ((SELECT current_setting('actors.inserted'))::tid[]) AND (kind, key) NOT IN (
        SELECT kind, key FROM unnest($1::int8[], $2::text[], $3::bytea[]) AS b (grp, kind, key) WHERE",
    ")"
);

pub(super) const SET_FENCES: &str = if_made!(
    "INSERT INTO {schema}.actors_fences (kind, key, revision, expires) SELECT kind, key, revision, expires
    FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::int8[], $5::int8[])
        AS b (grp, kind, key, revision, expires) WHERE",
    "ON CONFLICT (kind, key) DO UPDATE SET revision = excluded.revision, expires = excluded.expires"
);

pub(super) const REMOVE_FENCES: &str = if_made!(
    "DELETE FROM {schema}.actors_fences WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM {schema}.actors_fences WHERE kind = b.kind AND key = b.key)
        FROM unnest($1::int8[], $2::text[], $3::bytea[]) AS b (grp, kind, key) WHERE",
    "))"
);

/// A null name stands for all of the grain's tables.
pub(super) const CLEAR_TABLES: &str = if_made!(
    "WITH cleared AS (
        DELETE FROM {schema}.actors_tables WHERE ctid = ANY (ARRAY(
            SELECT t.ctid
            FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::text[]) AS b (grp, kind, key, name),
            LATERAL (
                SELECT ctid FROM {schema}.actors_tables
                WHERE kind = b.kind AND key = b.key AND (b.name IS NULL OR name = b.name) OFFSET 0
            ) t WHERE",
    "   )) RETURNING generation
    )
    INSERT INTO {schema}.actors_cleared (generation) TABLE cleared"
);

pub(super) const CREATE_TABLES: &str = if_made!(
    "INSERT INTO {schema}.actors_tables (kind, key, name) SELECT kind, key, name
    FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::text[]) AS b (grp, kind, key, name) WHERE",
    "AND (
        SELECT generation FROM {schema}.actors_tables WHERE kind = b.kind AND key = b.key AND name = b.name
    ) IS NULL"
);

/// `$1` to `$4` are the tables, and each row names one by its place among them. Null data removes a row.
/// Generation 0 stands for a table that is missing or was refused: nulls would make the array slow to index.
pub(super) const ROWS: &str = if_made!(
    "WITH changes AS MATERIALIZED (
        SELECT (ARRAY(
            SELECT coalesce((
                SELECT generation FROM {schema}.actors_tables
                WHERE kind = b.kind AND key = b.key AND name = b.name AND",
    "       ), 0)
            FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::text[]) AS b (grp, kind, key, name)
        ))[place] AS generation, c.*
        FROM unnest($5::int8[], $6::bytea[], $7::bytea[], $8::int8[], $9::bytea[])
            AS c (place, sort_key, row_key, version, data)
    ), removed AS (
        DELETE FROM {schema}.actors_rows WHERE ctid = ANY (ARRAY(
            SELECT (
                SELECT ctid FROM {schema}.actors_rows
                WHERE generation = c.generation AND sort_key = c.sort_key
            ) FROM changes c WHERE data IS NULL
        ))
    )
    INSERT INTO {schema}.actors_rows (generation, sort_key, row_key, version, data)
    SELECT generation, sort_key, row_key, version, data FROM changes
    WHERE data IS NOT NULL AND generation <> 0
    ON CONFLICT (generation, sort_key) DO UPDATE
    SET row_key = excluded.row_key, version = excluded.version, data = excluded.data"
);

pub(super) const RECEIPTS: &str = if_made!(
    "INSERT INTO {schema}.actors_receipts (kind, key, call_key, expires, data)
    SELECT kind, key, call_key, expires, data
    FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::bytea[], $5::int8[], $6::bytea[])
        AS b (grp, kind, key, call_key, expires, data) WHERE",
    "ON CONFLICT (kind, key, call_key) DO UPDATE SET expires = excluded.expires, data = excluded.data"
);

pub(super) const SEND: &str = if_made!(
    "INSERT INTO {schema}.actors_messages (kind, key, time, body) SELECT kind, key, time, body
    FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::int8[], $5::bytea[]) WITH ORDINALITY
        AS b (grp, kind, key, time, body, n) WHERE",
    "ORDER BY n"
);

pub(super) const SEND_LATER: &str = if_made!(
    "INSERT INTO {schema}.actors_delayed (kind, key, time, body) SELECT kind, key, time, body
    FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::int8[], $5::bytea[]) WITH ORDINALITY
        AS b (grp, kind, key, time, body, n) WHERE",
    "ORDER BY n"
);
