//! Finds the schema of a set of tables, and creates them or checks their version.

use actors_core::__private::host::BoxError;
use postgres_protocol::escape::escape_identifier;
use tokio_postgres::{
    Client,
    types::{ToSql, Type},
};

/// Each name on the search path, in order: whether it stands for the user, whether the role can use
/// such a schema, and whether that has the table `$1`. The server's own functions leave out the
/// names that it passes over.
const SEARCH_PATH: &str = r#"
SELECT name::text, word LIKE '%$user', name = ANY (current_schemas(false)), EXISTS (
    SELECT FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace s ON s.oid = c.relnamespace
    WHERE s.nspname = name AND c.relname = $1::name
)
FROM regexp_matches(current_setting('search_path'), '"((?:[^"]|"")*)"|([^,\s]+)', 'g')
        WITH ORDINALITY AS found (parts, place),
    coalesce(replace(parts[1], '""', '"'), lower(parts[2] COLLATE "C")) AS word,
    CAST(CASE word WHEN '$user' THEN current_user::text ELSE word END AS name) AS name
WHERE word <> '' AND word NOT LIKE 'pg\_%' ORDER BY place"#;

/// For the quoted schema `$1`: whether the role may read the table `$2` and change the tables `$3`, or null
/// if there is no table `$2`; and whether it may create tables.
const RIGHTS: &str = "
SELECT (
    SELECT bool_and(has_table_privilege(c.oid, needed))
    FROM pg_catalog.pg_class c, unnest('{SELECT, INSERT, UPDATE, DELETE}'::text[]) AS needed
    WHERE c.relnamespace = $1::regnamespace
        AND (c.relname = ANY ($3::name[]) OR c.relname = $2::name AND needed = 'SELECT')
    HAVING bool_or(c.relname = $2::name)
), has_schema_privilege($1::regnamespace::oid, 'CREATE')";

/// A set of tables, one of which holds the version of them all.
#[derive(Debug)]
pub struct Layout {
    /// What errors call it.
    pub name: &'static str,
    /// The version that this release reads and writes.
    pub version: i32,
    /// The table that holds the version.
    pub table: &'static str,
    /// The key of the advisory lock that is held while looking for the tables and creating them.
    pub lock: [u8; 8],
    /// Creates the tables and stores the version.
    pub sql: &'static str,
}

struct Schema {
    name: String,
    is_optional: bool,
    is_usable: bool,
    has_tables: bool,
}

impl Layout {
    /// Commits the transaction that `client` is in, and gives the quoted name of the schema.
    pub(super) async fn prepare(&self, client: &Client) -> Result<String, BoxError> {
        let table = self.table;
        self.lock(client).await?;
        let mut path = Vec::new();
        for row in client.query_typed(SEARCH_PATH, &[(&table, Type::TEXT)]).await? {
            path.push(Schema {
                name: escape_identifier(row.try_get(0)?),
                is_optional: row.try_get(1)?,
                is_usable: row.try_get(2)?,
                has_tables: row.try_get(3)?,
            });
        }
        let Schema { name: schema, has_tables, .. } = self.choose(path)?;
        if !has_tables {
            self.create(client, &schema).await?;
        }
        self.check_version(client, &schema).await?;
        client.batch_execute("COMMIT").await?;
        Ok(schema)
    }

    /// As [`Self::prepare`], in a given schema. Says whether the role may use the `tables`, or `None` if there
    /// are none and it may not create them.
    pub(super) async fn prepare_beside(
        &self,
        client: &Client,
        schema: &str,
        tables: &[&str],
    ) -> Result<Option<bool>, BoxError> {
        self.lock(client).await?;
        let values: [(&(dyn ToSql + Sync), _); 3] =
            [(&schema, Type::TEXT), (&self.table, Type::TEXT), (&tables, Type::TEXT_ARRAY)];
        let rights = client.query_typed_one(RIGHTS, &values).await?;
        let is_usable = match (rights.try_get(0)?, rights.try_get(1)?) {
            (may_use @ Some(_), _) | (may_use, false) => may_use,
            (None, true) => self.create(client, schema).await.map(|()| Some(true))?,
        };
        if is_usable == Some(true) {
            self.check_version(client, schema).await?;
        }
        client.batch_execute("COMMIT").await?;
        Ok(is_usable)
    }

    /// `IF NOT EXISTS` fails when two run at once, and would adopt another program's table.
    async fn lock(&self, client: &Client) -> Result<(), BoxError> {
        let lock = format!(
            "SET LOCAL idle_in_transaction_session_timeout = '10s'; SELECT pg_advisory_xact_lock({})",
            i64::from_be_bytes(self.lock)
        );
        Ok(client.batch_execute(&lock).await?)
    }

    async fn create(&self, client: &Client, schema: &str) -> Result<(), BoxError> {
        Ok(client.batch_execute(&format!("SET LOCAL search_path = {schema}; {}", self.sql)).await?)
    }

    async fn check_version(&self, client: &Client, schema: &str) -> Result<(), BoxError> {
        let Self { name, version, table, .. } = *self;
        let stored = format!("SELECT max(version) FROM {schema}.{table}");
        match client.query_typed_one(&stored, &[]).await?.try_get::<_, Option<i32>>(0)? {
            Some(stored) if stored == version => Ok(()),
            Some(stored) if stored > version => {
                Err(format!("its {name} {stored} is newer than this release's, {version}").into())
            }
            _ => Err(format!("the table {table} holds no valid version").into()),
        }
    }

    /// The first schema, unless the path leaves a doubt. Using a later one's tables could write to
    /// another environment, and creating new ones in front of them would hide every grain's state.
    fn choose(&self, path: Vec<Schema>) -> Result<Schema, String> {
        const SETTING: &str = "options=-csearch_path%3DNAME in a URL";
        let mut path = path.into_iter().filter(|schema| schema.is_usable || !schema.is_optional);
        let Some(first) = path.next() else {
            return Err(format!("search_path has no schema: name one, with {SETTING}"));
        };
        let (name, table) = (&first.name, self.table);
        let later = path.find(|schema| schema.has_tables).map(|schema| schema.name);
        match later {
            _ if !first.is_usable => Err(format!(
                "search_path begins with the schema {name}, which does not exist or which this role \
                 has no USAGE of{}: create it and grant that, or name another with {SETTING}",
                later
                    .map(|schema| format!(", and the table {table} is in {schema}"))
                    .unwrap_or_default()
            )),
            Some(later) if !first.has_tables => Err(format!(
                "search_path begins with the schema {name}, but the table {table} is in {later}: set \
                 search_path to {later} alone to use its data, or to {name} alone to start empty, \
                 with {SETTING}"
            )),
            _ => Ok(first),
        }
    }
}
