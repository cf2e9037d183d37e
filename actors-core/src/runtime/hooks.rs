//! Running `#[on_start]`, `#[on_stop]` and `#[on_error]`.

use futures::FutureExt;

use super::{
    guarded::{Guarded, Interruption},
    runner::Runner,
    start_timeout::limit_start_once_stopping,
};
use crate::{
    Context, Directive, Failure, StopReason,
    cell::{ActorCell, Work, event},
    config::Mode,
    dispatch::Handlers,
    error::BoxError,
    telemetry::{Count, IncidentKind, count},
};

pub(crate) fn log_failure(cell: &ActorCell, failure: &Failure) {
    let (handler, panic) = (failure.handler(), failure.is_panic());
    cell.report(IncidentKind::Failure, failure.place(), &failure.message());
    // Each has a limit of its own, so that a flood of errors hides no panic.
    if panic {
        count(Count::Panic, cell.type_name(), failure.place());
        event!(error, cell, handler, panic, failure = failure.message(), "actor failure");
    } else {
        event!(error, cell, handler, panic, failure = failure.message(), "actor failure");
    }
}

/// For a failure that `#[on_error]` has dealt with.
fn log_resumed(cell: &ActorCell, failure: &Failure) {
    let (handler, panic) = (failure.handler(), failure.is_panic());
    if panic {
        count(Count::Panic, cell.type_name(), failure.place());
        cell.report(IncidentKind::Failure, failure.place(), &failure.message());
        event!(warn, cell, handler, panic, failure = failure.message(), "actor resumed");
    } else {
        event!(debug, cell, handler, panic, failure = failure.message(), "actor resumed");
    }
}

/// A hook with its argument.
trait Hook<A: Handlers>: Send + Sync + 'static {
    type Output: Send + 'static;
    const WORK: Work;
    const MODE: Option<Mode>;

    fn run(&self, state: &mut A, cx: &Context<A>) -> impl Future<Output = Self::Output> + Send;
}

impl<A: Handlers> Hook<A> for () {
    type Output = Result<(), BoxError>;
    const WORK: Work = Work::ON_START;
    const MODE: Option<Mode> = A::ON_START;

    fn run(&self, state: &mut A, cx: &Context<A>) -> impl Future<Output = Self::Output> + Send {
        limit_start_once_stopping(&cx.cell, A::on_start(state, cx)).map(|hook| hook?)
    }
}

impl<A: Handlers> Hook<A> for StopReason {
    type Output = Result<(), BoxError>;
    const WORK: Work = Work::ON_STOP;
    const MODE: Option<Mode> = A::ON_STOP;

    fn run(&self, state: &mut A, cx: &Context<A>) -> impl Future<Output = Self::Output> + Send {
        A::on_stop(state, cx, self)
    }
}

impl<A: Handlers> Hook<A> for Failure {
    type Output = Directive;
    const WORK: Work = Work::ON_ERROR;
    const MODE: Option<Mode> = A::ON_ERROR;

    fn run(&self, state: &mut A, cx: &Context<A>) -> impl Future<Output = Self::Output> + Send {
        A::on_error(state, cx, self)
    }
}

impl<A: Handlers> Runner<A> {
    async fn run_hook<H: Hook<A>>(&mut self, hook: H) -> Result<H::Output, Interruption> {
        self.cx.cell.begin(H::WORK);
        if H::MODE == Some(Mode::Blocking) && !self.cx.cell.is_interrupted() {
            let run = |state: &mut A, cx: &Context<A>, hook: &mut H| {
                hook.run(state, cx).now_or_never().expect("a blocking hook is sync")
            };
            return Ok(self.run_blocking(hook, run).await?.1?);
        }
        let state = self.state.as_mut().expect("the actor has state");
        Guarded::new(hook.run(state, &self.cx), &self.cx.cell, &mut self.scheduler).await
    }

    pub(super) async fn run_on_start(&mut self) -> Result<(), Interruption> {
        Ok(self.run_hook(()).await?.map_err(|error| Failure::error("on_start", error))?)
    }

    /// Gives the reason back, with the hook's failure if it had one.
    pub(super) async fn run_on_stop(&mut self, reason: StopReason) -> StopReason {
        let failure = match self.run_hook(reason.clone()).await {
            Ok(Ok(())) => return reason,
            Ok(Err(error)) => Failure::error("on_stop", error),
            Err(Interruption::Failed(failure) | Interruption::Unhandled(failure)) => failure,
            Err(Interruption::Ended(reason)) => return reason,
        };
        log_failure(&self.cx.cell, &failure);
        reason.and_then(failure)
    }

    /// Decides about a turn's failure, and logs it. `None` if the actor resumes.
    pub(super) async fn handle_failure(
        &mut self,
        interruption: Interruption,
    ) -> Option<(StopReason, Directive)> {
        let (failure, default) = match interruption {
            Interruption::Failed(failure) => (failure, Directive::Restart),
            Interruption::Unhandled(failure) => {
                self.with_hooks(|hooks, _| hooks.after_error());
                (failure, Directive::Resume)
            }
            Interruption::Ended(reason) => return Some((reason, Directive::Stop)),
        };
        // A host would store what the failure has left half changed.
        let must_end = default == Directive::Restart && self.cx.cell.host().is_some();
        let may_wait = A::ON_ERROR.is_some_and(|mode| mode != Mode::Sync);
        if must_end {
            self.with_hooks(|hooks, state| hooks.after_failure(state));
        } else if may_wait && !self.cx.cell.is_exit_requested() {
            self.with_hooks(|hooks, state| hooks.before_long_turn(state, None));
        }
        let decision = match A::ON_ERROR {
            None => Ok(default),
            Some(_) => self.run_hook(failure.clone()).await,
        };
        if A::ON_ERROR.is_some() && !must_end && matches!(decision, Ok(Directive::Resume)) {
            log_resumed(&self.cx.cell, &failure);
        } else {
            log_failure(&self.cx.cell, &failure);
        }
        match decision {
            _ if must_end => {}
            Ok(Directive::Resume) => self.cx.cell.complete_step(),
            Err(Interruption::Ended(_)) => {}
            _ => self.with_hooks(|hooks, state| hooks.after_failure(state)),
        }
        let directive = match decision {
            Ok(directive) => directive,
            Err(Interruption::Ended(reason)) => return Some((reason, Directive::Stop)),
            Err(Interruption::Failed(second) | Interruption::Unhandled(second)) => {
                log_failure(&self.cx.cell, &second);
                return Some((StopReason::Failed(failure.and_then(&second)), Directive::Restart));
            }
        };
        (must_end || directive != Directive::Resume)
            .then_some((StopReason::Failed(failure), directive))
    }
}
