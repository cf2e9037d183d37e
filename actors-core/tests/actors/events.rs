//! The tracing events of start, stop, failure and dead letters.

use actors_core::prelude::*;

use crate::support::{
    capture::{events, traced},
    *,
};

#[derive(Actor)]
struct Worker(Act);

#[handlers]
impl Worker {
    #[on_start]
    fn start(&mut self) -> std::io::Result<()> {
        self.0.perform("no config")
    }

    fn work(&mut self, act: Act) -> std::io::Result<()> {
        act.perform("bad work")
    }
}

#[tokio::test(start_paused = true)]
async fn a_healthy_life_logs_its_start_and_its_stop_and_nothing_else() {
    let actor = Worker(Act::Succeed).spawn_with(traced().on_block(OnBlock::Ignore));
    actor.work(Act::Fail).await.unwrap().unwrap_err();
    actor.stop().await;
    let [started, stopped] = &events(&actor, "")[..] else { panic!("{:?}", events(&actor, "")) };
    assert_eq!([&started["message"], &started["level"]], ["actor started", "DEBUG"]);
    assert_eq!([&started["actor"], &started["name"]], ["Worker", "traced"]);
    assert_eq!([&stopped["message"], &stopped["reason"]], ["actor stopped", "stopped normally"]);
}

#[tokio::test(start_paused = true)]
async fn each_failure_is_logged_once_with_its_place_and_text() {
    let [actor, broken] = [Act::Succeed, Act::Fail].map(|act| Worker(act).spawn_with(traced()));
    actor.work(Act::Fail).try_tell().unwrap();
    actor.work(Act::Panic).try_tell().unwrap();
    tokio::join!(actor.stopped(), broken.stopped());
    let seen = [events(&actor, "failure"), events(&broken, "failure")].concat();
    let seen: Vec<_> = seen
        .iter()
        .map(|it| ["level", "handler", "panic", "failure"].map(|key| &it[key]))
        .collect();
    let expected = [
        ["ERROR", "work", "false", "bad work"],
        ["ERROR", "work", "true", "bad work"],
        ["ERROR", "on_start", "false", "no config"],
    ];
    assert_eq!(seen, expected);
}

#[tokio::test(start_paused = true)]
async fn the_log_is_limited_for_a_whole_type_and_says_how_much_it_left_out() {
    let actors = Vec::from_iter((0..229).map(|_| Worker(Act::Succeed).spawn_with(traced())));
    let failures = || Vec::from_iter(actors.iter().flat_map(|actor| events(actor, "failure")));
    actors.iter().for_each(|actor| actor.work(Act::Fail).try_tell().unwrap());
    tokio::time::sleep(ms(1000)).await;
    assert_eq!(failures().len(), 10);

    actors[228].work(Act::Fail).try_tell().unwrap();
    tokio::time::sleep(ms(1)).await;
    assert_eq!(failures()[10]["left_out"], "219");
}

#[tokio::test(start_paused = true)]
async fn dead_letters_are_all_counted_but_logged_ten_a_second() {
    let (actor, _, _gate) = stuck(traced().mailbox(1).overflow(Overflow::DropNewest)).await;
    actor.push(0).try_tell().unwrap();
    for second in 1..=3 {
        (0..1000).for_each(|n| actor.push(n).try_tell().unwrap());
        assert_eq!(events(&actor, "dead letter").len(), 10 * second);
        tokio::time::sleep(ms(1000)).await;
    }
    assert_eq!(counts(&actor).2, 3000);
    let event = &events(&actor, "dead letter")[10];
    let fields = ["level", "handler", "call", "why", "total"].map(|key| &event[key]);
    assert_eq!(fields, ["WARN", "push", "tell", "dropped", "1001"]);
}

#[derive(Actor)]
struct Tolerant(Directive);

#[handlers]
impl Tolerant {
    fn work(&mut self, act: Act) -> std::io::Result<()> {
        act.perform("bad work")
    }

    #[on_error]
    fn failed(&mut self) -> Directive {
        self.0
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_that_the_hook_resumes_is_no_error() {
    for (directive, levels) in
        [(Directive::Resume, ["DEBUG", "WARN"]), (Directive::Stop, ["ERROR"; 2])]
    {
        for (act, level) in [Act::Fail, Act::Panic].into_iter().zip(levels) {
            let actor = Tolerant(directive).spawn_with(traced());
            actor.work(act).try_tell().unwrap();
            actor.stop().await;
            let failures = events(&actor, "").into_iter().filter(|it| it.contains_key("failure"));
            assert_eq!(Vec::from_iter(failures.map(|it| it["level"].clone())), [level]);
        }
    }
}
