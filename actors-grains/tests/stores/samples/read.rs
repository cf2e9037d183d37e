//! A later program, which reads all of a sample and then changes it.

use std::time::{Duration, SystemTime};

use actors_grains::{Store, prelude::*};
use serde::{Deserialize, Serialize};
use tokio::{
    sync::mpsc::{UnboundedSender, unbounded_channel},
    time::timeout,
};

use super::data::*;

const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default, Serialize, Deserialize)]
struct Contact {
    emails: Vec<String>,
}

fn upgrade(old: OldRecord<'_>) -> Result<Contact, Box<dyn std::error::Error + Send + Sync>> {
    assert_eq!(old.version(), 1);
    Ok(Contact { emails: vec![old.decode::<ContactV1>()?.email] })
}

#[derive(Actor, Grain)]
#[grain(name = "customer")]
struct Customer(#[state(version = 2, migrate = upgrade)] Stored<Contact>);

#[handlers]
impl Customer {
    fn add_email(&mut self, email: &str) -> Vec<String> {
        self.0.emails.push(email.to_owned());
        self.0.emails.clone()
    }
}

/// A reminder's name, due time and period.
type Tick = (String, SystemTime, Option<Duration>);

fn tick(name: &str, due: i64, period: Option<i64>) -> Tick {
    (name.to_owned(), at(due), period.map(span))
}

fn tick_of(reminder: &Reminder) -> Tick {
    (reminder.name().to_owned(), reminder.due(), reminder.period())
}

#[derive(Actor, Grain)]
#[grain(name = "alarm")]
struct Alarm(UnboundedSender<Tick>);

#[handlers]
impl Alarm {
    async fn pending(&self, cx: &Context<Self>) -> Vec<Tick> {
        cx.reminders().await.unwrap().iter().map(tick_of).collect()
    }

    #[on_reminder]
    fn ring(&self, reminder: &Reminder, cx: &Context<Self>) {
        assert_eq!(cx.key(), "zoe");
        self.0.send(tick_of(reminder)).unwrap();
    }
}

pub(super) async fn everything<S: Store>(open: impl AsyncFn() -> S) {
    let (rings, mut rung) = unbounded_channel();
    let start = async || {
        let rings = rings.clone();
        let silo = with_keyed_grains(Silo::builder().store(open().await))
            .grain(|contents, _| Archive(contents))
            .grain(|contact, _| Customer(contact))
            .grain(move |(), _| Alarm(rings.clone()));
        silo.shutdown_timeout(PATIENCE).start().await.unwrap()
    };

    let silo = start().await;
    add_to_every_key(&silo, 2).await;
    assert_eq!(silo.grain::<Archive>("all").swap(Contents::default()).await.unwrap(), contents());
    assert_eq!(silo.grain::<Customer>("zoe").add_email("b").await.unwrap(), [EMAIL, "b"]);
    let mut ticks = Vec::new();
    while ticks.len() < 3 {
        ticks.extend(timeout(PATIENCE, rung.recv()).await.expect("a reminder did not fire"));
    }
    ticks.sort();
    let repeating = |due| tick("repeating", due, Some(PERIOD));
    assert_eq!(
        ticks,
        [tick("once", PAST, None), repeating(PAST + 1), tick("retried\0再", PAST + 2, None)]
    );
    silo.shutdown().await.unwrap();

    let silo = start().await;
    add_to_every_key(&silo, 3).await;
    assert_eq!(silo.peek::<Archive>("all").await.unwrap(), Some(Contents::default()));
    assert_eq!(silo.peek::<Customer>("zoe").await.unwrap().unwrap().emails, [EMAIL, "b"]);
    let mut pending = silo.grain::<Alarm>("zoe").pending().await.unwrap();
    pending.sort();
    let later = tick("retried later", PAST + 3, None);
    assert_eq!(pending, [tick("", FUTURE, None), repeating(PAST + 1 + PERIOD), later]);
    silo.shutdown().await.unwrap();
    assert_eq!(rung.try_recv().ok(), None);
}
