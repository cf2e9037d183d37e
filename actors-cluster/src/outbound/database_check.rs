//! The database check: whether a member uses the same store and membership backend as this node.
//!
//! A node that was started on a restored backup would otherwise call, or join, the live cluster. A backup
//! holds the view and every stored id, so only what is written now is proof:
//!
//! 1. A silo writes a *marker*, a record with a random key, to its store. It then sends `Check`.
//! 2. The member reads the marker from its own store, writes a heartbeat, and replies with `Checked`.
//!    That half is in `inbound/database_check.rs`.
//! 3. The node that asked reads its membership backend, which must hold that heartbeat or a later one.
//!
//! A restore or a failover between two of these steps also gives a mismatch, so one counts only if a
//! second check finds it too. A silo that wants to join also has the member dial it back.

use std::{fmt, time::Duration};

use actors_grains::__private::Marker;

use crate::{
    protocol::SiloId,
    state::NodeState,
    sys::{clock, log_limited},
    transport::{
        self, Connection,
        frame::{self, Checked, ToCaller, ToHost},
    },
};

/// Enough for the member's dial back to time out. The marker's writes have the store's own limit.
/// A check that takes longer is tried again.
const CHECK_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) type CheckResult = Result<CheckOutcome, PeerError>;

/// What a member says, if it is not shown to use other databases.
pub(crate) enum CheckOutcome {
    /// With the members that it has yet to check itself.
    Passed(Vec<SiloId>),
    /// It could not dial this silo back, for this reason.
    NotReached(String),
    /// It is of a release that has no checks.
    Unsupported,
}

/// Why a member cannot be called, or cannot sponsor this silo.
#[derive(Clone, Debug)]
pub(crate) enum PeerError {
    /// It uses another store or membership backend. Trying again will not help.
    OtherDatabase(String),
    /// It could not be reached or checked. Trying again may help.
    Inconclusive(String),
}

impl fmt::Display for PeerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::OtherDatabase(text) | Self::Inconclusive(text)) = self;
        f.write_str(text)
    }
}

pub(crate) struct DatabaseCheck<'a> {
    pub(crate) node: &'a NodeState,
    pub(crate) peer: SiloId,
    pub(crate) address: &'a str,
    /// This silo's own address, and the id under which it accepts connections there.
    pub(crate) dial_back: Option<(&'a str, SiloId)>,
}

impl DatabaseCheck<'_> {
    /// Nothing else may have been sent on the connection.
    pub(crate) async fn run(&self, connection: &mut Connection) -> CheckResult {
        if connection.speaks_protocol_1() {
            log_limited!(
                warn,
                address = self.address,
                "a silo of an older release cannot prove that this database is not a copy of its own"
            );
            return Ok(CheckOutcome::Unsupported);
        }
        match self.once(connection).await {
            Err(PeerError::OtherDatabase(_)) => self.once(connection).await,
            outcome => outcome,
        }
    }

    async fn once(&self, connection: &mut Connection) -> CheckResult {
        let mut marker = None;
        if self.node.silo.has_store() {
            let store_failed =
                |error| self.inconclusive(format!("this silo's store failed: {error}"));
            marker = Some(self.node.silo.write_marker().await.map_err(store_failed)?);
        }
        let ask = self.ask(connection, marker.as_ref().map(Marker::id));
        let outcome = clock::timeout(CHECK_TIMEOUT, ask).await;
        if let Some(marker) = marker {
            marker.remove().await;
        }
        outcome.unwrap_or_else(|_| {
            Err(self.inconclusive(format!(
                "that took over {CHECK_TIMEOUT:?}, so the store, the membership backend or that \
                 silo's runtime is down or overloaded"
            )))
        })
    }

    async fn ask(&self, connection: &mut Connection, marker: Option<i64>) -> CheckResult {
        let request = ToHost::Check { marker, dial_back: self.dial_back };
        let reply = match transport::write_frame(&mut connection.writer, &request).await {
            Ok(()) => transport::read_frame(&mut connection.frames).await,
            Err(error) if transport::is_hang_up(&error) => Ok(None),
            Err(error) => Err(error.to_string()),
        };
        let reply = reply.map_err(|error| self.inconclusive(error))?;
        let reply = reply.ok_or_else(|| self.inconclusive("it closed the connection"))?;
        match frame::decode(&reply).map_err(|error| self.inconclusive(error))? {
            ToCaller::Checked(checked) => self.verify(checked).await,
            _ => Err(self.inconclusive("it is leaving")),
        }
    }

    async fn verify(&self, checked: Checked<'_>) -> CheckResult {
        let Checked { beat, has_marker, unreachable, unchecked } = checked;
        let (address, name) = (self.address, &self.node.name);
        let stored = async { self.node.driver()?.read_beat(self.peer).await }.await;
        let stored = stored.ok_or_else(|| self.inconclusive("it is no longer a member"))?;
        if stored.is_none_or(|stored| stored < beat) {
            return Err(PeerError::OtherDatabase(format!(
                "this membership database is a copy: it lists the silo at {address}, which writes its \
                 heartbeats to another one. To run on the copy, use a cluster name other than {name:?}. \
                 To join that silo's cluster, use its database"
            )));
        }
        match (has_marker, unreachable) {
            (Some(Ok(false)), _) => Err(PeerError::OtherDatabase(format!(
                "this silo's store is a copy of the cluster's, or another database: the silo at \
                 {address} does not see what is written to it. To run on the copy, use a cluster name \
                 other than {name:?}. To join that silo's cluster, use its store"
            ))),
            (Some(Err(error)), _) => Err(self.inconclusive(format!("its store failed: {error}"))),
            (_, Some(error)) => Ok(CheckOutcome::NotReached(format!(
                "the silo at {address} cannot reach this one at its advertised address: {error}"
            ))),
            _ => Ok(CheckOutcome::Passed(unchecked)),
        }
    }

    fn inconclusive(&self, cause: impl fmt::Display) -> PeerError {
        PeerError::Inconclusive(format!("could not check the silo at {}: {cause}", self.address))
    }
}
