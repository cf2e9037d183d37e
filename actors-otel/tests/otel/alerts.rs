use std::{collections::BTreeSet, process::Command, sync::mpsc};

use actors_cluster::prelude::*;

use crate::{
    actors::Alarming,
    support::{COMMITS, cluster, install, ms, page, read, until},
};

fn promtool(arguments: [&str; 3]) {
    let mut promtool = Command::new("promtool");
    let output = promtool.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    let [out, errors] =
        [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{out}{errors}");
}

#[test]
#[ignore = "needs Prometheus: run scripts/test"]
fn the_rules_are_valid() {
    promtool(["check", "rules", "alerts.yml"]);
}

#[test]
#[ignore = "needs Prometheus: run scripts/test"]
fn each_alert_fires_when_it_should_and_only_then() {
    promtool(["test", "rules", "tests/otel/alert_cases.yml"]);
}

fn names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with("actors_")).collect()
}

#[derive(Actor, Grain)]
struct Stuck;

#[handlers]
impl Stuck {
    fn begin(&self, cx: &Context<Self>) {
        cx.send(cx.handle().crash());
    }

    fn crash(&self) {
        panic!("on purpose");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_metric_and_label_in_the_rules_is_exported() {
    install();
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let identity =
        Identity::from_pem(own.cert.pem(), own.cert.pem(), own.signing_key.serialize_pem());
    let cluster = cluster("alarming", MemoryMembership::new()).tls(identity.unwrap());
    let silo = Silo::builder().cluster(cluster);
    let _silo = silo.start().await.unwrap();
    let actor = Alarming::supervise(|| Alarming).spawn();
    actor.crash().await.unwrap_err();
    actor.ping().await.unwrap();

    let _commits = COMMITS.lock().await;
    let stored = Silo::builder().store(MemoryStore::new()).grain::<Stuck>(|_, _| Stuck);
    let stored = stored.start().await.unwrap();
    stored.grain::<Stuck>("a").begin().await.unwrap();
    let has_series = |name| read(name, &["Stuck"]).is_some();
    until("a paused inbox", || {
        ["actors_inbox_pauses_total", "actors_inbox_oldest_age_seconds"].into_iter().all(has_series)
    })
    .await;

    let (release, released) = mpsc::channel();
    actor.hold_thread(released).try_tell().unwrap();

    // A blocked worker can hold up the runtime's timers.
    let needed = names(include_str!("../../alerts.yml"));
    assert!(needed.contains("actors_cluster_permit"));
    let is_exported = (0..1000).any(|_| {
        std::thread::sleep(ms(20));
        needed.is_subset(&names(&page()))
    });
    assert!(is_exported, "{:?}", Vec::from_iter(needed.difference(&names(&page()))));
    drop(release);
    stored.shutdown().await.unwrap();
}
