//! The statements that read inboxes, receipts and rows, and those that time brings about.
//!
//! A page ends with the item that brings it to a given number of bytes. What runs in the background skips
//! locked rows, so it never waits for a commit or for another silo.

pub(super) const MESSAGES: &str = "
SELECT m.id, m.time, m.body, b.n
FROM unnest($1::text[], $2::bytea[]) WITH ORDINALITY AS b (kind, key, n), LATERAL (
    SELECT id, time, body, sum(octet_length(body)) OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) AS bytes
    FROM {schema}.actors_messages
    WHERE kind = b.kind AND key = b.key AND id NOT IN (SELECT unnest($3::int8[]))
    ORDER BY id LIMIT $4
) m WHERE m.bytes - octet_length(m.body) < $5";

/// One search for each inbox, so that a long one costs no more than a short one.
pub(super) const INBOXES: &str = "
WITH RECURSIVE inbox AS (
    (
        SELECT kind, key, time FROM {schema}.actors_messages
        WHERE (kind, key) > ($1, $2) ORDER BY kind, key, id LIMIT 1
    )
    UNION ALL
    SELECT next.* FROM inbox, LATERAL (
        SELECT kind, key, time FROM {schema}.actors_messages
        WHERE (kind, key) > (inbox.kind, inbox.key) ORDER BY kind, key, id LIMIT 1
    ) next
)
SELECT * FROM inbox LIMIT $3";

pub(super) const DISCARD: &str =
    "DELETE FROM {schema}.actors_messages WHERE kind = $1 AND key = $2 AND id = $3 RETURNING id";

pub(super) const MOVE_DUE: &str = "
WITH moved AS (
    DELETE FROM {schema}.actors_delayed WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM {schema}.actors_delayed WHERE time <= $1
        ORDER BY time, id LIMIT $2 FOR UPDATE SKIP LOCKED
    )) RETURNING *
)
INSERT INTO {schema}.actors_messages (kind, key, time, body)
SELECT kind, key, time, body FROM moved ORDER BY time, id RETURNING kind, key";

/// With `min`, the server reads all of a table that it takes to be tiny.
pub(super) const NEXT_DUE: &str =
    "SELECT (SELECT time FROM {schema}.actors_delayed ORDER BY time LIMIT 1)";

/// The limit keeps it to one search for each key.
pub(super) const RECEIPTS: &str = "
SELECT r.expires, r.data, b.n
FROM unnest($1::text[], $2::bytea[], $3::bytea[]) WITH ORDINALITY AS b (kind, key, call_key, n), LATERAL (
    SELECT expires, data FROM {schema}.actors_receipts
    WHERE kind = b.kind AND key = b.key AND call_key = b.call_key LIMIT 1
) r";

pub(super) const RECEIPT_KEYS: &str = "
SELECT r.call_key, b.n FROM unnest($1::text[], $2::bytea[]) WITH ORDINALITY AS b (kind, key, n), LATERAL (
    SELECT call_key FROM {schema}.actors_receipts WHERE kind = b.kind AND key = b.key
    ORDER BY call_key LIMIT $3
) r";

pub(super) const ROWS: &str = "
SELECT r.sort_key, r.row_key, r.version, r.data, b.n
FROM unnest($1::text[], $2::bytea[], $3::text[], $4::bytea[], $5::bytea[], $6::bool[], $7::int8[])
    WITH ORDINALITY AS b (kind, key, name, low, high, is_reversed, most, n),
LATERAL (
    SELECT generation FROM {schema}.actors_tables
    WHERE kind = b.kind AND key = b.key AND name = b.name LIMIT 1
) t, LATERAL (
    (
        SELECT *, sum(octet_length(data)) OVER (ORDER BY sort_key ROWS UNBOUNDED PRECEDING) AS bytes
        FROM {schema}.actors_rows
        WHERE NOT b.is_reversed AND generation = t.generation AND sort_key >= b.low AND sort_key < b.high
        ORDER BY sort_key LIMIT b.most
    ) UNION ALL (
        SELECT *, sum(octet_length(data)) OVER (ORDER BY sort_key DESC ROWS UNBOUNDED PRECEDING)
        FROM {schema}.actors_rows
        WHERE b.is_reversed AND generation = t.generation AND sort_key >= b.low AND sort_key < b.high
        ORDER BY sort_key DESC LIMIT b.most
    )
) r WHERE r.bytes - octet_length(r.data) < $8";

pub(super) const PURGE_EXPIRED: &str = "
WITH receipts AS (
    DELETE FROM {schema}.actors_receipts WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM {schema}.actors_receipts WHERE expires <= $1
        ORDER BY expires LIMIT $2 FOR UPDATE SKIP LOCKED
    ))
)
DELETE FROM {schema}.actors_fences WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM {schema}.actors_fences WHERE expires <= $1
    ORDER BY expires LIMIT $2 FOR UPDATE SKIP LOCKED
))";

/// Only the last generation that it reaches can have rows left. The next step starts where this one ended,
/// or it would go through the index entries of all the rows removed since the last vacuum.
pub(super) const PURGE_ROWS: &str = "
WITH found AS MATERIALIZED (
    SELECT c.ctid AS cleared, c.generation, r.ctid AS tid, r.sort_key FROM (
        SELECT ctid, * FROM {schema}.actors_cleared ORDER BY generation LIMIT $1 FOR UPDATE SKIP LOCKED
    ) c LEFT JOIN LATERAL (
        SELECT ctid, sort_key FROM {schema}.actors_rows
        WHERE generation = c.generation AND sort_key >= c.purged_to ORDER BY sort_key LIMIT $1
    ) r ON true LIMIT $1
), unfinished AS (
    SELECT cleared, sort_key FROM (SELECT * FROM found ORDER BY generation DESC, sort_key DESC LIMIT 1) last
    WHERE tid IS NOT NULL AND (SELECT count(*) FROM found) = $1
), removed AS (
    DELETE FROM {schema}.actors_rows WHERE ctid = ANY (ARRAY(SELECT tid FROM found))
), finished AS (
    DELETE FROM {schema}.actors_cleared WHERE ctid = ANY (ARRAY(
        SELECT cleared FROM found WHERE cleared IS DISTINCT FROM (SELECT cleared FROM unfinished)
    ))
)
UPDATE {schema}.actors_cleared SET purged_to = (SELECT sort_key FROM unfinished)
WHERE ctid = (SELECT cleared FROM unfinished)";

pub(super) const NEXT_PURGE: &str = "
SELECT least(
    (SELECT expires FROM {schema}.actors_receipts ORDER BY expires LIMIT 1),
    (SELECT expires FROM {schema}.actors_fences ORDER BY expires LIMIT 1),
    (SELECT $1::int8 FROM {schema}.actors_cleared ORDER BY generation LIMIT 1)
)";
