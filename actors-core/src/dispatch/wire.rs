//! How a message is taken apart and put together again, for any encoding.
//!
//! `#[handlers]` cannot tell whether its actor is a grain. So it implements [`Wire`] for every codec
//! that carries the actor's types, and those bounds are checked only where a codec is named.

use super::handlers::Handlers;
use crate::error::BoxError;

/// An encoding of calls.
pub trait Codec {
    /// Collects the arguments of one call.
    type Writer;
    /// Holds the arguments of one call.
    type Reader<'a>;
    /// What the codec needs to know about the type of a reply.
    type ReplyCodec;
}

/// A codec that can encode and decode a `T`.
#[diagnostic::on_unimplemented(
    message = "a handler of this grain takes or returns a `{T}`, which cannot be sent to another process",
    label = "needs `{T}: Serialize + DeserializeOwned`",
    note = "for a handle, pass the grain's key instead, and write `cx.grain::<G>(key)` in the handler",
    note = "for a type of your own, derive both",
    note = "or keep the grain in one process with `#[grain(local)]`"
)]
pub trait Carries<T>: Codec {
    /// Adds the argument called `name`.
    fn write(out: &mut Self::Writer, name: &'static str, value: &T) -> Result<(), BoxError>;

    /// Takes the argument called `name`. Arguments are read in the order of their parameters.
    fn read(from: &mut Self::Reader<'_>, name: &'static str) -> Result<T, BoxError>;

    /// Describes a reply of type `T`.
    fn reply_codec() -> Self::ReplyCodec;
}

/// [`Carries`], for the `N`th type in an actor's signatures.
///
/// Without the number, the compiler could not choose between two bounds whose types differ only in
/// their lifetimes, such as `fn(&str)` and `fn(&'static str)`.
pub trait CarriesNth<T, const N: usize>: Codec {
    /// [`Carries::write`].
    fn write(out: &mut Self::Writer, name: &'static str, value: &T) -> Result<(), BoxError>;
    /// [`Carries::read`].
    fn read(from: &mut Self::Reader<'_>, name: &'static str) -> Result<T, BoxError>;
    /// [`Carries::reply_codec`].
    fn reply_codec() -> Self::ReplyCodec;
}

impl<C: Carries<T>, T, const N: usize> CarriesNth<T, N> for C {
    fn write(out: &mut C::Writer, name: &'static str, value: &T) -> Result<(), BoxError> {
        <C as Carries<T>>::write(out, name, value)
    }

    fn read(from: &mut C::Reader<'_>, name: &'static str) -> Result<T, BoxError> {
        <C as Carries<T>>::read(from, name)
    }

    fn reply_codec() -> C::ReplyCodec {
        <C as Carries<T>>::reply_codec()
    }
}

/// An actor whose calls `C` can carry. A `handler` is a place in [`Handlers::HANDLERS`].
pub trait Wire<C: Codec>: Handlers {
    /// Writes each argument of `message`.
    fn write_arguments(message: &Self::Message, out: &mut C::Writer) -> Result<(), BoxError>;

    /// Builds a call to `handler` from its arguments.
    fn read_message(handler: usize, from: &mut C::Reader<'_>) -> Result<Self::Message, BoxError>;

    /// Describes the reply of `handler`. `None` for `#[on_reminder]`, and past the last handler.
    fn reply_codec_of(handler: usize) -> Option<C::ReplyCodec>;
}

/// The error for `#[on_reminder]`, and for a place past the last handler.
#[cold]
pub fn does_not_travel() -> BoxError {
    "this is not a handler that another process can call".into()
}
