//! What the builders of the store and of membership collect.

use std::{fmt, sync::Arc};

use actors_core::__private::host::BoxError;
use futures::{FutureExt, TryFutureExt};

use super::password::Callback;

const MOST_CONNECTIONS: usize = 1024;

/// How to reach a database.
#[derive(Clone)]
pub struct Settings {
    pub(super) connection: String,
    pub(super) password: Option<Callback>,
    /// The pool's size.
    pub max_connections: usize,
}

impl Settings {
    /// Checks nothing yet.
    pub fn new(connection: &str, max_connections: usize) -> Self {
        Self { connection: connection.to_owned(), password: None, max_connections }
    }

    /// Takes passwords from `callback` instead of the string.
    pub fn set_password<F, E>(&mut self, callback: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<String, E>> + 'static,
        E: Into<BoxError>,
    {
        self.password =
            Some(Arc::new(move || callback().map_err(|error| error.into()).boxed_local()));
    }

    pub(super) fn size(&self) -> Result<usize, BoxError> {
        match self.max_connections {
            size @ 1..=MOST_CONNECTIONS => Ok(size),
            size => {
                Err(format!("max_connections is {size}, but must be 1 to {MOST_CONNECTIONS}")
                    .into())
            }
        }
    }
}

/// Leaves out the string, which may hold a password.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Settings");
        fields.field("max_connections", &self.max_connections).finish_non_exhaustive()
    }
}
