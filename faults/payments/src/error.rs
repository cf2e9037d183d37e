//! Why a run did not hold.

use std::{fmt::Display, io};

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

/// Why a run did not hold.
#[derive(Debug)]
pub enum Error {
    /// A promise was broken.
    Violation(String),
    /// The run itself failed, which must not pass for a finding.
    Run(String),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Run(error.to_string())
    }
}

/// Forgives a shutdown whose last commit failed, as one does that meets a discard or an
/// [`UncertainStore`](crate::UncertainStore). The audit shows whether that lost anything.
pub fn excuse_last_write<E: Display>(shutdown: Result<(), E>) -> Result<(), E> {
    shutdown
        .or_else(|it| if it.to_string().contains("last write failed") { Ok(()) } else { Err(it) })
}

/// For `map_err`, on what is promised to succeed.
pub(crate) fn broken(error: impl Display) -> Error {
    Error::Violation(error.to_string())
}
