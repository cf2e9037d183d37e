//! A change of the state's shape, rolled out and back by the steps of the manual.

use std::collections::HashSet;

use actors_grains::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{capture::Capture, rig::*};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, Default, Serialize, Deserialize)]
struct ContactV1 {
    email: Option<String>,
    visits: u32,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Contact {
    emails: Vec<String>,
    logins: u32,
}

fn upgrade(old: OldRecord<'_>) -> Result<Contact, BoxError> {
    let ContactV1 { email, visits } = old.decode()?;
    if email.as_deref() == Some("unreadable") {
        return Err("no such address".into());
    }
    Ok(Contact { emails: Vec::from_iter(email), logins: visits })
}

/// Careless: it drops every address but the first.
fn to_v1(contact: &Contact) -> Option<ContactV1> {
    match contact.emails.first().map(String::as_str) {
        Some("refused") => None,
        Some("panics") => blow_up(),
        email => Some(ContactV1 { email: email.map(str::to_owned), visits: contact.logins }),
    }
}

#[derive(Actor, Grain)]
#[grain(name = "customer")]
struct A(#[state] Stored<ContactV1>);

#[handlers]
impl A {
    fn visit(&mut self) -> u32 {
        self.0.visits += 1;
        self.0.visits
    }
}

macro_rules! release {
    ($name:ident, $($options:tt)*) => {
        #[derive(Actor, Grain)]
        #[grain(name = "customer")]
        struct $name(#[state($($options)*)] Stored<Contact>);

        #[handlers]
        impl $name {
            fn visit(&mut self) -> u32 {
                self.0.logins += 1;
                self.0.logins
            }

            async fn save_emails(&mut self, emails: Vec<String>) -> Result<(), AskError> {
                self.0.emails = emails;
                self.0.save().await
            }

            fn rewrite(&mut self) {
                let _: &mut Contact = &mut self.0;
            }
        }
    };
}

release!(B, version = 2, migrate = upgrade, write_version = 1, downgrade = to_v1);
release!(C, version = 2, migrate = upgrade);

/// Runs `$body` on a silo of one release, with `$ada` as a handle, and shuts the silo down.
macro_rules! on {
    ($release:ident, $store:ident, |$silo:pat_param, $ada:ident| $body:expr) => {{
        let builder = Silo::builder().store($store.clone()).grain(|state, _| $release(state));
        let silo = builder.start().await.unwrap();
        let ($silo, $ada) = (&silo, silo.grain::<$release>("ada"));
        let outcome = $body;
        silo.shutdown().await.unwrap();
        outcome
    }};
}

async fn version(store: &Rig) -> u32 {
    store.record("customer", "ada").await.unwrap().0
}

fn emails(emails: &[&str]) -> Vec<String> {
    emails.iter().map(|&email| email.to_owned()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_grain_moves_both_ways_between_neighbouring_releases() {
    let store = Rig::default();
    let steps =
        [('A', 1), ('B', 1), ('A', 1), ('B', 1), ('C', 2), ('B', 1), ('C', 2), ('B', 1), ('A', 1)];
    for ((release, written), visits) in steps.into_iter().zip(1..) {
        let answer = match release {
            'A' => on!(A, store, |_, ada| ada.visit().await),
            'B' => on!(B, store, |_, ada| ada.visit().await),
            _ => on!(C, store, |_, ada| ada.visit().await),
        };
        assert_eq!((answer.unwrap(), version(&store).await), (visits, written));
        let peeked = on!(B, store, |silo, _ada| silo.peek::<B>("ada").await.unwrap());
        assert_eq!(peeked.unwrap().logins, visits);
    }
}

#[tokio::test(start_paused = true)]
async fn the_oldest_release_refuses_a_newer_record_until_it_is_rewritten() {
    let store = Rig::default();
    on!(C, store, |_, ada| ada.visit().await.unwrap());
    on!(A, store, |silo, ada| {
        for error in [ada.visit().await.unwrap_err(), silo.peek::<A>("ada").await.unwrap_err()] {
            assert_says(error, "`#[state(version = 2, write_version = 1, downgrade = ..)]`");
        }
        assert_eq!(silo.keys::<A>().next_page().await.unwrap().unwrap(), ["ada"]);
    });
    on!(B, store, |silo, _ada| {
        let mut keys = silo.keys::<B>();
        while let Some(page) = keys.next_page().await.unwrap() {
            for key in page {
                silo.grain::<B>(key).rewrite().await.unwrap();
            }
        }
    });
    assert_eq!(on!(A, store, |_, ada| ada.visit().await.unwrap()), 2);
}

#[tokio::test(start_paused = true)]
async fn what_the_older_version_cannot_hold_is_never_dropped() {
    for (stored, why) in [
        (emails(&["home", "work"]), "would load as a different state"),
        (emails(&["refused"]), "gave `None`"),
        (emails(&["panics"]), "panicked"),
        (emails(&["unreadable"]), "no such address"),
    ] {
        let (capture, store) = (Capture::start(), Rig::default());
        on!(C, store, |_, ada| ada.save_emails(stored.clone()).await.unwrap().unwrap());
        on!(B, store, |_, ada| ada.visit().await.unwrap());
        let peeked = on!(C, store, |silo, _ada| silo.peek::<C>("ada").await.unwrap());
        assert_eq!(peeked, Some(Contact { emails: stored, logins: 1 }));
        capture.assert_logged("state not downgraded", 1, &["customer", "ada", why]);

        on!(B, store, |_, ada| ada.save_emails(emails(&["home"])).await.unwrap().unwrap());
        let peeked = on!(A, store, |silo, _ada| silo.peek::<A>("ada").await.unwrap());
        assert_eq!(peeked.unwrap().email.unwrap(), "home");
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Readings {
    mean: f64,
    sensors: HashSet<u32>,
    #[serde(skip)]
    cached: u32,
    #[serde(default)]
    unit: String,
}

#[derive(Serialize)]
struct ReadingsV1<'a> {
    mean: f64,
    sensors: &'a HashSet<u32>,
}

#[derive(Actor, Grain)]
#[grain(name = "customer")]
struct Meter(
    #[state(version = 7, write_version = 3, downgrade = Self::without_unit, verify = false)]
    Stored<Readings>,
);

impl Meter {
    fn without_unit(readings: &Readings) -> Option<ReadingsV1<'_>> {
        Some(ReadingsV1 { mean: readings.mean, sensors: &readings.sensors })
    }
}

#[handlers]
impl Meter {
    fn set(&mut self, mean: f64, sensors: u32, unit: String) {
        *self.0 = Readings { mean, sensors: (0..sensors).collect(), cached: 1, unit };
    }
}

#[tokio::test(start_paused = true)]
async fn a_nan_a_hash_set_or_a_skipped_field_is_no_loss_but_a_new_field_in_use_is() {
    let store = Rig::default();
    for (mean, sensors, unit, written) in
        [(f64::NAN, 1, "", 3), (1.0, 1, "kg", 7), (1.0, 99, "", 3)]
    {
        on!(Meter, store, |_, ada| ada.set(mean, sensors, unit.to_owned()).await.unwrap());
        assert_eq!(version(&store).await, written, "{mean} {sensors} {unit}");
    }
}
