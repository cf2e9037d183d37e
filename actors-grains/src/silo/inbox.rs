//! An operator's view of a grain's inbox.

use std::{
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use actors_core::{__private::host::CallError, AskError, ErrorKind};

use super::Silo;
use crate::{
    Grain, IntoKey,
    codec::MessageBody,
    error::no_groups,
    grain::{GrainInfo, encode_key, name_of},
    messages::Hint,
    persistence::{Storage, groups_of},
    runtime::SiloShared,
    store::{GrainId, groups::MessageRecord},
    sys::date,
    telemetry::log_grain,
};

/// A durable message that has not taken effect yet. Listed by [`Silo::inbox`].
#[derive(Clone, Debug)]
pub struct WaitingMessage {
    id: i64,
    sent: SystemTime,
    handler: String,
    sender: (String, String),
}

impl WaitingMessage {
    fn of(record: &MessageRecord) -> Self {
        let body = MessageBody::decode(&record.body);
        let (handler, (kind, key)) =
            body.map(|body| (body.handler, body.sender)).unwrap_or_default();
        let (sent, sender) = (UNIX_EPOCH + date::span(record.time), (kind.into(), key.into()));
        Self { id: record.id, sent, handler: handler.into(), sender }
    }

    /// Its number, as in the log line `inbox paused` and for [`Silo::discard`].
    pub fn id(&self) -> i64 {
        self.id
    }

    /// When it was sent or, if it was delayed, when it came due.
    pub fn sent(&self) -> SystemTime {
        self.sent
    }

    /// The name of the handler that it is for. It is empty if the message is damaged.
    pub fn handler(&self) -> &str {
        &self.handler
    }

    /// The name of its sender's grain type, and that grain's key as text.
    pub fn sender(&self) -> (&str, &str) {
        (&self.sender.0, &self.sender.1)
    }
}

pub(super) async fn discard(
    silo: &SiloShared,
    info: GrainInfo,
    grain: &GrainId,
    id: i64,
) -> Result<bool, CallError> {
    let discard = silo
        .group_storage()?
        .call(|store| async move { groups_of(&*store)?.discard(grain, id).await });
    let unknown = |error| CallError::maybe_run(ErrorKind::Storage).because(error);
    let was_there = discard.await.map_err(unknown)?;
    if let Some(messages) = silo.messages.get().filter(|_| was_there) {
        log_grain!(warn, info.name, (info.name_of)(grain.key()), id, "message discarded");
        messages.hint(grain, Hint::Resume);
    }
    Ok(was_there)
}

impl Silo {
    /// The first durable messages that wait for a grain, in the order in which they will run.
    ///
    /// It gives at most 1024, or about 1 MiB of them. Delayed ones show once they are due.
    ///
    /// # Errors
    ///
    /// As for [`peek`](Self::peek), and `Unsupported` if the store has no [groups](crate::Store::groups).
    ///
    /// # Cancel safety
    ///
    /// It changes nothing.
    pub fn inbox<G: Grain>(
        &self,
        key: impl IntoKey<G::Key>,
    ) -> impl Future<Output = Result<Vec<WaitingMessage>, AskError>> + Send + 'static {
        self.with_inbox::<G, _, _>(encode_key(&key), "inbox", |_, storage, grain| async move {
            Ok(storage.messages(grain, Vec::new()).await?.iter().map(WaitingMessage::of).collect())
        })
    }

    /// Removes a message from a grain's inbox, and ends any pause of that inbox.
    ///
    /// True means that the message never takes effect. False means that it was not there.
    ///
    /// # Errors
    ///
    /// As for [`inbox`](Self::inbox). After `Storage` the message may have been removed.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, the message may or may not be removed.
    pub fn discard<G: Grain>(
        &self,
        key: impl IntoKey<G::Key>,
        id: i64,
    ) -> impl Future<Output = Result<bool, AskError>> + Send + 'static {
        self.with_inbox::<G, _, _>(encode_key(&key), "discard", move |silo, _, grain| async move {
            discard(&silo, GrainInfo::of::<G>(), &grain, id).await
        })
    }

    /// Does something with a grain's inbox, and names the grain in any error.
    fn with_inbox<G: Grain, T, F>(
        &self,
        key: Result<Box<[u8]>, CallError>,
        action: &'static str,
        act: impl FnOnce(Arc<SiloShared>, Arc<Storage>, GrainId) -> F + Send + 'static,
    ) -> impl Future<Output = Result<T, AskError>> + Send + 'static
    where
        F: Future<Output = Result<T, CallError>> + Send + 'static,
    {
        let silo = Arc::clone(&self.0.catalog.silo);
        async move {
            let outcome = async {
                let grain = GrainId::new(G::__GRAIN.name, key.clone()?);
                let storage = Some(silo.storage()?).filter(|storage| storage.has_groups());
                act(Arc::clone(&silo), Arc::clone(storage.ok_or_else(no_groups)?), grain).await
            };
            outcome.await.map_err(|error| {
                let name = key.ok().and_then(|key| name_of::<G>(&key));
                error.into_error(G::__NAME, name.as_deref(), action)
            })
        }
    }
}
