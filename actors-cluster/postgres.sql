-- The tables of PostgresMembership, in layout 1.

CREATE TABLE actors_cluster_layout (version integer NOT NULL);
INSERT INTO actors_cluster_layout VALUES (1);

-- The name is bytes because text holds only what the database's encoding can. The fill factor leaves
-- room for a heartbeat to update the row within its page.
CREATE TABLE actors_clusters (
    name bytea PRIMARY KEY,
    tag bigint NOT NULL,
    view bytea NOT NULL,
    beats jsonb NOT NULL
) WITH (fillfactor = 30);
