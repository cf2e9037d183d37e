//! The adapter that lets one workload run on every framework.
//!
//! Each peer has its default Cargo features. A peer whose mailbox can be bounded gets the same
//! bound as ours, which is larger than kameo's and actix's own defaults. Only ours and
//! `loop-timeout` put a deadline on a call.

mod actix;
mod caller_runs;
mod channel_loop;
mod kameo;
mod ours;
mod ractor;
mod xtra;

pub(crate) use self::{
    actix::Actix,
    caller_runs::CallerRuns,
    channel_loop::{Loop, LoopWithTimeout},
    kameo::Kameo,
    ours::Ours,
    ractor::Ractor,
    xtra::Xtra,
};
use crate::{
    behavior::{AsyncBehavior, Behavior},
    row::Row,
    run::Result,
    stage::Stage,
};

const MAILBOX: usize = 1024;

/// Hosts a [`Behavior`] or an [`AsyncBehavior`] as an actor.
///
/// A call that fails panics, which fails the run.
pub(crate) trait Framework: 'static {
    const NAME: &str;
    const STAGE: Stage = Stage::Tokio;

    type Handle<B: Behavior>: Clone + Send + Sync + 'static;

    fn spawn<B: Behavior>(behavior: B) -> impl Future<Output = Self::Handle<B>> + Send;

    /// Returns once the message is queued.
    fn tell<B: Behavior>(
        actor: &Self::Handle<B>,
        message: B::Message,
    ) -> impl Future<Output = ()> + Send;

    /// Returns the handler's reply.
    fn ask<B: Behavior>(
        actor: &Self::Handle<B>,
        message: B::Message,
    ) -> impl Future<Output = u64> + Send;

    /// Has the actor stop once it has handled its messages. `actor` is its only handle.
    fn retire<B: Behavior>(actor: Self::Handle<B>) {
        drop(actor);
    }

    type AsyncHandle<B: AsyncBehavior>: Clone + Send + Sync + 'static;

    fn spawn_async<B: AsyncBehavior>(
        behavior: B,
    ) -> impl Future<Output = Self::AsyncHandle<B>> + Send;

    fn tell_async<B: AsyncBehavior>(
        actor: &Self::AsyncHandle<B>,
        message: B::Message,
    ) -> impl Future<Output = ()> + Send;

    fn ask_async<B: AsyncBehavior>(
        actor: &Self::AsyncHandle<B>,
        message: B::Message,
    ) -> impl Future<Output = u64> + Send;
}

/// A measurement that can be taken of any framework.
pub(crate) trait Workload: Copy + 'static {
    /// Adds `F` to the contenders of `row`.
    fn add<F: Framework>(self, row: &mut Row<'_>);

    /// Measures `O`, which is one of our modes, beside every other framework.
    fn measure<O: Framework>(self, row: Row<'_>) -> Result {
        struct Adding<'a, W>(W, Row<'a>);

        impl<W: Workload> Visitor for Adding<'_, W> {
            fn visit<F: Framework>(&mut self) {
                self.0.add::<F>(&mut self.1);
            }
        }

        let mut adding = Adding(self, row);
        visit_frameworks::<O>(&mut adding);
        adding.1.measure()
    }
}

/// A closure that is generic over the framework.
pub(crate) trait Visitor {
    fn visit<F: Framework>(&mut self);
}

/// Visits `O`, which is one of our modes, and then every other framework.
pub(crate) fn visit_frameworks<O: Framework>(visitor: &mut impl Visitor) {
    visitor.visit::<O>();
    visitor.visit::<Actix>();
    visitor.visit::<Kameo>();
    visitor.visit::<Ractor>();
    visitor.visit::<Xtra>();
    visitor.visit::<Loop>();
    visitor.visit::<LoopWithTimeout>();
}
