use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use actors_grains::prelude::*;
use tokio::time::sleep;
use tracing::{Instrument, info_span};

use crate::support::{COMMITS, children, ended_span, install, ms, read};

#[derive(Actor, Grain)]
#[grain(key = u8)]
struct Jar(#[state] Stored<u32>);

#[handlers]
impl Jar {
    fn add(&mut self) {
        *self.0 += 1;
    }
}

#[tokio::test(start_paused = true)]
async fn each_ending_is_counted_and_each_attempt_is_traced() {
    install();
    let _commits = COMMITS.lock().await;
    let silo = Silo::builder().store(MemoryStore::new()).grain(|coins, _| Jar(coins));
    let silo = silo.start().await.unwrap();
    let (jar, is_first) = (silo.grain::<Jar>(1), AtomicBool::new(true));
    let slow_at_first = async |tx: actors_grains::Tx| {
        tx.call(jar.add()).await?;
        if is_first.swap(false, Relaxed) {
            sleep(ms(6000)).await;
        }
        Ok::<_, AskError>(())
    };
    let traced = silo.transaction(&jar).once(1).run(&slow_at_first);
    traced.instrument(info_span!("filling")).await.unwrap().unwrap();
    silo.transaction(&jar).once(1).run(&slow_at_first).await.unwrap().unwrap();
    for _ in 0..2 {
        silo.transaction(&jar).run(async |_| Err::<(), _>(())).await.unwrap().unwrap_err();
    }
    silo.transaction(&jar).run(async |_| jar.add().await).await.unwrap_err();

    let metric = |name: &str| read(&format!("actors_transaction_{name}"), &["Jar"]).unwrap();
    let counts = ["commits", "aborts", "failures", "retries", "expired_locks"];
    assert_eq!(counts.map(|name| metric(&format!("{name}_total"))), [1.0, 2.0, 1.0, 1.0, 1.0]);
    assert_eq!(read("actors_grain_repeated_calls_total", &["Jar"]), Some(1.0));
    assert_eq!((metric("duration_seconds_count"), metric("lock_wait_seconds_count")), (5.0, 5.0));
    assert!((6.0..6.1).contains(&metric("duration_seconds_sum")));

    let [transaction] = &children(&ended_span("filling").await)[..] else { panic!("one child") };
    let field = |name: &str| {
        transaction.attributes.iter().find(|it| it.key.as_str() == name).unwrap().value.to_string()
    };
    assert_eq!(["grains", "attempts", "outcome"].map(field), ["1", "2", "committed"]);
    assert!(field("line").starts_with(file!()), "{}", field("line"));
    let steps = Vec::from_iter(children(transaction).into_iter().map(|span| span.name));
    assert_eq!(steps, ["lock", "Jar.add", "commit", "lock", "Jar.add", "commit"]);
    silo.shutdown().await.unwrap();
}
