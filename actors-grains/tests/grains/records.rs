//! Versions, migration, and records or states that are no good.

use actors_grains::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{account::Bank, rig::*};

#[derive(Default, Debug, PartialEq, Serialize, Deserialize)]
struct Page {
    text: String,
}

fn upgrade(old: OldRecord<'_>) -> Result<Page, Box<dyn std::error::Error + Send + Sync>> {
    match old.version() {
        1 => blow_up(),
        _ => Ok(Page { text: old.decode::<i64>()?.to_string() }),
    }
}

#[derive(Actor, Grain)]
struct Book(#[state(version = 3, migrate = upgrade)] Stored<Page>);

#[handlers]
impl Book {
    fn append(&mut self, dots: usize) -> usize {
        self.0.text.push_str(&".".repeat(dots));
        self.0.text.len()
    }
}

async fn book() -> (Silo, Rig, BookHandle) {
    let Bank { silo, store, .. } = Bank::with(|it| it.grain(|page, _| Book(page))).await;
    let book = silo.grain::<Book>("a");
    (silo, store, book)
}

#[tokio::test(start_paused = true)]
async fn an_old_record_is_migrated_and_written_back_with_field_names() {
    let (silo, store, book) = book().await;
    store.plant("Book", "a", 2, 42).await;
    assert_eq!(silo.peek::<Book>("a").await.unwrap(), Some(Page { text: "42".into() }));
    assert_eq!(book.append(1).await.unwrap(), 3);
    assert_eq!(store.record("Book", "a").await, Some((3, b"\x81\xa4text\xa342.".to_vec())));
}

#[tokio::test(start_paused = true)]
async fn a_record_that_cannot_be_read_names_the_grain_and_is_left_alone() {
    for (version, cause) in [
        (1, "migration panicked"),
        (2, "version 2, cannot be read"),
        (3, "version 3, cannot be read"),
        (4, "only up to version 3"),
    ] {
        let (silo, store, book) = book().await;
        store.plant("Book", "a", version, true).await;
        let before = store.record("Book", "a").await;
        for error in [book.append(1).await.unwrap_err(), silo.peek::<Book>("a").await.unwrap_err()]
        {
            assert_says(&error, "Book \"a\"");
            assert_says(&error, cause);
            assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Codec, false));
        }
        silo.shutdown().await.unwrap();
        assert_eq!(store.record("Book", "a").await, before);
    }
}

#[tokio::test(start_paused = true)]
async fn a_state_past_its_limit_is_refused_and_the_last_one_stays() {
    let (_silo, _, book) = book().await;
    book.append(1).await.unwrap();
    let outcome = book.append(16 << 20).await;
    assert_says(outcome.as_ref().unwrap_err(), "16 MiB");
    assert_eq!(failure(outcome), (ErrorKind::Codec, true));
    assert_eq!(book.append(15 << 20).await.unwrap(), (15 << 20) + 1);
}
