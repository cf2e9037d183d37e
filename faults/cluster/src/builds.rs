//! The two builds of this program: against this tree's libraries, and against the last release's.

use std::{env, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::verdict::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Build {
    LastRelease,
    ThisTree,
}

impl Build {
    /// `runs.sh` adds the commit to the version of the last release's workspace.
    pub(crate) fn own() -> Self {
        if env!("CARGO_PKG_VERSION").contains('+') { Self::LastRelease } else { Self::ThisTree }
    }

    pub(crate) fn program(self) -> Result<PathBuf> {
        Ok(match self {
            Self::ThisTree => env::current_exe()?,
            Self::LastRelease => env::var_os("FAULTS_LAST_RELEASE")
                .ok_or("FAULTS_LAST_RELEASE must name the older program; run scripts/faults")?
                .into(),
        })
    }
}
