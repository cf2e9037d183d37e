//! What stands behind `Ask::from_fn` and `Tell::from_fn`.

use std::{
    future::ready,
    pin::{Pin, pin},
    task::{Context, Poll, Waker},
};

use super::{ErasedCall, Limited, Telling};
use crate::{
    AskError, ErrorKind, TellError,
    call::deadline::Deadline,
    config::{CallTimeout, Settings},
};

pub(super) struct MockTell<F>(pub(super) F);

impl<F: Future<Output = Result<(), TellError>> + Send + 'static> Telling for MockTell<F> {
    fn tell(self: Box<Self>) -> ErasedCall<(), TellError> {
        Mock::erased(self.0, || TellError::new(ErrorKind::Timeout, false))
    }

    fn try_tell(self: Box<Self>) -> Result<(), TellError> {
        let accepted = pin!(tokio::task::unconstrained(self.0));
        match accepted.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(outcome) => outcome,
            Poll::Pending => Err(TellError::new(ErrorKind::Full, false)),
        }
    }
}

pin_project_lite::pin_project! {
    /// A mock's future under a deadline.
    pub(super) struct Mock<F, E> {
        #[pin]
        future: F,
        limit: CallTimeout,
        deadline: Deadline,
        timed_out: fn() -> E,
    }
}

impl<F: Future<Output = Result<R, E>> + Send + 'static, R, E: 'static> Mock<F, E> {
    pub(super) fn erased(future: F, timed_out: fn() -> E) -> ErasedCall<R, E> {
        ErasedCall::new(Self {
            future,
            limit: CallTimeout::Default,
            deadline: Deadline::default(),
            timed_out,
        })
    }
}

impl<F: Future<Output = Result<R, E>>, R, E> Future for Mock<F, E> {
    type Output = Result<R, E>;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        if let Poll::Ready(outcome) = this.future.poll(task) {
            return Poll::Ready(outcome);
        }
        if this.deadline.is_running() {
            return this.deadline.poll(task.waker(), None).map(|_| Err((this.timed_out)()));
        }
        if let Some(timeout) = this.limit.or(|| Settings::DEFAULT.ask_timeout) {
            this.deadline.start(timeout, task.waker(), || None);
        }
        Poll::Pending
    }
}

impl<F: Future<Output = Result<R, E>> + Send, R, E> Limited for Mock<F, E> {
    fn set_limit(self: Pin<&mut Self>, limit: CallTimeout) {
        *self.project().limit = limit;
    }
}

/// What the function of [`Ask::from_fn`](crate::Ask::from_fn) may return.
/// `Marker` tells the forms apart.
pub trait AskMock<R, Marker> {
    /// The reply as a future.
    fn into_reply(self) -> impl Future<Output = Result<R, AskError>> + Send + 'static;
}

impl<R: Send + 'static> AskMock<R, ()> for Result<R, AskError> {
    fn into_reply(self) -> impl Future<Output = Self> + Send + 'static {
        ready(self)
    }
}

impl<R, F: Future<Output = Result<R, AskError>> + Send + 'static> AskMock<R, fn()> for F {
    fn into_reply(self) -> impl Future<Output = F::Output> + Send + 'static {
        self
    }
}

/// What the function of [`Tell::from_fn`](crate::Tell::from_fn) may return.
/// `Marker` tells the forms apart.
pub trait TellMock<Marker> {
    /// The outcome as a future.
    fn into_acceptance(self) -> impl Future<Output = Result<(), TellError>> + Send + 'static;
}

impl TellMock<()> for () {
    fn into_acceptance(self) -> impl Future<Output = Result<(), TellError>> + Send + 'static {
        ready(Ok(()))
    }
}

impl TellMock<()> for Result<(), TellError> {
    fn into_acceptance(self) -> impl Future<Output = Self> + Send + 'static {
        ready(self)
    }
}

impl<F: Future<Output = Result<(), TellError>> + Send + 'static> TellMock<fn()> for F {
    fn into_acceptance(self) -> impl Future<Output = F::Output> + Send + 'static {
        self
    }
}
