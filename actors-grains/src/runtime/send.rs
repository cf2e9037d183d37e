//! Turns a call into a durable message of the turn that is running.

use std::{sync::Arc, time::Duration};

use actors_core::{
    __private::host::{BoxError, CallError, Header, ReplyTo, into_parts, stateless_turn},
    Call,
};

use super::{activation::ActivationShared, route::GrainRoute, transaction::refuses_send};
use crate::{
    Grain,
    codec::{self, Arguments, MessageBody},
    error::{codec_error, unsupported},
    grain::check_whole_turn,
    store::groups::NewMessage,
    sys::date,
};

impl<G: Grain> ActivationShared<G> {
    pub(super) fn send<B: Grain, R>(&self, call: Call<B, R>, delay: Duration) {
        if refuses_send() {
            return;
        }
        match (self.message_for(call, delay), stateless_turn()) {
            (Ok(message), None) => self.pipeline().send(message),
            (Ok(message), Some(turn)) => self.pipeline().send_from_stateless_turn(turn, message),
            (Err(error), _) => self.pipeline().refuse_turn(error),
        }
    }

    fn message_for<B: Grain, R>(
        &self,
        call: Call<B, R>,
        delay: Duration,
    ) -> Result<NewMessage, CallError> {
        let (handle, message, _) = into_parts(call);
        let GrainRoute { grain_type, key, .. } = GrainRoute::of(&handle)?;
        if !Arc::ptr_eq(&grain_type.silo, &self.grain_type.silo) {
            let cause =
                "a durable message cannot go through a handle from another silo; use `cx.grain`";
            return Err(unsupported(cause));
        }
        let index = B::handler_index(&message);
        let (wire, handler) =
            (check_whole_turn::<B>(&B::HANDLERS[index])?, B::HANDLERS[index].name);
        let encode = || {
            let mut arguments = Arguments::default();
            (wire.write_arguments)(&message, &mut arguments)?;
            let arguments = codec::limit_item(arguments.bytes)?;
            // Arguments that cannot be read would pause the receiver's inbox.
            (wire.read_message)(index, &mut &*arguments)?;
            Ok(arguments)
        };
        let arguments = &encode().map_err(|cause: BoxError| {
            codec_error(format!(
                "the message to `{}::{handler}` cannot be stored: {cause}",
                B::__NAME
            ))
        })?;
        let (_, trace) = &Header::capture(ReplyTo::default(), None).into_reply_and_trace();
        let sender = (G::__GRAIN.name, &*self.identity.name);
        let body = MessageBody { handler, arguments, sender, trace }.encode();
        let is_delayed = !delay.is_zero();
        let time = if is_delayed { date::after(delay) } else { date::now() };
        Ok(NewMessage { is_delayed, ..NewMessage::new(grain_type.id_of(key), time, body) })
    }
}
