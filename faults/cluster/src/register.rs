//! The grain under test, a stored number, in four releases of a program.

use std::time::Duration;

use actors_cluster::prelude::*;
use serde::{Deserialize, Serialize};

use crate::builds::Build;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Release {
    Old,
    New,
    /// Reads version 2 of the state, and writes version 1.
    #[cfg(feature = "unreleased")]
    Bridge,
    /// Writes version 2.
    Reshaped,
}

/// Where a grain is active.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Host {
    pub(crate) silo: usize,
    pub(crate) release: Release,
    pub(crate) build: Build,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Answer {
    /// The value before the call. A write tells it too, so one that is lost or runs twice shows.
    pub(crate) found: u64,
    pub(crate) host: Host,
}

/// Evaluates `$body` with `$module` as the module of a release.
macro_rules! in_release {
    ($release:expr, $module:ident => $body:expr) => {
        match $release {
            Release::Old => in_release!(@ old as $module, $body),
            Release::New => in_release!(@ new as $module, $body),
            #[cfg(feature = "unreleased")]
            Release::Bridge => in_release!(@ bridge as $module, $body),
            Release::Reshaped => in_release!(@ reshaped as $module, $body),
        }
    };
    (@ $actual:ident as $module:ident, $body:expr) => {{
        use $crate::register::$actual as $module;
        $body
    }};
}
pub(crate) use in_release;

/// Where a caller gets its handles.
pub(crate) enum Origin {
    Silo(Silo),
    Client(Client),
}

impl Release {
    /// Writes, or else reads, through this release's handle.
    pub(crate) async fn call(
        self,
        origin: &Origin,
        key: u32,
        write: Option<u64>,
        limit: Duration,
    ) -> Result<Answer, AskError> {
        in_release!(self, release => {
            let register = match origin {
                Origin::Silo(silo) => silo.grain::<release::Register>(key),
                Origin::Client(client) => client.grain::<release::Register>(key),
            };
            match write {
                None => register.read().timeout(limit).await,
                Some(value) => register.swap(value).timeout(limit).await,
            }
        })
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
        pub(super) label: String,
        pub(super) value: u64,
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

/// Version 2 of the state: every field is renamed, and version 1 has room for only one label.
mod second {
    use super::*;

    #[derive(Default, PartialEq, Serialize, Deserialize)]
    pub(crate) struct State {
        pub(super) labels: Vec<String>,
        pub(super) number: u64,
    }

    pub(super) fn upgrade(old: OldRecord<'_>) -> crate::verdict::Result<State> {
        let new::State { label, value } = old.decode()?;
        Ok(State { labels: Vec::from_iter((!label.is_empty()).then_some(label)), number: value })
    }

    /// Careless on purpose: the store must keep the other labels all the same.
    pub(super) fn to_v1(state: &State) -> Option<new::State> {
        let label = state.labels.first().cloned().unwrap_or_default();
        Some(new::State { label, value: state.number })
    }
}

macro_rules! second_version {
    ($module:ident, $($options:tt)*) => {
        pub(crate) mod $module {
            use super::*;

            #[derive(Actor, Grain)]
            #[grain(name = "register", key = u32)]
            pub(crate) struct Register {
                #[state(version = 2, migrate = second::upgrade, $($options)*)]
                pub(crate) state: Stored<second::State>,
                pub(crate) host: Host,
            }

            #[handlers]
            impl Register {
                /// Gives the labels that it replaces.
                pub(crate) fn set_labels(&mut self, labels: Vec<String>) -> Vec<String> {
                    std::mem::replace(&mut self.state.labels, labels)
                }

                pub(crate) fn swap(&mut self, value: u64) -> Answer {
                    let found = std::mem::replace(&mut self.state.number, value);
                    Answer { found, host: self.host }
                }

                pub(crate) fn read(&self) -> Answer {
                    Answer { found: self.state.number, host: self.host }
                }
            }
        }
    };
}

#[cfg(feature = "unreleased")]
second_version!(bridge, write_version = 1, downgrade = second::to_v1);
second_version!(reshaped,);
