//! One grain, as the store and as errors name it.

use std::sync::Arc;

use actors_core::{__private::host::CallError, AskError};

use crate::{store::GrainId, telemetry::report_failure};

#[derive(Clone)]
pub(crate) struct Identity {
    pub(crate) id: GrainId,
    /// The name of the Rust type.
    pub(crate) actor: &'static str,
    /// The key as text.
    pub(crate) name: Arc<str>,
}

impl Identity {
    pub(crate) fn report_failure(&self, place: &'static str, cause: &dyn std::fmt::Display) {
        report_failure(self.actor, place, || Some(self.name.to_string()), cause);
    }

    pub(crate) fn error(&self, action: &'static str, error: CallError) -> AskError {
        error.into_error(self.actor, Some(&self.name), action)
    }
}
