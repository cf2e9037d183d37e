//! The stores answer while every thread of Tokio's blocking pool waits for them.

use std::time::Duration;

use actors_grains::prelude::*;
use futures::future::join_all;
use tokio::{runtime::Builder, task::spawn_blocking, time::Instant};

#[derive(Actor, Grain)]
#[grain(key = u32)]
struct Counter(#[state] Stored<u32>);

#[handlers]
impl Counter {
    fn add(&mut self) -> u32 {
        *self.0 += 1;
        *self.0
    }
}

async fn start(store: impl actors_grains::Store) -> Silo {
    Silo::builder().store(store).grain(|count, _| Counter(count)).start().await.unwrap()
}

#[test]
fn sqlite_answers_more_blocking_asks_than_the_pool_has_threads() {
    for mut builder in [Builder::new_multi_thread(), Builder::new_current_thread()] {
        builder.max_blocking_threads(2).enable_all().build().unwrap().block_on(async {
            let folder = tempfile::tempdir().unwrap();
            let silo = start(SqliteStore::open(folder.path().join("a.db")).await.unwrap()).await;
            let ask = |key: u32| {
                let call = silo.grain::<Counter>(key).add().timeout(Duration::from_secs(10));
                spawn_blocking(|| call.blocking_ask())
            };
            for answer in join_all((0..8).map(ask)).await {
                assert_eq!(answer.unwrap().unwrap(), 1);
            }
            silo.shutdown().await.unwrap();
        });
    }
}

#[tokio::test(start_paused = true)]
async fn a_paused_clock_stands_still_while_sqlite_works_and_runs_afterwards() {
    let folder = tempfile::tempdir().unwrap();
    let silo = start(SqliteStore::open(folder.path().join("a.db")).await.unwrap()).await;
    for round in 1..=20 {
        let began = Instant::now();
        assert_eq!(silo.grain::<Counter>(0_u32).add().await.unwrap(), round);
        assert_eq!(began.elapsed(), Duration::ZERO);
        tokio::time::sleep(Duration::from_secs(3600)).await;
    }
    silo.shutdown().await.unwrap();
}

#[cfg(feature = "postgres")]
#[test]
fn postgres_is_looked_up_by_name_while_the_pool_is_full() {
    let runtime = Builder::new_multi_thread().max_blocking_threads(1).enable_all().build().unwrap();
    runtime.block_on(async {
        let (_hold, released) = std::sync::mpsc::channel::<()>();
        spawn_blocking(move || released.recv());
        let server = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("postgres://a@localhost:{}/a", server.local_addr().unwrap().port());
        tokio::select! {
            reached = server.accept() => drop(reached.unwrap()),
            ended = PostgresStore::connect(&url) => panic!("{ended:?}"),
            () = tokio::time::sleep(Duration::from_secs(30)) => panic!("it never connected"),
        }
    });
}
