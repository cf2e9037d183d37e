//! What `#[handlers]` implements, and the turn loop calls.

use futures::future::BoxFuture;

use super::{context::Context, reminder::Reminder, this::This, turn::Turn};
use crate::{
    Directive, Failure, StopReason,
    config::{Handler, Mode},
    error::BoxError,
};

/// The last step of an overlapping turn, which passes the handler's value to `answer!`.
pub type Finish = Box<dyn FnOnce(&mut Turn) + Send>;

/// An overlapping turn.
pub type Overlapping<'a> = BoxFuture<'a, Finish>;

/// Starts interleaved turns. It hides the `&A` that it holds, which is `Send` only for some actors.
pub type Interleaver<'a, M> = Box<dyn Fn(M, &mut Turn) -> Overlapping<'a> + Send + 'a>;

/// Boxes the closure, and gives its parameter a type.
pub fn finish(answer: impl FnOnce(&mut Turn) + Send + 'static) -> Finish {
    Box::new(answer)
}

/// An actor's messages and the code that runs them.
///
/// No function takes `self`, so none shows up among the methods of a user's type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `#[handlers]` block that it satisfies",
    label = "an actor needs handlers",
    note = "write `#[handlers] impl {Self} {{ .. }}` around the methods that callers may ask or tell",
    note = "a generic actor and its arguments must also be `Send + 'static`, and the actor `Sync` if \
            it has an async handler that takes `&self`"
)]
pub trait Handlers: Sized + Send + 'static {
    /// The enum that the mailbox carries.
    type Message: Send + 'static;

    /// Every handler, in the order written, and then the `#[on_reminder]` hook.
    const HANDLERS: &'static [Handler];
    /// How the `#[on_start]` hook runs, if there is one.
    const ON_START: Option<Mode> = None;
    /// How the `#[on_stop]` hook runs, if there is one.
    const ON_STOP: Option<Mode> = None;
    /// How the `#[on_error]` hook runs, if there is one.
    const ON_ERROR: Option<Mode> = None;
    /// Makes the message that runs `#[on_reminder]`, whose reply is a `Result<(), BoxError>`.
    #[allow(clippy::type_complexity)]
    const ON_REMINDER: Option<fn(Box<Reminder>) -> Self::Message> = None;

    /// The place of the message's handler in [`Self::HANDLERS`].
    fn handler_index(message: &Self::Message) -> usize;

    /// Runs a `Sync` or `Blocking` handler, and passes its value to `answer!`.
    fn run_sync(_: &mut Self, _: Self::Message, _: &Context<Self>, _: &mut Turn) {
        wrong_mode()
    }

    /// Runs an `Async` handler, and passes its value to `answer!`.
    fn run_async(
        _: &mut Self,
        _: Self::Message,
        _: &Context<Self>,
        _: &mut Turn,
    ) -> impl Future<Output = ()> + Send {
        async { wrong_mode() }
    }

    /// Lends the state to `Interleaved` handlers.
    fn interleave<'a>(_: &'a Self, _: &'a Context<Self>) -> Interleaver<'a, Self::Message> {
        wrong_mode()
    }

    /// Starts a `Reentrant` handler.
    fn run_reentrant(_: This<Self>, _: Self::Message, _: &mut Turn) -> Overlapping<'static> {
        wrong_mode()
    }

    /// Runs `#[on_start]`. The future of a sync hook is ready at its first poll, as for each hook.
    fn on_start(
        _: &mut Self,
        _: &Context<Self>,
    ) -> impl Future<Output = Result<(), BoxError>> + Send {
        async { wrong_mode() }
    }

    /// Runs `#[on_stop]`.
    fn on_stop(
        _: &mut Self,
        _: &Context<Self>,
        _: &StopReason,
    ) -> impl Future<Output = Result<(), BoxError>> + Send {
        async { wrong_mode() }
    }

    /// Runs `#[on_error]`.
    fn on_error(
        _: &mut Self,
        _: &Context<Self>,
        _: &Failure,
    ) -> impl Future<Output = Directive> + Send {
        async { wrong_mode() }
    }
}

/// The arm of a generated `match` for messages that another function runs.
#[cold]
pub fn wrong_mode() -> ! {
    unreachable!("the turn loop runs each handler in the mode that it declares")
}

/// What `#[on_start]`, `#[on_stop]` and `#[on_reminder]` may return.
#[diagnostic::on_unimplemented(
    message = "a hook cannot return `{Self}`",
    label = "return `()` or `Result<(), E>`",
    note = "`E` must convert into `Box<dyn Error + Send + Sync>`"
)]
pub trait HookResult {
    /// The one form that the turn loop handles.
    fn into_result(self) -> Result<(), BoxError>;
}

#[diagnostic::do_not_recommend]
impl HookResult for () {
    fn into_result(self) -> Result<(), BoxError> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<E: Into<BoxError>> HookResult for Result<(), E> {
    fn into_result(self) -> Result<(), BoxError> {
        self.map_err(Into::into)
    }
}
