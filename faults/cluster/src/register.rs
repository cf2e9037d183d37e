//! The grain under test, a stored number, in two releases of a program.

use std::time::Duration;

use actors_cluster::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Release {
    Old,
    New,
}

/// Where a grain is active.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Host {
    pub(crate) silo: usize,
    pub(crate) release: Release,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Answer {
    /// The value before the call. A write tells it too, so one that is lost or runs twice shows.
    pub(crate) found: u64,
    pub(crate) host: Host,
}

impl Release {
    /// Writes, or else reads, through this release's handle.
    pub(crate) async fn call(
        self,
        silo: &Silo,
        key: u32,
        write: Option<u64>,
        limit: Duration,
    ) -> Result<Answer, AskError> {
        let (old, new) = (|| silo.grain::<old::Register>(key), || silo.grain::<new::Register>(key));
        match (self, write) {
            (Self::Old, None) => old().read().timeout(limit).await,
            (Self::Old, Some(value)) => old().swap(value).timeout(limit).await,
            (Self::New, None) => new().read().timeout(limit).await,
            (Self::New, Some(value)) => new().swap(value).timeout(limit).await,
        }
    }
}

pub(crate) mod old {
    use super::*;

    #[derive(Default, Serialize, Deserialize)]
    pub(crate) struct State {
        value: u64,
    }

    #[derive(Actor, Grain)]
    #[grain(name = "register", key = u32)]
    pub(crate) struct Register {
        #[state]
        pub(crate) state: Stored<State>,
        pub(crate) host: Host,
    }

    #[handlers]
    impl Register {
        pub(crate) fn read(&self) -> Answer {
            Answer { found: self.state.value, host: self.host }
        }

        pub(crate) fn swap(&mut self, value: u64) -> Answer {
            let before = self.read();
            self.state.value = value;
            before
        }
    }
}

/// Adds a field and a handler. They come first, so that nothing keeps its position.
pub(crate) mod new {
    use super::*;

    #[derive(Default, Serialize, Deserialize)]
    pub(crate) struct State {
        #[serde(default)]
        label: String,
        value: u64,
    }

    #[derive(Actor, Grain)]
    #[grain(name = "register", key = u32)]
    pub(crate) struct Register {
        #[state]
        pub(crate) state: Stored<State>,
        pub(crate) host: Host,
    }

    #[handlers]
    impl Register {
        /// Gives the label that it replaces.
        pub(crate) fn relabel(&mut self, label: String) -> String {
            std::mem::replace(&mut self.state.label, label)
        }

        pub(crate) fn swap(&mut self, value: u64) -> Answer {
            Answer { found: std::mem::replace(&mut self.state.value, value), host: self.host }
        }

        pub(crate) fn read(&self) -> Answer {
            Answer { found: self.state.value, host: self.host }
        }
    }
}
