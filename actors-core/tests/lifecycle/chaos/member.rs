//! An actor that runs jobs in every kind of handler and hook.

use std::{cell::RefCell, time::Duration};

use actors_core::prelude::*;

use super::{
    job::{ACTORS, Deed, Dice, Job, Mode, Outcome, Player},
    ledger::Origin,
};

thread_local! {
    pub(super) static GROUP: RefCell<Group> = RefCell::default();
}

#[derive(Default)]
pub(super) struct Group {
    pub(super) handles: Vec<MemberHandle>,
    /// States that are past `#[on_start]` and not yet at `#[on_stop]`.
    pub(super) serving: usize,
    pub(super) has_hung: [bool; ACTORS],
}

#[derive(Actor)]
pub(super) struct Member {
    index: usize,
    dice: Dice,
    may_hang: bool,
    kept: Vec<Reply<Outcome>>,
}

impl Member {
    pub(super) fn new(index: usize, dice: Dice, may_hang: bool) -> Self {
        Self { index, dice, may_hang, kept: Vec::new() }
    }

    async fn hook(&mut self, cx: &Context<Self>) -> Outcome {
        // A supervisor's child starts before the next has a handle.
        if GROUP.with_borrow(|group| group.handles.is_empty()) {
            return Ok(());
        }
        let mut job = self.dice.job(self.index, Origin::Hook);
        job.begin();
        // An order to fail would only pass the failure on to the next hook.
        if job.deed == Deed::Fail {
            job.deed = Deed::Panic;
        }
        job.finish(cx).await
    }
}

#[handlers]
impl Member {
    #[on_start]
    async fn start(&mut self, cx: &Context<Self>) -> Outcome {
        if self.may_hang && self.dice.rng.u8(..4) == 0 {
            GROUP.with_borrow_mut(|group| group.has_hung[self.index] = true);
            std::future::pending().await
        }
        self.hook(cx).await.inspect(|()| GROUP.with_borrow_mut(|group| group.serving += 1))
    }

    #[on_stop]
    async fn finish(&mut self, cx: &Context<Self>) -> Outcome {
        GROUP.with_borrow_mut(|group| group.serving -= 1);
        self.hook(cx).await
    }

    #[on_error]
    async fn failed(&mut self, cx: &Context<Self>) -> Directive {
        let _failed_too = self.hook(cx).await;
        match self.dice.rng.u8(..20) {
            0 => Directive::Stop,
            1..8 => Directive::Restart,
            _ => Directive::Resume,
        }
    }

    fn sync(&mut self, job: Job, cx: &Context<Self>) -> Outcome {
        job.begin();
        job.finish_now(cx)
    }

    async fn exclusive(&mut self, job: Job, cx: &Context<Self>) -> Outcome {
        job.begin();
        job.finish(cx).await
    }

    #[interleave]
    async fn interleaved(&self, job: Job, cx: &Context<Self>) -> Outcome {
        job.begin();
        job.finish(cx).await
    }

    #[reentrant]
    async fn reentrant(this: &This<Self>, mut job: Job, cx: &Context<Self>) -> Outcome {
        job.begin();
        job.pause().await;
        this.with(|_| ()).await;
        job.finish(cx).await
    }

    fn keep(&mut self, mut job: Job, reply: Reply<Outcome>, cx: &Context<Self>) {
        job.begin();
        self.kept.push(reply);
        let delay: Duration = job.dice.millis(30);
        match job.dice.rng.bool() {
            true => cx.after(delay, |me| me.answer()),
            false => cx.after(delay, |me| me.answer_reentrant()),
        };
        let _kept_anyway = job.finish_now(cx);
    }

    fn answer(&mut self) {
        self.kept.drain(..).for_each(|reply| reply.send(Ok(())));
    }

    #[reentrant]
    async fn answer_reentrant(this: &This<Self>) {
        this.with(Self::answer).await;
    }
}

impl Player for Member {
    fn peer(_: &Context<Self>, index: usize) -> MemberHandle {
        GROUP.with_borrow(|group| group.handles[index].clone())
    }

    fn call(member: &MemberHandle, job: Job) -> Call<Self, Outcome> {
        match job.mode {
            Mode::Sync => member.sync(job),
            Mode::Async => member.exclusive(job),
            Mode::Interleaved => member.interleaved(job),
            Mode::Reentrant => member.reentrant(job),
            Mode::KeptReply => member.keep(job),
        }
    }
}
