//! What travels with a message besides its arguments: where the reply goes, and any metadata.

use std::{
    any::Any,
    fmt,
    mem::ManuallyDrop,
    sync::{Arc, Weak},
};

use crate::{
    cell::reply_channel::{AnyChannel, Progress, ReplyTo},
    telemetry::{CallChain, CallMetadata},
};

/// An envelope's reply channel and metadata. Dropping it fails an ask, as dropping a [`ReplyTo`] does.
///
/// It is as large as the channel alone. Only a call that has metadata allocates more.
pub struct Header(Fields);

enum Fields {
    /// An ask without metadata.
    Ask(Arc<dyn AnyChannel>),
    /// `None` is a tell without metadata.
    Other(Option<Box<(ReplyTo, CallMetadata)>>),
}

const _: () = assert!(size_of::<Header>() == size_of::<ReplyTo>());

impl From<ReplyTo> for Header {
    #[inline]
    fn from(mut reply: ReplyTo) -> Self {
        Self(reply.0.take().map_or(Fields::Other(None), Fields::Ask))
    }
}

impl Header {
    /// For a call that is sent now, from the current span or from a `remote` one.
    #[inline]
    pub fn capture(reply: ReplyTo, remote: Option<&str>) -> Self {
        #[inline(never)]
        fn observed(reply: ReplyTo, remote: Option<&str>) -> Header {
            match CallMetadata::capture(reply.is_ask(), remote) {
                Some(metadata) => Header(Fields::Other(Some(Box::new((reply, metadata))))),
                None => reply.into(),
            }
        }

        if CallMetadata::is_wanted(reply.is_ask()) { observed(reply, remote) } else { reply.into() }
    }

    /// Adds the chain of calls that led to this one, for the host of the actor that gets it.
    pub fn with_call_chain(self, call_chain: CallChain) -> Self {
        self.with_metadata(|metadata| metadata.call_chain = Some(call_chain))
    }

    /// Adds something for that host's turn hooks, which then decide when and whether the turn starts.
    pub fn with_attachment(self, attachment: Box<dyn Any + Send + Sync>) -> Self {
        self.with_metadata(|metadata| metadata.attachment = Some(attachment))
    }

    /// Adds the place where the message goes if it does not run.
    pub(crate) fn with_return_slot(self, slot: Weak<dyn Any + Send + Sync>) -> Self {
        self.with_metadata(|metadata| metadata.return_slot = Some(slot))
    }

    /// What [`Self::with_return_slot`] added, unless its caller has gone.
    pub(super) fn return_slot(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        let Fields::Other(Some(fields)) = &self.0 else { return None };
        fields.1.return_slot.as_ref()?.upgrade()
    }

    fn with_metadata(self, change: impl FnOnce(&mut CallMetadata)) -> Self {
        let (reply, metadata) = self.into_parts();
        let mut metadata = metadata.unwrap_or_default();
        change(&mut metadata);
        Self(Fields::Other(Some(Box::new((reply, metadata)))))
    }

    /// What [`Self::with_attachment`] added, and where the reply goes.
    #[inline]
    pub fn attachment(&self) -> Option<(&dyn Any, &ReplyTo)> {
        let Fields::Other(Some(fields)) = &self.0 else { return None };
        Some((fields.1.attachment.as_deref()?, &fields.0))
    }

    /// `None` for a tell.
    pub(crate) fn channel(&self) -> Option<&dyn AnyChannel> {
        match &self.0 {
            Fields::Ask(channel) => Some(&**channel),
            Fields::Other(fields) => fields.as_ref()?.0.channel(),
        }
    }

    /// Whether a caller wants a reply.
    pub fn is_ask(&self) -> bool {
        self.channel().is_some()
    }

    /// Notes that the message leaves this process. False if it must not.
    pub fn mark_remote(&self) -> bool {
        self.channel().is_none_or(|channel| channel.advance(Progress::Remote))
    }

    /// As [`ReplyTo::keep`].
    pub fn keep_reply(&self) {
        self.channel().inspect(|channel| channel.keep());
    }

    /// Whether it is an ask that an actor's turn in this process made.
    pub fn is_from_a_turn(&self) -> bool {
        self.channel().is_some_and(AnyChannel::is_from_a_turn)
    }

    /// Drops the metadata.
    #[inline]
    pub fn into_reply(self) -> ReplyTo {
        #[cold]
        fn unbox(fields: Option<Box<(ReplyTo, CallMetadata)>>) -> ReplyTo {
            fields.map(|fields| fields.0).unwrap_or_default()
        }

        match self.into_fields() {
            Fields::Ask(channel) => ReplyTo(Some(channel)),
            Fields::Other(None) => ReplyTo::default(),
            Fields::Other(fields) => unbox(fields),
        }
    }

    pub(crate) fn into_parts(self) -> (ReplyTo, Option<CallMetadata>) {
        match self.into_fields() {
            Fields::Other(Some(fields)) => (fields.0, Some(fields.1)),
            fields => (Self(fields).into_reply(), None),
        }
    }

    /// With the caller's trace context, for a call that leaves this process.
    pub fn into_reply_and_trace(self) -> (ReplyTo, String) {
        let (reply, metadata) = self.into_parts();
        (reply, metadata.and_then(CallMetadata::into_trace).unwrap_or_default())
    }

    #[inline]
    fn into_fields(self) -> Fields {
        // Nothing is left to drop, but the compiler would make a call for it in every turn.
        ManuallyDrop::new(self).take()
    }

    #[inline]
    fn take(&mut self) -> Fields {
        std::mem::replace(&mut self.0, Fields::Other(None))
    }
}

impl Drop for Header {
    #[inline]
    fn drop(&mut self) {
        if let Fields::Ask(channel) = self.take() {
            drop(ReplyTo(Some(channel)));
        }
    }
}

impl fmt::Debug for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_ask() { "ask" } else { "tell" })
    }
}
