//! Finding actors in a `Registry`.

use std::sync::Barrier;

use actors_core::prelude::*;

use crate::support::*;

fn spawn() -> RecorderHandle {
    Recorder::default().spawn()
}

#[test]
fn a_name_is_free_once_its_actor_has_ended_in_any_way() {
    threaded_runtime().block_on(async {
        let names = Registry::new();
        for cycle in 0..1000 {
            let actor = spawn();
            names.register("user", &actor).unwrap();
            match cycle % 3 {
                0 => drop(actor.stop()),
                1 => drop(actor.kill()),
                _ => actor.explode().try_tell().unwrap(),
            }
            actor.stopped().await;
            assert_eq!(names.get::<Recorder>("user"), None);
        }
    });
}

#[test]
fn of_many_threads_only_one_spawns() {
    let (runtime, names, spawned) = (threaded_runtime(), Registry::new(), Log::default());
    let start = Barrier::new(4);
    let race = || {
        let _runtime = runtime.enter();
        let get = |n: u32| {
            start.wait();
            names.get_or_spawn(&n.to_string(), || {
                spawned.push(n);
                std::thread::yield_now();
                spawn()
            })
        };
        (0..200).map(get).collect::<Vec<_>>()
    };
    let found = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(race)).map(|thread| thread.join().unwrap())
    });
    assert!(found.iter().all(|actors| *actors == found[0]));
    assert_eq!(spawned.all(), (0..200).collect::<Vec<_>>());
}

#[tokio::test(start_paused = true)]
async fn a_name_keeps_no_actor_alive() {
    let stopped = Registry::global().get_or_spawn("fleeting", spawn).stopped();
    assert!(within(1, stopped).await.is_normal());
    assert_eq!(Registry::global().get::<Recorder>("fleeting"), None);
}

#[tokio::test(start_paused = true)]
async fn a_name_stays_taken_through_a_restart_until_it_is_given_up() {
    let (names, actor) = (Registry::new(), Recorder::supervise(Recorder::default).spawn());
    names.register("user", &actor).unwrap();
    actor.explode().await.unwrap_err();
    assert!(names.register("user", &spawn()).unwrap_err().to_string().contains("\"user\""));
    assert_eq!(names.unregister::<Recorder>("user"), Some(actor));
    names.register("user", &spawn()).unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_spawn_may_use_other_names_and_its_panic_leaves_the_name_free() {
    let names = Registry::new();
    let fail = || names.get_or_spawn("a", || -> RecorderHandle { panic!("boom") });
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(fail)).unwrap_err();
    let actor = names.get_or_spawn("a", || names.get_or_spawn("b", spawn));
    assert_eq!(names.get::<Recorder>("b"), Some(actor));
}

#[tokio::test]
async fn the_names_of_one_type_are_listed_while_their_actors_run() {
    #[derive(Actor)]
    struct Other;

    #[handlers]
    impl Other {}

    let names = Registry::new();
    let [_b, _a, stopped, _freed] =
        ["b", "a", "c", "d"].map(|name| names.get_or_spawn(name, spawn));
    drop(names.get_or_spawn("e", spawn));
    drop(stopped.stop());
    names.unregister::<Recorder>("d").unwrap();
    let _other = names.get_or_spawn("f", || {
        assert!(names.names::<Other>().is_empty());
        Other.spawn()
    });
    assert_eq!(names.names::<Recorder>(), ["a", "b"]);
    assert_eq!(names.names::<Other>(), ["f"]);
}
