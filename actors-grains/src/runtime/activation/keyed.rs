//! The host's side of a call with an idempotency key: it is answered from its receipt, or leaves one.
//!
//! `persistence/receipts.rs` has the protocol.

use std::{any::Any, sync::Arc, task::Waker};

use actors_core::__private::host::{BoxError, CallError, Envelope, Header, ReplyTo, StateSeen};

use super::ActivationShared;
use crate::{
    Grain,
    codec::{self, KeyedCall, ReceiptData, ReplyCodec},
    error::{codec_error, unsupported},
    grain::check_whole_turn,
    persistence::{KeyedAsk, WholeTurn},
    store::groups::Receipt,
    sys::date,
    telemetry::{Count, count},
};

/// A call's idempotency key, and the digest of its handler and arguments.
pub(crate) struct CallKey {
    pub(crate) key: Box<[u8]>,
    pub(crate) digest: u64,
}

impl CallKey {
    /// That of a call to the handler with this index, if it can take one.
    pub(crate) fn of<G: Grain>(handler: usize, call: &KeyedCall<'_>) -> Result<Self, CallError> {
        check_whole_turn::<G>(&G::HANDLERS[handler])?;
        codec::check_idempotency_key(call.key).map_err(codec_error)?;
        let digest = codec::digest(call.handler, call.arguments).map_err(codec_error)?;
        Ok(Self { key: call.key.into(), digest })
    }
}

fn keyed_ask(attachment: &dyn Any) -> &KeyedAsk {
    attachment.downcast_ref().expect("a grain's call has no other attachment")
}

impl<G: Grain> ActivationShared<G> {
    /// Has a call carry its key through the mailbox.
    pub(crate) fn attach_key(&self, header: Header, key: &CallKey) -> Result<Header, CallError> {
        self.grain_type.silo.group_storage()?;
        let slot = self.receipts.get_or_init(Arc::default).slot(&key.key);
        Ok(header.with_attachment(Box::new(KeyedAsk { slot, digest: key.digest })))
    }

    pub(super) fn has_read_receipt(&self, attachment: &dyn Any, task: &Waker) -> bool {
        keyed_ask(attachment).slot.is_read(self.pipeline(), task)
    }

    /// Begins the call's turn, unless it is a repeat.
    pub(super) fn begin_keyed_turn(&self, envelope: Envelope<G>) -> Option<Envelope<G>> {
        let (attachment, reply) = envelope.header.attachment().expect("the core has looked");
        let KeyedAsk { slot, digest } = keyed_ask(attachment);
        let index = G::handler_index(&envelope.message);
        let reply_codec = G::__WIRE.and_then(|wire| (wire.reply_codec_of)(index));
        let reply_codec = reply_codec.expect("its arguments could be encoded");
        let receipt = slot.receipt().map(|found| found.filter(|found| found.expires > date::now()));
        let Some(receipt) = receipt.transpose() else {
            reply.keep();
            let (slot, digest) = (Arc::clone(slot), *digest);
            self.pipeline().begin_whole_turn(WholeTurn::Keyed { slot, digest, reply_codec });
            return Some(envelope);
        };
        let answered =
            receipt.and_then(|receipt| put_answer(reply, &receipt, *digest, reply_codec));
        let Envelope { message, header } = envelope;
        codec::drop_caught(message);
        match answered {
            Ok(()) => {
                count(Count::RepeatedCall, G::__NAME, G::HANDLERS[index].name);
                // The receipt may not be committed yet.
                self.pipeline().hold_or_release(header.into_reply(), StateSeen::Latest);
            }
            Err(error) => header.into_reply().fail(error),
        }
        None
    }
}

fn put_answer(
    reply: &ReplyTo,
    receipt: &Receipt,
    digest: u64,
    reply_codec: ReplyCodec,
) -> Result<(), CallError> {
    let unreadable = |cause: BoxError| {
        codec_error(format!("its stored answer cannot be read: {cause}")).into_maybe_run()
    };
    let stored = ReceiptData::decode(&receipt.data).map_err(unreadable)?;
    if stored.digest != digest {
        return Err(unsupported(
            "its idempotency key has been used with another handler or other arguments",
        ));
    }
    (reply_codec.put)(reply, stored.answer).map_err(unreadable)
}
