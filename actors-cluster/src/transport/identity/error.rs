//! Why certificates make no identity.

use std::{error::Error, fmt};

/// Certificates or a key cannot be used. Its text names the cause, and never holds the key.
#[derive(Clone, Debug)]
pub struct IdentityError(pub(super) String);

impl fmt::Display for IdentityError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for IdentityError {}
