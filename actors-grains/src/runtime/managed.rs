//! What the admin API needs of a grain type, whose Rust type it does not know.

use std::{any::Any, sync::Arc, time::Duration};

use actors_core::{
    __private::host::{ActorHost, BoxError, CallError, CellRef},
    ErrorKind,
};
use futures::future::{BoxFuture, FutureExt, join_all};

use super::{
    GrainType,
    activation::{Activation, ActivationShared, Repair},
};
use crate::{
    Grain,
    codec::{self, json},
    error::{codec_error, unsupported},
    grain::{GrainInfo, restore, state_format},
    remote::{REPAIR, ReservedCall, member},
    store::Record,
};

/// For a repair to reach its grain's silo.
const SEND_TIMEOUT: Duration = Duration::from_secs(10);

const NON_FINITE: &str =
    "it has an infinity or a NaN, which is shown as `null` and which a replacement would lose";

pub(crate) trait Managed: Send + Sync {
    fn grain_info(&self) -> GrainInfo;
    fn active(&self) -> usize;
    fn active_keys(&self) -> Vec<Arc<[u8]>>;
    fn parse_key(&self, text: &str) -> Result<Box<[u8]>, CallError>;
    fn key_text(&self, key: &[u8]) -> String;
    /// The key of the activation that is this host, if it is of this type.
    fn key_of(&self, host: &dyn ActorHost) -> Option<String>;
    fn cells_of(&self, key: &[u8]) -> Vec<CellRef>;
    /// The record as JSON if it can be shown, and why it cannot be loaded or shown.
    fn show_state(&self, record: &Record) -> (Option<String>, Option<String>);
    /// Ends the key's activations in this silo. `None` if there are none.
    fn end(&self, key: &[u8], kills: bool) -> Option<BoxFuture<'static, ()>>;
    /// The repair that gives a grain this state.
    fn replacement(&self, state: &str) -> Result<Repair, CallError>;
    /// Has the repair made, wherever the grain is.
    fn send_repair(
        self: Arc<Self>,
        key: &[u8],
        repair: Repair,
    ) -> Result<BoxFuture<'static, Result<(), CallError>>, CallError>;
}

/// The record that a commit would write for this state.
fn replacement<G: Grain>(state: &str) -> Result<Repair, BoxError> {
    let (state, format) = (json::parse_state::<G::State>(state)?, state_format::<G>());
    let data = codec::encode_state(&state);
    codec::drop_caught(state);
    let data = data?;
    Ok(match format.downgrade.and_then(|downgrade| downgrade(&data).ok()) {
        Some((version, older)) => Repair::Replace { version, data: older.to_vec().into() },
        None => Repair::Replace { version: format.version, data: data.into() },
    })
}

impl<G: Grain> Managed for GrainType<G> {
    fn grain_info(&self) -> GrainInfo {
        GrainInfo::of::<G>()
    }

    fn active(&self) -> usize {
        self.active.load(std::sync::atomic::Ordering::Relaxed)
    }

    fn active_keys(&self) -> Vec<Arc<[u8]>> {
        self.active_keys()
    }

    fn parse_key(&self, text: &str) -> Result<Box<[u8]>, CallError> {
        json::parse_key::<G::Key>(text).map_err(|cause| codec_error(format!("bad key: {cause}")))
    }

    fn key_text(&self, key: &[u8]) -> String {
        json::key_text::<G::Key>(key)
    }

    fn key_of(&self, host: &dyn ActorHost) -> Option<String> {
        let shared = (host as &dyn Any).downcast_ref::<ActivationShared<G>>()?;
        Some(self.key_text(shared.identity.id.key()))
    }

    fn cells_of(&self, key: &[u8]) -> Vec<CellRef> {
        self.each(key, |activation| activation.route.cell_ref())
    }

    fn show_state(&self, record: &Record) -> (Option<String>, Option<String>) {
        let untyped = || json::pretty(&json::untyped(record.data())?);
        match restore::<G>(record) {
            Ok(state) => {
                let shown = json::pretty(&state).or_else(|_| untyped());
                codec::drop_caught(state);
                shown.map_or_else(
                    |why| (None, Some(format!("it cannot be shown: {why}"))),
                    |it| (Some(it), json::has_non_finite(record.data()).then(|| NON_FINITE.into())),
                )
            }
            Err(error) => {
                (untyped().ok(), Some(error.cause().map_or(error.to_string(), |it| it.to_string())))
            }
        }
    }

    fn end(&self, key: &[u8], kills: bool) -> Option<BoxFuture<'static, ()>> {
        let ends = self.each(key, if kills { Activation::kill } else { Activation::stop });
        (!ends.is_empty()).then(|| join_all(ends).map(drop).boxed())
    }

    fn replacement(&self, state: &str) -> Result<Repair, CallError> {
        if !G::__GRAIN.has_state {
            return Err(unsupported("it has no state"));
        }
        replacement::<G>(state).map_err(|cause| {
            CallError::not_run(ErrorKind::Codec)
                .because(format!("that is no state of this grain: {cause}"))
        })
    }

    fn send_repair(
        self: Arc<Self>,
        key: &[u8],
        repair: Repair,
    ) -> Result<BoxFuture<'static, Result<(), CallError>>, CallError> {
        self.silo.shutdown.admit()?;
        let Some(router) = self.router() else {
            return Ok(self.repair(key, repair, None)?.boxed());
        };
        let call = ReservedCall {
            handler: REPAIR,
            arguments: member::encode(&repair)?,
            timeout: SEND_TIMEOUT,
        };
        Ok(call.ask(router, key).map(|reply| reply.map(drop)).boxed())
    }
}
