-- The tables of PostgresStore, in layout 1.

CREATE TABLE actors_layout (version integer NOT NULL);
INSERT INTO actors_layout VALUES (1);

-- The fill factor leaves room to update a record within its page, and so without touching the index.
CREATE TABLE actors_records (
    kind text COLLATE "C" NOT NULL,
    key bytea NOT NULL,
    revision bigint NOT NULL,
    version bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (kind, key)
) WITH (fillfactor = 85);

-- Names are bytes because text cannot hold NUL.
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
