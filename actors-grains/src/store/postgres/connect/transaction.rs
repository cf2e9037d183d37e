//! How each transaction begins.
//!
//! Nothing is set for a session: behind a pooler that would reach other clients, and miss our own
//! next transaction.

use actors_core::__private::host::BoxError;
use postgres_protocol::escape::escape_literal;
use tokio_postgres::{Client, SimpleQueryMessage};

/// Only a warning says that a commit's wait for a standby was cancelled. The timeout frees the locks,
/// and the place in a pooler, of a client that has frozen.
const FIRST: &str = "
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL client_min_messages = warning;
SET LOCAL idle_in_transaction_session_timeout = '10s';
";

/// A commit that is `local` would not wait for a synchronous standby. The timeout ends statements
/// whose caller has gone.
const LAST: &str = "
SELECT current_setting('transaction_read_only'),
    set_config('synchronous_commit',
        coalesce(nullif(nullif(current_setting('synchronous_commit'), 'off'), 'local'), 'on'), true),
    set_config('statement_timeout',
        coalesce(nullif(current_setting('statement_timeout'), '0'), '30s'), true)";

pub(super) struct Begin(String);

impl Begin {
    /// `locals` are the user's settings, and `setup` is ours.
    pub(super) fn new(locals: &[(&str, String)], setup: &str) -> Self {
        // Unlike `SET`, this takes a list of schemas as one string.
        let set = |(name, value): &(_, String)| {
            format!("SELECT set_config('{name}', {}, true);", escape_literal(value))
        };
        let locals: String = locals.iter().map(set).collect();
        Self(format!("{FIRST}{locals}{setup};{LAST}"))
    }

    /// Takes one round trip. A standby is refused: it would give stale reads and refuse writes for
    /// as long as its connection lasted.
    pub(super) async fn run(&self, client: &Client) -> Result<(), BoxError> {
        let response = client.simple_query(&self.0).await?;
        let read_only = response.iter().rev().find_map(|part| match part {
            SimpleQueryMessage::Row(row) => row.get(0),
            _ => None,
        });
        match read_only {
            Some("off") => Ok(()),
            _ => Err("it is a standby, or read-only".into()),
        }
    }
}
