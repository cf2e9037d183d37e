//! The statements of a commit, in the order in which they are sent. `grp` is a group's place in the batch.
//!
//! [`DECIDE`] lists the groups whose conditions do not hold in the setting `actors.refused`, which lasts
//! until the transaction ends. The later statements leave those out.
//!
//! No two commits can deadlock. Each locks fences, then records, then messages, in the order of their keys,
//! and only then inserts records, as a plain write does. The rest belongs to grains that it has locked.

macro_rules! if_made {
    ($start:literal $(, $end:literal)?) => {
        concat!(
            $start,
            " grp <> ALL ((SELECT current_setting('actors.refused'))::int8[]) "
            $(, $end)?
        )
    };
}

/// Locks fences without changing them. One that is missing is created, with a revision that nobody expects.
pub(super) const LOCK_FENCES: &str = r#"
INSERT INTO {schema}.actors_fences (kind, key, revision, expires)
SELECT * FROM unnest($1::text[], $2::bytea[], $3::int8[], $4::int8[]) AS b (kind, key)
ORDER BY kind COLLATE "C", key
ON CONFLICT (kind, key) DO UPDATE SET revision = 0 WHERE false"#;

/// Checks the conditions, writes the records and consumes the messages. Conditions are counted, since hash
/// and merge joins are off.
pub(super) const DECIDE: &str = r#"
WITH batch AS (
    SELECT * FROM unnest(
        $1::int8[], $2::text[], $3::bytea[], $4::int8[], $5::int8[], $6::int8[], $7::int8[], $8::bytea[],
        $9::bool[]
    ) AS b (grp, kind, key, expected, fence, revision, version, data, leaves_record)
), consumed AS (
    SELECT * FROM unnest($10::int8[], $11::text[], $12::bytea[], $13::int8[]) AS c (grp, kind, key, id)
), locked AS MATERIALIZED (
    SELECT b.* FROM batch b
    JOIN {schema}.actors_records r ON r.kind = b.kind AND r.key = b.key AND r.revision = b.expected
    WHERE b.expected IS NOT NULL
    ORDER BY r.kind, r.key FOR UPDATE OF r
), absent AS MATERIALIZED (
    SELECT * FROM batch b WHERE expected IS NULL
        AND (SELECT revision FROM {schema}.actors_records WHERE kind = b.kind AND key = b.key) IS NULL
        AND (fence IS NULL OR fence =
            (SELECT revision FROM {schema}.actors_fences WHERE kind = b.kind AND key = b.key))
), present AS MATERIALIZED (
    SELECT c.grp, m.place FROM (SELECT * FROM consumed ORDER BY id) c, LATERAL (
        SELECT ctid AS place FROM {schema}.actors_messages
        WHERE kind = c.kind AND key = c.key AND id = c.id FOR UPDATE
    ) m WHERE (SELECT count(*) FROM locked) >= 0
), unmet AS MATERIALIZED (
    SELECT grp FROM (
        SELECT grp, 1 AS n FROM batch
        UNION ALL SELECT grp, -1 FROM locked UNION ALL SELECT grp, -1 FROM absent
        UNION ALL SELECT grp, 1 FROM consumed UNION ALL SELECT grp, -1 FROM present
    ) conditions GROUP BY grp HAVING sum(n) <> 0
), inserted AS (
    INSERT INTO {schema}.actors_records (kind, key, revision, version, data)
    SELECT kind, key, revision, version, data FROM absent
    WHERE leaves_record AND grp <> ALL (ARRAY(TABLE unmet))
    ORDER BY kind COLLATE "C", key
    ON CONFLICT DO NOTHING RETURNING kind, key
), refused AS MATERIALIZED (
    TABLE unmet UNION ALL
    SELECT grp FROM absent WHERE leaves_record AND (kind COLLATE "C", key) NOT IN (TABLE inserted)
), updated AS (
    UPDATE {schema}.actors_records r
    SET revision = l.revision, version = coalesce(l.version, r.version), data = coalesce(l.data, r.data)
    FROM locked l
    WHERE r.kind = l.kind AND r.key = l.key AND l.leaves_record AND l.grp <> ALL (ARRAY(TABLE refused))
), deleted AS (
    DELETE FROM {schema}.actors_records r USING locked l
    WHERE r.kind = l.kind AND r.key = l.key AND NOT l.leaves_record
        AND l.grp <> ALL (ARRAY(TABLE refused))
), removed AS (
    DELETE FROM {schema}.actors_messages
    WHERE ctid = ANY (ARRAY(SELECT place FROM present WHERE grp <> ALL (ARRAY(TABLE refused))))
)
SELECT set_config('actors.refused', ARRAY(TABLE refused)::text, true)::int8[]"#;

/// An insert shows only by trying that nobody else has just made it. This takes back the other inserts of a
/// group that was refused for that.
pub(super) const UNDO_INSERTS: &str = "
DELETE FROM {schema}.actors_records r
USING unnest($1::int8[], $2::text[], $3::bytea[], $4::int8[]) AS b (grp, kind, key, revision)
WHERE r.kind = b.kind AND r.key = b.key AND r.revision = b.revision
    AND r.xmin::text = (txid_current() % 4294967296)::text
    AND grp = ANY ((SELECT current_setting('actors.refused'))::int8[])";

/// A null revision removes the fence.
pub(super) const FENCES: &str = if_made!(
    "WITH made AS (
        SELECT * FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::int8[], $5::int8[])
            AS b (grp, kind, key, revision, expires) WHERE",
    "), removed AS (
        DELETE FROM {schema}.actors_fences f USING made b
        WHERE f.kind = b.kind AND f.key = b.key AND b.revision IS NULL
    )
    UPDATE {schema}.actors_fences f SET revision = b.revision, expires = b.expires FROM made b
    WHERE f.kind = b.kind AND f.key = b.key AND b.revision IS NOT NULL"
);

pub(super) const RECEIPTS: &str = if_made!(
    "INSERT INTO {schema}.actors_receipts (kind, key, call_key, expires, data)
    SELECT kind, key, call_key, expires, data
    FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::bytea[], $5::int8[], $6::bytea[])
        AS b (grp, kind, key, call_key, expires, data) WHERE",
    "ON CONFLICT (kind, key, call_key) DO UPDATE SET expires = excluded.expires, data = excluded.data"
);

/// A null name stands for all of the grain's tables.
pub(super) const CLEAR_TABLES: &str = if_made!(
    "UPDATE {schema}.actors_tables t SET is_cleared = true
    FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::text[]) AS b (grp, kind, key, name)
    WHERE t.kind = b.kind AND t.key = b.key AND (b.name IS NULL OR t.name = b.name)
        AND NOT t.is_cleared AND"
);

pub(super) const CREATE_TABLES: &str = if_made!(
    "INSERT INTO {schema}.actors_tables (kind, key, name) SELECT kind, key, name
    FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::text[]) AS b (grp, kind, key, name) WHERE",
    "AND (
        SELECT generation FROM {schema}.actors_tables
        WHERE kind = b.kind AND key = b.key AND name = b.name AND NOT is_cleared
    ) IS NULL"
);

/// `$1` to `$4` are the tables, and each row names one by its place among them. Null data removes a row.
pub(super) const ROWS: &str = if_made!(
    "WITH changes AS MATERIALIZED (
        SELECT (ARRAY(
            SELECT coalesce((
                SELECT generation FROM {schema}.actors_tables
                WHERE kind = b.kind AND key = b.key AND name = b.name AND NOT is_cleared AND",
    "       ), 0)
            FROM unnest($1::int8[], $2::text[], $3::bytea[], $4::text[]) WITH ORDINALITY
                AS b (grp, kind, key, name, n) ORDER BY n
        ))[place] AS generation, c.*
        FROM unnest($5::int8[], $6::bytea[], $7::bytea[], $8::int8[], $9::bytea[])
            AS c (place, sort_key, row_key, version, data)
    ), removed AS (
        DELETE FROM {schema}.actors_rows WHERE ctid = ANY (ARRAY(
            SELECT r.ctid FROM changes c, LATERAL (
                SELECT ctid FROM {schema}.actors_rows
                WHERE generation = c.generation AND sort_key = c.sort_key LIMIT 1
            ) r WHERE c.data IS NULL
        ))
    )
    INSERT INTO {schema}.actors_rows (generation, sort_key, row_key, version, data)
    SELECT generation, sort_key, row_key, version, data FROM changes
    WHERE data IS NOT NULL AND generation <> 0
    ON CONFLICT (generation, sort_key) DO UPDATE
    SET row_key = excluded.row_key, version = excluded.version, data = excluded.data"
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
