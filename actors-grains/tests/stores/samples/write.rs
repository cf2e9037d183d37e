//! Fills an empty store with the samples' data.

use actors_grains::{
    Store,
    prelude::*,
    store::{GrainId, ReminderChange, ReminderRecord},
};

use super::data::*;

#[derive(Actor, Grain)]
#[grain(name = "customer")]
struct Customer(#[state] Stored<ContactV1>);

#[handlers]
impl Customer {
    fn set_email(&mut self, email: String) {
        self.0.email = email;
    }
}

pub(super) async fn everything(store: impl Store) {
    // A silo would deliver these before it could be shut down. This one hosts no "alarm".
    let alarm = GrainId::new("alarm", *b"\xa3zoe");
    let reminder = |name, due| ReminderRecord::new(alarm.clone(), name, i64::MIN + due, due);
    let reminders = [
        reminder("once", PAST),
        reminder("repeating", PAST + 1).with_period(Some(PERIOD)),
        reminder("retried\0再", PAST + 2).with_wake(PAST + 30_000),
        reminder("retried later", PAST + 3).with_wake(FUTURE),
        reminder("", FUTURE),
    ];
    let made = store.change_reminders(&reminders.map(ReminderChange::put)).await.unwrap();
    assert_eq!(made, [true; 5]);

    let silo = with_keyed_grains(Silo::builder().store(store))
        .grain(|contents, _| Archive(contents))
        .grain(|contact, _| Customer(contact));
    let silo = silo.start().await.unwrap();
    add_to_every_key(&silo, 1).await;
    silo.grain::<Archive>("all").swap(contents()).await.unwrap();
    silo.grain::<Customer>("zoe").set_email(EMAIL.into()).await.unwrap();
    silo.shutdown().await.unwrap();
}
