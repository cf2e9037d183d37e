//! Random mixtures of every kind of turn, from the mailbox and from endless feeds.

use actors_core::prelude::*;
use fastrand::Rng;
use futures::{future::join_all, stream};
use tokio::{runtime::Builder, time::sleep};

use crate::support::*;

#[derive(Actor)]
struct Mixer;

#[handlers]
impl Mixer {
    async fn exclusive(&mut self, millis: u64) {
        sleep(ms(millis)).await;
    }

    #[interleave]
    async fn interleaved(&self, millis: u64) {
        sleep(ms(millis)).await;
    }

    #[reentrant]
    async fn reentrant(this: &This<Self>, millis: u64) {
        sleep(ms(millis)).await;
        this.with(|_| ()).await;
    }

    fn deferred(&mut self, millis: u64, reply: Reply<()>, cx: &Context<Self>) {
        cx.after(ms(millis), move |me| {
            reply.send(());
            me.interleaved(1)
        });
    }

    fn feed(&mut self, endless: bool, mut rng: Rng, cx: &Context<Self>) {
        match endless {
            true => cx.attach(stream::repeat(()), move |me, _| any_turn(me, &mut rng)),
            false => cx.every(ms(1), move |me| any_turn(me, &mut rng)),
        };
    }
}

fn any_turn(mixer: &MixerHandle, rng: &mut Rng) -> Call<Mixer, ()> {
    let kinds = [MixerHandle::exclusive, MixerHandle::interleaved, MixerHandle::reentrant];
    kinds[rng.usize(..3)](mixer, rng.u64(1..4))
}

async fn mix(seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let options = Options::new().mailbox(rng.usize(1..4)).max_in_flight(rng.usize(1..5));
    let mixer = match rng.bool() {
        true => Mixer.spawn_with(options),
        false => Mixer::pool(2, || Mixer).options(options).spawn(),
    };
    for _ in 0..rng.u8(..4) {
        mixer.feed(rng.bool(), rng.fork()).await.unwrap();
    }
    let mut calls: Vec<_> = (0..10).map(|_| any_turn(&mixer, &mut rng)).collect();
    calls.push(mixer.deferred(rng.u64(..5)));
    for outcome in join_all(calls).await {
        assert!(outcome.is_ok(), "seed {seed}: {outcome:?}");
    }
    within(20_000, mixer.stop()).await;
    assert!(mixer.stopped().await.is_normal(), "seed {seed}");
}

#[test]
fn every_call_is_answered_and_a_stop_ends_whatever_the_feeds_do() {
    let paused = Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    for runtime in [paused, threaded_runtime()] {
        runtime.block_on(join_all((0..300).map(mix)));
    }
}
