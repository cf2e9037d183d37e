//! The JSON behind the page.

use actors_dashboard::Dashboard;
use actors_grains::{
    Store,
    prelude::*,
    store::{GrainId, Record, Write},
};
use serde_json::{Value, json};

use crate::rig::*;

#[derive(Actor)]
struct Charted;

#[handlers]
impl Charted {
    fn work(&self) {}

    fn blow_up(&self) {
        std::panic::resume_unwind(Box::new("boom"));
    }
}

#[test]
fn the_charts_add_up_to_what_happened() {
    let program = Program::start(|_| Dashboard::new());
    program.actors.block_on(async {
        let charted = Charted::supervise(|| Charted).spawn();
        charted.blow_up().await.unwrap_err();
        for _ in 0..1000 {
            charted.work().await.unwrap();
        }
    });
    let sum = |charts: &Value, field| {
        charts["points"].as_array().unwrap().iter().filter_map(|it| it[field].as_f64()).sum::<f64>()
    };
    let charts = until(|| {
        Some(program.get("charts?actor=Charted"))
            .filter(|it| sum(it, "rate") > 500.0 && sum(it, "turn_p99") > 0.0)
    });
    assert_eq!((sum(&charts, "failures"), sum(&charts, "restarts")), (1.0, 1.0));
    assert!(sum(&charts, "rate") <= 1001.0);
    assert_eq!(sum(&program.get("charts?actor=Charted&handler=work"), "failures"), 0.0);
}

#[test]
fn each_kind_of_incident_is_listed_with_its_actor_and_cause() {
    let program = Program::start(|_| Dashboard::new());
    let (failing, cyclic) = (program.worker("failing"), program.worker("cyclic"));
    let (_release, released) = std::sync::mpsc::channel::<()>();
    program.actors.block_on(async {
        _ = tokio::join!(failing.blow_up("the cause".into()), failing.hang(), cyclic.ask_itself());
        program.silo.grain::<Note>("poisoned").poison(String::new()).await.unwrap();
    });
    let find = |kind: &str, name: &str, handler: &str| {
        let is_it =
            |it: &&Value| it["kind"] == kind && it["name"] == name && it["handler"] == handler;
        until(|| {
            Some(
                program.get("incidents").as_array()?.iter().find(is_it)?["cause"]
                    .as_str()?
                    .to_owned(),
            )
        })
    };
    assert_eq!(find("failure", "failing", "blow_up"), "the cause");
    assert!(find("failure", "poisoned", "inbox").contains("it cannot be delivered"));
    assert!(find("deadlock", "cyclic", "ask_itself").contains("->"));
    program.worker("blocking").hold(released).try_tell().unwrap();
    assert!(find("blocked_turn", "blocking", "hold").contains("held its thread"));
    assert!(item(&program.get("incidents"), "kind", "dead_letter").is_some());
}

#[test]
fn it_answers_while_every_worker_is_blocked() {
    let program = Program::with_everything_on();
    program.write("a", "text");
    let (_release, released) = std::sync::mpsc::channel();
    program.worker("holder").hold(released).try_tell().unwrap();

    let stuck = until(|| item(&program.get("actors")["stuck"], "name", "holder"));
    assert_eq!(stuck["running"], "hold");
    assert!(item(&program.get("activity")["stuck"], "name", "holder").is_some());
    assert_eq!(program.get("grain?type=note&key=a")["stored"]["state"], "\"text\"");
}

#[test]
fn contents_stay_hidden_unless_they_are_turned_on() {
    let program = Program::start(|silo| Dashboard::new().admin(silo.admin()));
    program.write("a", "secret");
    program.actors.block_on(program.silo.grain::<Note>("a").poison("secret".into())).unwrap();

    let grain = program.get("grain?type=note&key=a");
    assert_eq!(
        (&grain["stored"]["size"], &grain["stored"]["inbox"][0]["handler"]),
        (&json!(7), &json!("refuse"))
    );
    assert!(!grain.to_string().contains("secret"), "{grain}");
    assert_eq!(program.send("rows?type=note&key=a&table=earlier", &[], None).0, 403);
}

#[test]
fn bad_requests_name_their_cause() {
    let (plain, full) = (Program::start(|_| Dashboard::new()), Program::with_everything_on());
    let cases = [
        (&plain, "silos", 404, "Dashboard::admin"),
        (&full, "grain?type=note", 400, "`key`"),
        (&full, "keys?type=other", 422, "\"note\""),
        (&full, "change", 405, "POST"),
    ];
    for (program, resource, status, cause) in cases {
        let (found, body) = program.send(resource, &[], None);
        assert!(
            found == status && body["error"].as_str().unwrap().contains(cause),
            "{found} {body}"
        );
    }
}

#[test]
fn the_manual_names_every_field() {
    fn check(value: &Value, manual: &str) {
        for (name, value) in value.as_object().into_iter().flatten() {
            assert!(manual.contains(&format!("`{name}`")), "`{name}` is not documented");
            check(value, manual);
        }
        value.as_array().into_iter().flatten().for_each(|item| check(item, manual));
    }

    let program = Program::with_everything_on();
    program.write("a", "text");
    program.actors.block_on(program.silo.grain::<Note>("a").poison(String::new())).unwrap();
    let worker = program.worker("documented");
    worker.hang().try_tell().unwrap();
    until(|| item(&program.get("actors")["stuck"], "name", "documented"));
    let resources = "settings charts actors incidents silos activity keys?type=note grain?type=note&key=a rows?type=note&key=a&table=earlier";
    for resource in resources.split(' ') {
        check(&program.get(resource), include_str!("../../../docs/dashboard.md"));
    }
}

#[test]
fn a_mistyped_resource_is_not_answered_with_the_page() {
    let program = Program::start(|_| Dashboard::new());
    assert_eq!(["actor", "settings/"].map(|name| program.send(name, &[], None).0), [404; 2]);
}

#[test]
fn an_incident_does_not_quote_a_record_that_cannot_be_loaded() {
    #[derive(Actor, Grain)]
    #[grain(name = "card")]
    struct Card {
        #[state]
        number: Stored<Option<Result<u64, u64>>>,
    }

    #[handlers]
    impl Card {
        fn number(&self) -> Option<Result<u64, u64>> {
            *self.number
        }
    }

    let mut program = Program::start(|_| Dashboard::new());
    program.silo = program.actors.block_on(async {
        let (store, grain) = (MemoryStore::new(), GrainId::new("card", *b"\xa1a"));
        let record = Record::new(1, 1, *b"\xa6secret");
        store.write(&[Write::new(grain, None, Some(record))]).await.unwrap();
        Silo::builder().store(store).grain(|number, _| Card { number }).start().await.unwrap()
    });
    let error = program.actors.block_on(program.silo.grain::<Card>("a").number()).unwrap_err();
    assert!(error.to_string().contains("secret"), "{error}");
    let incident = until(|| item(&program.get("incidents"), "handler", "load"));
    assert!(!incident.to_string().contains("secret"), "{incident}");
}
