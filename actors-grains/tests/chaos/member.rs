//! A grain that runs jobs in every kind of handler and hook, and stores their ids.

use std::{cell::RefCell, time::Duration};

use actors_grains::prelude::*;
use tokio::time::{Instant, sleep};

use crate::{
    job::{Deed, Dice, Job, Mode, Outcome, Player},
    ledger::{self, Origin},
};

pub(crate) const IDLE_TIMEOUT: Duration = Duration::from_millis(30);

thread_local! {
    pub(crate) static GROUP: RefCell<Group> = RefCell::default();
}

#[derive(Default)]
pub(crate) struct Group {
    /// Whether a turn that fails may have changed the state.
    pub(crate) may_spoil: bool,
    /// Whether idleness is the one reason that there can be for a passivation.
    pub(crate) only_idles: bool,
    /// States that are past `#[on_start]` and not yet at `#[on_stop]`.
    pub(crate) serving: usize,
}

#[derive(Actor, Grain)]
#[actor(mailbox = 8, max_in_flight = 4, ask_timeout = "100ms", stop_timeout = "5s")]
#[grain(name = "member", local)]
pub(crate) struct Member {
    /// The last job that wrote. The ledger links it to the earlier ones, which keeps the state small.
    #[state]
    last: Stored<Option<usize>>,
    index: usize,
    dice: Dice,
    kept: Vec<Reply<Outcome>>,
    last_item: Option<Instant>,
}

impl Member {
    pub(crate) fn new(last: Stored<Option<usize>>, cx: &Context<Self>, dice: Dice) -> Self {
        Self { last, index: cx.key().parse().unwrap(), dice, kept: Vec::new(), last_item: None }
    }

    fn write(&mut self, job: &mut Job) {
        if ledger::entry(job.id, |it| it.origin == Origin::Item) {
            self.last_item = Some(Instant::now());
        }
        let may_write = !job.deed.is_failure() || GROUP.with_borrow(|group| group.may_spoil);
        if may_write && job.dice.rng.u8(..4) > 0 {
            let before = self.last.replace(job.id);
            ledger::entry(job.id, |it| (it.has_written, it.written_after) = (true, before));
        }
    }

    async fn hook(&mut self, cx: &Context<Self>) -> Outcome {
        // Hooks that activate each other's grains in no time would stop the clock.
        sleep(Duration::from_millis(1)).await;
        let mut job = self.dice.job(self.index, Origin::Hook);
        job.begin();
        // An order to fail would only pass the failure on.
        if job.deed == Deed::Fail {
            job.deed = Deed::Panic;
        }
        self.write(&mut job);
        job.finish(cx).await
    }
}

#[handlers]
impl Member {
    #[on_start]
    async fn start(&mut self, cx: &Context<Self>) -> Outcome {
        self.hook(cx).await.inspect(|()| GROUP.with_borrow_mut(|group| group.serving += 1))
    }

    #[on_stop]
    async fn finish(&mut self, cx: &Context<Self>) -> Outcome {
        let is_idle = self.last_item.is_none_or(|item| item.elapsed() >= IDLE_TIMEOUT);
        GROUP.with_borrow_mut(|group| {
            ledger::expect(is_idle || !group.only_idles, "a stream's items are activity");
            group.serving -= 1;
        });
        self.hook(cx).await
    }

    #[on_error]
    fn failed(&mut self) -> Directive {
        [Directive::Resume, Directive::Restart, Directive::Stop][self.dice.rng.usize(..3)]
    }

    fn sync(&mut self, mut job: Job, cx: &Context<Self>) -> Outcome {
        job.begin();
        self.write(&mut job);
        job.finish_now(cx)
    }

    async fn exclusive(&mut self, mut job: Job, cx: &Context<Self>) -> Outcome {
        job.begin();
        job.pause().await;
        self.write(&mut job);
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
        this.with(|me| me.write(&mut job)).await;
        job.finish(cx).await
    }

    fn keep(&mut self, mut job: Job, reply: Reply<Outcome>, cx: &Context<Self>) {
        job.begin();
        self.write(&mut job);
        self.kept.push(reply);
        let delay = job.dice.millis(50);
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
    fn peer(cx: &Context<Self>, index: usize) -> MemberHandle {
        cx.grain::<Self>(index.to_string())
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
