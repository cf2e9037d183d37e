//! Looking at the grains of a running system, and repairing them. It needs the feature `admin`.
//!
//! Start at [`Admin`].

mod contents;
mod host;
mod reports;
mod silos;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use actors_core::{__private::host::CallError, AskError};
use serde::de::DeserializeOwned;

pub(super) use self::host::{Action, Request, serve};
pub use self::reports::{
    Activity, ActorReport, GrainReport, GrainTypeReport, KeyPage, MessageReport, ReminderReport,
    RowPage, RowReport, SiloReport,
};
use self::silos::{Silos, address_of};
use crate::{codec::LARGEST, error::codec_error, remote::Member, runtime::SiloOwner};

/// For what a silo answers from its memory.
const QUICK: Duration = Duration::from_secs(3);
/// For what needs the store, or a grain's turn to end.
const SLOW: Duration = Duration::from_secs(30);
const MOST_BUSY: usize = 50;
const MOST_STUCK: usize = 100;

/// An operator's access to every grain of a silo, or of its whole cluster.
///
/// Get one from [`Silo::admin`](crate::Silo::admin), or from a cluster's `Client`. It needs none of the grains'
/// Rust types. A type is named by its `#[grain(name = ..)]`. A key that is a string is given as it is, and any
/// other as JSON, such as `17` or `["eu", 17]`.
///
/// ```
/// use actors_grains::prelude::*;
///
/// #[derive(Actor, Grain)]
/// #[grain(name = "account", key = u64)]
/// struct Account {
///     #[state]
///     cents: Stored<i64>,
/// }
///
/// #[handlers]
/// impl Account {
///     fn deposit(&mut self, cents: i64) -> i64 {
///         *self.cents += cents;
///         *self.cents
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let silo = Silo::builder().store(MemoryStore::new()).grain(|cents, _cx| Account { cents }).start().await?;
/// silo.grain::<Account>(17).deposit(500).await?;
///
/// let admin = silo.admin();
/// assert_eq!(admin.inspect("account", "17").await?.state.as_deref(), Some("500"));
/// admin.replace_state("account", "17", "450").await?;
/// assert_eq!(silo.grain::<Account>(17).deposit(1).await?, 451);
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// - `Unsupported`: no silo hosts the type, or its silos lack the feature `admin`.
/// - `Codec`: the key or the state is not one of that type.
/// - `Storage`, `Unreachable` or `Timeout`: the store or a silo failed. [`AskError::may_have_run`] says whether a
///   change may have been made. Each is safe to repeat.
/// - `Stopped`: this silo has shut down.
///
/// # Cancel safety
///
/// If the future of a change is dropped, the change may or may not be made.
#[derive(Clone)]
pub struct Admin(Arc<SiloOwner>);

actors_core::__private::host::opaque_debug!(Admin);

/// Names what was asked in an error.
fn named<T>(
    outcome: Result<T, CallError>,
    action: &'static str,
    grain: Option<&str>,
) -> Result<T, AskError> {
    outcome.map_err(|error| error.into_error("Admin", grain, action))
}

fn placed(member: &Member, actors: Vec<ActorReport>) -> impl Iterator<Item = ActorReport> {
    actors.into_iter().map(|actor| ActorReport { silo: address_of(member), ..actor })
}

impl Admin {
    pub(super) fn new(silo: Arc<SiloOwner>) -> Self {
        Self(silo)
    }

    /// Every silo, oldest first. One that does not answer within 3 s has that as its `problem`.
    pub async fn silos(&self) -> Result<Vec<SiloReport>, AskError> {
        let silos = named(Silos::all(&self.0.catalog), "silos", None)?;
        let describe = |(member, answer): (&Member, Result<SiloReport, CallError>)| {
            let by_name =
                |name: &String| GrainTypeReport { name: name.clone(), ..Default::default() };
            let report = answer.unwrap_or_else(|error| SiloReport {
                problem: Some(error.to_string()),
                grain_types: member.grain_types.iter().map(by_name).collect(),
                ..SiloReport::default()
            });
            let is_leaving = report.is_leaving || member.is_leaving;
            SiloReport {
                address: address_of(member),
                is_leaving,
                is_suspect: member.is_suspect,
                ..report
            }
        };
        Ok(silos
            .members
            .iter()
            .zip(silos.ask_each(&Request::Status, QUICK).await)
            .map(describe)
            .collect())
    }

    /// Every grain type, by name, with its activations on all the silos that answer.
    pub async fn grain_types(&self) -> Result<Vec<GrainTypeReport>, AskError> {
        let mut sums = BTreeMap::<_, GrainTypeReport>::new();
        for report in self.silos().await?.into_iter().flat_map(|silo| silo.grain_types) {
            let sum = sums.entry(report.name.clone()).or_default();
            // Of a silo that did not answer, only the name is known.
            if sum.actor.is_empty() || !report.actor.is_empty() {
                *sum = GrainTypeReport { active: sum.active + report.active, ..report };
            }
        }
        Ok(sums.into_values().collect())
    }

    /// The busiest and the longest-stuck of the grains and plain actors of every silo's process.
    ///
    /// It watches them for 0.4 s.
    pub async fn activity(&self) -> Result<Activity, AskError> {
        let silos = named(Silos::all(&self.0.catalog), "activity", None)?;
        let answers = silos.ask_each::<(u64, Activity)>(&Request::Activity, QUICK).await;
        let (mut all, mut processes) = (Activity::default(), BTreeSet::new());
        for (member, answer) in silos.members.iter().zip(answers) {
            match answer {
                Ok((process, Activity { busiest, stuck, .. })) => {
                    let is_new_process = processes.insert(process);
                    let is_new = |actor: &ActorReport| is_new_process || actor.grain_type.is_some();
                    all.busiest.extend(placed(member, busiest).filter(is_new));
                    all.stuck.extend(placed(member, stuck).filter(is_new));
                }
                Err(error) => all.unanswered.push(format!("{}: {error}", member.address)),
            }
        }
        all.busiest.sort_by_key(|actor| Reverse((actor.rate.to_bits(), actor.queued)));
        let mut counts = [0; 2];
        all.busiest.retain(|actor| {
            let count = &mut counts[usize::from(actor.grain_type.is_some())];
            *count += 1;
            *count <= MOST_BUSY
        });
        all.stuck.sort_by_key(|actor| Reverse(actor.stuck_ms));
        all.stuck.truncate(MOST_STUCK);
        Ok(all)
    }

    /// Lists the keys that have stored state and hold `containing`, in upper or lower case.
    ///
    /// One call looks through at most 50,000 keys. For a type without state, it lists up to 100 of those that
    /// are active.
    pub async fn keys(
        &self,
        grain_type: &str,
        containing: &str,
        after: Option<&str>,
    ) -> Result<KeyPage, AskError> {
        let list = async {
            let hosts = Silos::hosting(&self.0.catalog, grain_type)?;
            let status: SiloReport = hosts.ask_any(&Request::Status, QUICK).await?;
            let has_state =
                status.grain_types.iter().any(|it| it.name == grain_type && it.has_state);
            let (grain_type, containing, after) =
                (grain_type.into(), containing.into(), after.map(Into::into));
            if has_state {
                return hosts.ask_any(&Request::Keys { grain_type, containing, after }, SLOW).await;
            }
            let mut keys = BTreeSet::new();
            for answer in hosts
                .ask_each::<Vec<String>>(&Request::ActiveKeys { grain_type, containing }, QUICK)
                .await
            {
                keys.extend(answer?);
            }
            Ok(KeyPage { keys: keys.into_iter().take(contents::PAGE).collect(), next: None })
        };
        named(list.await, "keys", Some(grain_type))
    }

    /// Where a grain is active, and what it is doing there. It is not activated.
    ///
    /// The list is empty if it is not active. Only a stateless worker or a `local` grain has several entries.
    pub async fn locate(&self, grain_type: &str, key: &str) -> Result<Vec<ActorReport>, AskError> {
        let found = self
            .ask_each(grain_type, key, Action::Locate, QUICK, |found: &Vec<_>| !found.is_empty())
            .await?;
        Ok(found.iter().flat_map(|(member, actors)| placed(member, actors.clone())).collect())
    }

    /// A grain's state, reminders and inbox as last committed, and the names of its tables. It is not activated.
    ///
    /// A record that cannot be loaded is no error: see [`GrainReport::problem`].
    pub async fn inspect(&self, grain_type: &str, key: &str) -> Result<GrainReport, AskError> {
        self.ask_any(grain_type, key, Action::Inspect).await
    }

    /// A page of the committed rows of one of a grain's tables.
    pub async fn rows(
        &self,
        grain_type: &str,
        key: &str,
        table: &str,
        after: Option<&str>,
    ) -> Result<RowPage, AskError> {
        self.ask_any(
            grain_type,
            key,
            Action::Rows { table: table.into(), after: after.map(Into::into) },
        )
        .await
    }

    /// Replaces a grain's whole state with `json`, also if its record cannot be loaded.
    ///
    /// An active grain is first passivated after its current turn, or killed if that takes more than 5 s. Calls
    /// that wait for it then see the new state. A grain that had no state gets one. JSON that is not a state of this type, or has a field that the
    /// type lacks, is refused.
    pub async fn replace_state(
        &self,
        grain_type: &str,
        key: &str,
        json: &str,
    ) -> Result<(), AskError> {
        if json.len() > LARGEST - (LARGEST >> 4) {
            return named(
                Err(codec_error("the JSON is larger than the limit of 15 MiB")),
                "replace_state",
                Some(grain_type),
            );
        }
        self.ask_any(grain_type, key, Action::ReplaceState { state: json.into() }).await
    }

    /// Deletes a grain's state, tables, reminders, inbox, delayed messages and receipts.
    ///
    /// It ends an active grain as [`replace_state`](Self::replace_state) does. The next call finds a new one.
    pub async fn delete(&self, grain_type: &str, key: &str) -> Result<(), AskError> {
        self.ask_any(grain_type, key, Action::Delete).await
    }

    /// Has a grain handle what is queued, save its state and leave memory. Says whether it was active.
    pub async fn passivate(&self, grain_type: &str, key: &str) -> Result<bool, AskError> {
        Ok(!self.ask_each(grain_type, key, Action::Passivate, SLOW, bool::clone).await?.is_empty())
    }

    /// Ends a grain's turn at its next await, and drops what it has not committed. Says whether it was active.
    ///
    /// This frees a grain that is stuck. Its queued calls then run on the stored state.
    pub async fn kill(&self, grain_type: &str, key: &str) -> Result<bool, AskError> {
        Ok(!self.ask_each(grain_type, key, Action::Kill, SLOW, bool::clone).await?.is_empty())
    }

    /// Removes a message from a grain's inbox, as [`Silo::discard`](crate::Silo::discard) does.
    pub async fn discard(&self, grain_type: &str, key: &str, id: i64) -> Result<bool, AskError> {
        self.ask_any(grain_type, key, Action::Discard { id }).await
    }

    async fn ask_any<T: DeserializeOwned>(
        &self,
        grain_type: &str,
        key: &str,
        action: Action,
    ) -> Result<T, AskError> {
        let (name, request) = (
            action.name(),
            Request::Grain { grain_type: grain_type.into(), key: key.into(), action },
        );
        let ask = async {
            let mut hosts = Silos::hosting(&self.0.catalog, grain_type)?;
            hosts.members.sort_by_key(|member| !member.has_store);
            hosts.ask_any(&request, SLOW).await
        };
        named(ask.await, name, Some(&format!("{grain_type} {key}")))
    }

    /// The answers of the silos that have the grain. If there is none, a silo's failure is an error.
    async fn ask_each<T: DeserializeOwned>(
        &self,
        grain_type: &str,
        key: &str,
        action: Action,
        limit: Duration,
        has_it: fn(&T) -> bool,
    ) -> Result<Vec<(Member, T)>, AskError> {
        let (name, request) = (
            action.name(),
            Request::Grain { grain_type: grain_type.into(), key: key.into(), action },
        );
        let ask = async {
            let hosts = Silos::hosting(&self.0.catalog, grain_type)?;
            let (mut found, mut failure) = (Vec::new(), None);
            for (member, answer) in hosts.members.iter().zip(hosts.ask_each(&request, limit).await)
            {
                match answer {
                    Ok(answer) => found.extend(has_it(&answer).then(|| (member.clone(), answer))),
                    Err(error) => failure = Some(error),
                }
            }
            failure.filter(|_| found.is_empty()).map_or(Ok(found), Err)
        };
        named(ask.await, name, Some(&format!("{grain_type} {key}")))
    }
}
