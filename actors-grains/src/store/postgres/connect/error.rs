//! What the driver's errors mean, and their text.

use std::error::Error;

use actors_core::__private::host::BoxError;
use tokio_postgres::error::{DbError, SqlState};

use crate::sys::tls::explain_nested;

/// How poolers say that they are full. They have no SQLSTATE for it.
const FULL: [&str; 3] = [
    "no more connections allowed",
    "client connections exceeded",
    "max client connections reached",
];

/// Why there is no new connection.
#[derive(Debug)]
pub(super) struct Failure {
    pub(super) text: String,
    /// A server has no room for now, so waiting may help.
    pub(super) is_full: bool,
}

impl Failure {
    /// The failure of several attempts.
    pub(super) fn of_all(all: Vec<Self>) -> Self {
        let mut texts: Vec<_> = all.iter().map(|failure| failure.text.as_str()).collect();
        texts.dedup();
        Self { text: texts.join("; "), is_full: all.iter().any(|failure| failure.is_full) }
    }
}

impl<E: Into<BoxError>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let is_full = refusal(&*error).is_some_and(|refusal| {
            let message = refusal.message().to_ascii_lowercase();
            *refusal.code() == SqlState::TOO_MANY_CONNECTIONS
                || FULL.iter().any(|words| message.contains(words))
        });
        Self { text: causes(&*error), is_full }
    }
}

fn refusal<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a DbError> {
    error.downcast_ref().and_then(tokio_postgres::Error::as_db_error)
}

/// The driver's own text is as short as "db error". The server's detail can quote rows, so it goes.
pub(super) fn causes(error: &(dyn Error + 'static)) -> String {
    if let Some(refusal) = refusal(error) {
        let advice = if *refusal.code() == SqlState::INSUFFICIENT_PRIVILEGE {
            "; \"Roles\" in the manual's docs/postgres.md has the SQL for tables and grants"
        } else {
            ""
        };
        return format!("{} (SQLSTATE {}){advice}", refusal.message(), refusal.code().code());
    }
    if let Some(cause) = explain_nested(error) {
        return format!("TLS failed: {cause}");
    }
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
