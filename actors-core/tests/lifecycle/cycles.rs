//! Actors that wait for each other.

use actors_core::prelude::*;
use futures::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use tokio::time::{Instant, sleep};

use crate::support::*;

type Outcome = Result<(), AskError>;
type Job = BoxFuture<'static, Outcome>;

#[derive(Actor, Default)]
struct Node {
    pings: u32,
    at_start: Option<Job>,
    at_stop: Option<Job>,
    kept: Vec<Reply<()>>,
}

#[handlers]
impl Node {
    fn ping(&mut self) -> u32 {
        self.pings += 1;
        self.pings
    }

    async fn run(&mut self, job: Job) -> Outcome {
        job.await
    }

    #[blocking]
    #[allow(clippy::boxed_local, reason = "a message cannot hold its own type inline")]
    fn ask_blocking(&mut self, call: Box<Call<Node, Outcome>>) -> Outcome {
        call.blocking_ask()?
    }

    async fn begin(&mut self, call: Box<Call<Node, Outcome>>) -> Job {
        let mut call = Box::into_pin(call);
        assert!(futures::poll!(&mut call).is_pending());
        async { call.await? }.boxed()
    }

    fn answer_from_a_task(&mut self, millis: u64, reply: Reply<()>) {
        tokio::spawn(sleep(ms(millis)).map(|()| reply.send(())));
    }

    #[reentrant]
    async fn answer_aside(_this: &This<Self>, millis: u64) {
        sleep(ms(millis)).await;
    }

    fn keep(&mut self, reply: Reply<()>) {
        self.kept.push(reply);
    }

    #[on_start]
    async fn start(&mut self) -> Outcome {
        let Some(job) = self.at_start.take() else { return Ok(()) };
        job.await
    }

    #[on_stop]
    async fn finish(&mut self) -> Outcome {
        let Some(job) = self.at_stop.take() else { return Ok(()) };
        job.await
    }
}

fn nodes<const N: usize>() -> [NodeHandle; N] {
    ["a", "b", "c"][..N]
        .iter()
        .map(|name| Node::default().spawn_with(Options::new().name(*name).mailbox(1)))
        .collect::<Vec<_>>()
        .try_into()
        .unwrap()
}

fn ping(node: &NodeHandle) -> Job {
    node.ping().map(|outcome| outcome.map(drop)).boxed()
}

fn via(node: &NodeHandle, job: Job) -> Job {
    node.run(job).map(|outcome| outcome?).boxed()
}

fn after(millis: u64, job: Job) -> Job {
    async move {
        sleep(ms(millis)).await;
        job.await
    }
    .boxed()
}

fn tell(node: &NodeHandle) -> Job {
    node.ping().tell().map(|outcome| Ok(outcome?)).boxed()
}

fn stop(node: &NodeHandle) -> Job {
    let node = node.clone();
    async move {
        node.stop().await;
        Ok(())
    }
    .boxed()
}

async fn kinds<const N: usize>(jobs: [Job; N]) -> Vec<ErrorKind> {
    within(100, join_all(jobs)).await.into_iter().filter_map(|it| Some(it.err()?.kind())).collect()
}

#[tokio::test(start_paused = true)]
async fn the_call_that_closes_a_cycle_fails_at_once_and_never_runs() {
    let [a, b, c] = nodes();
    for job in [ping(&a), via(&b, ping(&a)), via(&b, via(&c, ping(&a)))] {
        assert_eq!(fault(within(1, via(&a, job)).await), (ErrorKind::Deadlock, false));
    }
    for node in [a, b, c] {
        assert_eq!(node.ping().await.unwrap(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn the_error_names_the_cycle_and_no_bystander() {
    let [a, b, c] = nodes();
    let error = via(&c, via(&a, via(&b, ping(&a)))).await.unwrap_err();
    let cycle = error.to_string();
    let mentions = [a, b, c].map(|node| cycle.matches(&node.id().to_string()).count());
    assert_eq!((mentions, cycle.matches("`run`").count()), ([1, 2, 0], 2), "{cycle}");
}

#[tokio::test(start_paused = true)]
async fn of_two_actors_that_ask_each_other_at_once_one_fails() {
    let [a, b] = nodes();
    let both = [via(&a, after(5, ping(&b))), via(&b, after(5, ping(&a)))];
    assert_eq!(kinds(both).await, [ErrorKind::Deadlock]);
    assert_eq!(a.ping().await.unwrap() + b.ping().await.unwrap(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_tell_is_part_of_a_cycle_only_while_it_waits_for_room() {
    let [a, b] = nodes();
    via(&a, via(&b, tell(&a))).await.unwrap();
    let twice = |node| {
        let (first, second) = (tell(node), tell(node));
        async { first.await.and(second.await) }.boxed()
    };
    assert_eq!(kinds([via(&a, twice(&a))]).await, [ErrorKind::Deadlock]);
    assert_eq!(kinds([via(&a, via(&b, twice(&a)))]).await, [ErrorKind::Deadlock]);
    let both = [via(&a, after(5, twice(&b))), via(&b, after(5, twice(&a)))];
    assert_eq!(kinds(both).await, [ErrorKind::Deadlock]);
    assert_eq!(a.ping().await.unwrap() + b.ping().await.unwrap(), 8);
}

#[tokio::test(start_paused = true)]
async fn actors_that_stop_each_other_both_end() {
    let [a, b] = nodes();
    assert_eq!(kinds([via(&a, after(5, stop(&b))), via(&b, after(5, stop(&a)))]).await, []);
    assert!(within(1, a.stopped()).await.is_normal() && within(1, b.stopped()).await.is_normal());
}

#[tokio::test(start_paused = true)]
async fn in_a_cycle_of_a_stop_and_an_ask_the_ask_fails_whichever_came_first() {
    for (stops, asks) in [(5, 10), (10, 5)] {
        let [a, b] = nodes();
        let both = [via(&a, after(stops, stop(&b))), via(&b, after(asks, ping(&a)))];
        assert_eq!(kinds(both).await, [ErrorKind::Deadlock]);
        assert_eq!(a.ping().await.unwrap(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn stopping_the_actor_that_is_asking_does_not_hang() {
    let [a, b] = nodes();
    assert_eq!(kinds([via(&a, via(&b, stop(&a)))]).await, []);
    assert!(within(1, a.stopped()).await.is_normal());
}

#[tokio::test(start_paused = true)]
async fn hooks_take_part_in_cycles() {
    let [a] = nodes();
    let starter = Node::spawn_cyclic(|me| {
        let me = me.clone();
        let call_back = async move { ping(&me.upgrade().unwrap()).await };
        Node { at_start: Some(via(&a, call_back.boxed())), ..Node::default() }
    });
    let error = within(1, starter.started()).await.unwrap_err();
    let cause = std::error::Error::source(error.failure()).unwrap();
    assert_eq!(cause.downcast_ref::<AskError>().unwrap().kind(), ErrorKind::Deadlock);

    let child = Node { at_stop: Some(ping(&a)), ..Node::default() }.spawn();
    within(1, via(&a, stop(&child))).await.unwrap();
    let reason = child.stopped().await;
    assert!(reason.failure().unwrap().message().contains("`on_stop`"), "{reason}");
}

#[tokio::test]
async fn blocking_handlers_take_part_in_cycles() {
    let [a, b] = nodes();
    for call in [a.run(ping(&b)), b.run(ping(&a)), b.ask_blocking(a.run(ping(&b)).into())] {
        assert_eq!(fault(a.ask_blocking(call.into()).await.unwrap()), (ErrorKind::Deadlock, false));
    }
}

#[tokio::test(start_paused = true)]
async fn in_a_fan_out_only_the_calls_in_a_cycle_fail() {
    let [a, b, c] = nodes();
    // Past 30 futures, `join_all` gives each a waker of its own.
    let jobs: Vec<_> =
        (0..100).map(|n| if n % 10 == 0 { via(&b, ping(&a)) } else { ping(&c) }).collect();
    let fan_out = async {
        for (n, outcome) in join_all(jobs).await.into_iter().enumerate() {
            assert_eq!(
                outcome.err().map(|it| it.kind()),
                (n % 10 == 0).then_some(ErrorKind::Deadlock)
            );
        }
        Ok(())
    };
    within(1, via(&a, fan_out.boxed())).await.unwrap();
    assert_eq!(a.ping().await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_outlives_its_turn_is_the_wait_of_whoever_polls_it_next() {
    let [a, b, c] = nodes();
    let moved = a.begin(b.run(after(5, ping(&a))).into()).await.unwrap();
    within(10, via(&c, moved)).await.unwrap();
    for next in [&a, &c] {
        let moved = a.begin(b.run(after(5, ping(next))).into()).await.unwrap();
        assert_eq!(kinds([via(next, moved)]).await, [ErrorKind::Deadlock]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_was_given_up_is_no_wait() {
    let [a, b] = nodes();
    let slow = b.run(after(10, ping(&a))).timeout(ms(2));
    let give_up = async {
        assert_eq!(fault(slow.await).0, ErrorKind::Timeout);
        after(20, async { Ok(()) }.boxed()).await
    };
    via(&a, give_up.boxed()).await.unwrap();
    assert_eq!(a.ping().await.unwrap(), 2);
}

#[test]
fn asking_the_actor_that_was_just_answered_is_no_cycle() {
    let one_thread = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    for runtime in [one_thread, threaded_runtime()] {
        runtime.block_on(async {
            let [a, b] = [(); 2].map(|()| Node::default().spawn());
            for _ in 0..3000 {
                let (answered, asks_back) = (b.ping(), b.run(ping(&a)));
                let (done, outcome) = tokio::sync::oneshot::channel();
                let job = async move {
                    let mut answered = Box::pin(answered);
                    let early = futures::poll!(&mut answered);
                    tokio::spawn(async { done.send(asks_back.await) });
                    match early {
                        std::task::Poll::Ready(outcome) => outcome.map(drop),
                        std::task::Poll::Pending => answered.await.map(drop),
                    }
                };
                via(&a, job.boxed()).await.unwrap();
                outcome.await.unwrap().unwrap().unwrap();
            }
        });
    }
}

#[tokio::test(start_paused = true)]
async fn a_cycle_through_a_spawned_task_or_a_pool_times_out() {
    let ([a], pool) = (nodes(), Node::pool(1, Node::default).spawn());
    let call_back = || a.ping().timeout(ms(50)).map(|outcome| outcome.map(drop)).boxed();
    let in_a_task = call_back();
    let spawned = async { tokio::spawn(in_a_task).await.unwrap() };
    assert_eq!(kinds([via(&a, spawned.boxed())]).await, [ErrorKind::Timeout]);
    assert_eq!(kinds([via(&a, via(&pool, call_back()))]).await, [ErrorKind::Timeout]);
}

type LateAnswer = fn(&NodeHandle, u64) -> Call<Node, ()>;

const LATE_ANSWERS: [LateAnswer; 2] = [NodeHandle::answer_from_a_task, NodeHandle::answer_aside];

#[tokio::test(start_paused = true)]
async fn a_cycle_whose_answer_may_come_by_itself_has_a_second_to_end() {
    for answer in LATE_ANSWERS {
        for (millis, fails) in [(100, false), (1004, false), (1006, true)] {
            let ([a, b], began) = (nodes(), Instant::now());
            let asks_back = after(1, via(&b, after(4, ping(&a)))).map(|it| (it, began.elapsed()));
            let (answered, (asked_back, took)) =
                tokio::join!(via(&a, answer(&b, millis).boxed()), asks_back);
            answered.unwrap();
            assert_eq!(asked_back.err().map(|it| it.kind()), fails.then_some(ErrorKind::Deadlock));
            assert_eq!(took, ms(millis.min(1005)));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn each_of_several_cycles_through_a_reply_that_never_comes_fails_after_one_second() {
    let ([a, b, c], began) = (nodes(), Instant::now());
    let waits = a.run(b.keep().boxed());
    tokio::spawn(waits);
    let asks_back = after(
        1,
        via(
            &b,
            join_all([ping(&a), via(&c, ping(&a))])
                .map(|outcomes| {
                    assert!(
                        outcomes.into_iter().all(|it| fault(it) == (ErrorKind::Deadlock, false))
                    );
                    Ok(())
                })
                .boxed(),
        ),
    );
    asks_back.await.unwrap();
    assert_eq!(began.elapsed(), ms(1001));
}

#[tokio::test(start_paused = true)]
async fn a_cycle_that_is_certain_fails_at_once_beside_a_shorter_one_through_a_reply() {
    let [a, b, c] = nodes();
    let both = futures::future::join(b.keep(), after(2, via(&c, ping(&b))));
    tokio::spawn(a.run(both.map(|_| Ok(())).boxed()));
    assert_eq!(kinds([after(1, via(&b, after(5, ping(&a))))]).await, [ErrorKind::Deadlock]);
}

#[tokio::test(start_paused = true)]
async fn a_later_cycle_through_the_same_wait_has_a_second_of_its_own() {
    let [a, b] = nodes();
    let (first, second) = (b.answer_aside(600), Node::default().spawn());
    // `second` owes a reply from 500 ms to 1400 ms, and waits for `b` from 700 ms on.
    let later = after(500, second.answer_from_a_task(900).boxed());
    let waits = via(&a, futures::future::try_join(first, later).map(|it| it.map(drop)).boxed());
    let jobs = [waits, after(1, via(&b, ping(&a))), after(700, via(&second, ping(&b)))];
    assert!(join_all(jobs).await.iter().all(Result::is_ok));
}
