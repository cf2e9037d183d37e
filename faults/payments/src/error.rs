//! Why a run did not hold.

use std::{fmt::Display, io};

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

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

/// For `map_err`, on what is promised to succeed.
pub(crate) fn broken(error: impl Display) -> Error {
    Error::Violation(error.to_string())
}
