//! What a silo asks of its cluster: joining, routers, reminders and leaving.
//!
//! `join` opens the port, starts the membership driver and the node's tasks, and waits for the first
//! permit. `node/join.rs` says what a silo checks before it may join. `state.rs` has the steps of leaving.

use std::{
    collections::BTreeSet,
    sync::{Arc, Weak},
    time::Duration,
};

use actors_core::__private::telemetry::{Gauges, add_gauges};
use actors_grains::{
    __private::{BoxError, ClusterBackend, Member, RemoteRouter},
    store::PARTITIONS,
};
use futures::future::BoxFuture;
use tokio::sync::{mpsc, oneshot};

use super::Node;
use crate::{
    inbound,
    outbound::PeerError,
    protocol::{Agent, Profile, SiloId, Status, View},
    sys::{clock, net::Listener},
    transport::{self, Hello, Security, frame::ToHost},
};

const JOIN_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a new client waits to learn whether its backend is a copy. No call is sent until it has.
const FIRST_CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);

impl Node {
    fn spawn_until_closed(&self, task: impl Future<Output = ()> + Send + 'static) {
        let closed = self.state.shutdown.closed.clone();
        self.state.runtime.spawn(closed.run_until_cancelled_owned(task));
    }

    /// Opens the port, and gives what others need to know of this silo.
    async fn listen(self: &Arc<Self>) -> Result<Option<Profile>, BoxError> {
        let Some(address) = self.settings.listen.filter(|_| !self.state.is_client) else {
            return Ok(None);
        };
        let listener = Listener::bind(address).await;
        let listener = listener.map_err(|error| format!("cannot listen on {address}: {error}"))?;
        let address = self.settings.advertise.clone().unwrap_or(listener.local_addr()?.to_string());
        if let Security::Tls(identity) = &self.state.security {
            identity.check_name(&address)?;
        }

        let (admitter, node) = (Arc::clone(self), Arc::clone(self));
        let accept = transport::accept_all(
            listener,
            self.state.security.clone(),
            Arc::clone(&self.state.name),
            move |hello| Arc::clone(&admitter).admit(hello),
            move |hello, connection| {
                node.connections.spawn(inbound::serve(node.inbound.clone(), hello, connection));
            },
        );
        let accept = self.state.shutdown.quitting.clone().run_until_cancelled_owned(accept);
        self.connections.spawn(accept);
        let (grain_types, has_store) = (self.state.silo.grain_types(), self.state.silo.has_store());
        Ok(Some(Profile { address, grain_types, has_store }))
    }

    /// Decides on the handshake of an incoming connection.
    async fn admit(self: Arc<Self>, hello: Hello) -> Result<(), String> {
        self.state.observe_epoch(hello.epoch);
        self.await_own_join(hello.to).await;
        if self.inbound.id() != Some(hello.to) && hello.to != self.probe_id {
            Err("the silo at this address has another id".to_owned())
        } else if self.state.view().has_removed(hello.from, hello.epoch) {
            Err("it does not know the caller as a member".to_owned())
        } else {
            self.note_reached(Ok(()));
            Ok(())
        }
    }

    /// Waits while this silo is still joining under `id`. Others can read the view that names it before
    /// it has the backend's reply, and if it refused them they would take it to be down.
    async fn await_own_join(&self, id: SiloId) {
        let is_chosen = || self.state.driver().is_some_and(|driver| driver.read(Agent::id) == id);
        let mut changed = self.state.view.changed();
        while self.inbound.id() != Some(id) && is_chosen() {
            changed.await;
            changed = self.state.view.changed();
        }
    }

    /// Waits for a silo's first permit, or a client's first view.
    async fn await_joining(&self, joined: oneshot::Receiver<()>) -> Result<(), String> {
        let began = clock::now();
        let failed_check = self.join_state.find(|join| {
            join.refusal.clone().filter(|refusal| matches!(refusal, PeerError::OtherDatabase(_)))
        });
        let out_of_time = async {
            clock::sleep_until(began + JOIN_TIMEOUT).await;
            // It takes a few of their heartbeats to see that the members have all stopped.
            let slowest = self.state.view().slowest_heartbeat().max(self.state.timings.heartbeat);
            let limit = JOIN_TIMEOUT.max(slowest * 5);
            clock::sleep_until(began + limit).await;
            limit
        };
        let name = &self.state.name;
        tokio::select! {
            biased;
            Ok(()) = joined => Ok(()),
            refusal = failed_check => {
                Err(format!("will not join the cluster {name:?}: {refusal}"))
            }
            limit = out_of_time => {
                let cause = self.why_no_permit();
                Err(format!("could not join the cluster {name:?} within {limit:?}: {cause}"))
            }
        }
    }

    /// So that readiness is known, and logged, by the time that `start` returns.
    async fn await_first_dial(&self) {
        if let Err(reason) = self.join_state.find(|join_state| join_state.reached.clone()).await {
            tracing::warn!(target: "actors_cluster", reason, "this silo is not ready");
        }
    }
}

/// The silo that schedules a partition's reminders: its owner, or if that has no store, the oldest
/// active member that has one.
fn scheduler_of(view: &View, partition: u16) -> Option<SiloId> {
    let owner = view.owner(partition).and_then(|owner| view.member(owner));
    let others = view.members.iter().filter(|member| member.status == Status::Active);
    owner.into_iter().chain(others).find(|member| member.profile.has_store).map(|silo| silo.id)
}

impl ClusterBackend for Node {
    fn join(self: Arc<Self>) -> BoxFuture<'static, Result<(), BoxError>> {
        Box::pin(async move {
            let profile = self.listen().await?;
            add_gauges(Arc::downgrade(&self) as Weak<dyn Gauges>);
            let address = profile.as_ref().map(|profile| profile.address.clone());
            let ((relayed, events), (joined, has_joined)) =
                (mpsc::unbounded_channel(), oneshot::channel());
            self.driver_inputs.get_or_init(|| (profile, relayed));
            self.start_driver();
            self.spawn_until_closed(Arc::clone(&self).follow_membership(events, joined));
            self.spawn_until_closed(Arc::clone(&self).watch_certificate(address.clone()));
            let Some(address) = address else {
                self.await_joining(has_joined).await?;
                return Ok(self.await_first_connection(FIRST_CONNECTION_TIMEOUT).await?);
            };
            self.spawn_until_closed(Arc::clone(&self).await_being_reached(address.clone()));
            self.spawn_until_closed(Arc::clone(&self).seek_sponsor(address));
            self.spawn_until_closed(Arc::clone(&self).watch_store());
            self.await_joining(has_joined).await?;
            self.await_first_dial().await;
            Ok(())
        })
    }

    fn router(self: Arc<Self>, grain_type: &str) -> Arc<dyn RemoteRouter> {
        let placement = self.settings.placements.get(grain_type);
        self.outbound.router(grain_type, placement.unwrap_or(&self.settings.placement))
    }

    fn members(&self) -> Vec<Member> {
        let (view, me) = (self.state.view(), self.inbound.id());
        let suspects = self.suspects(&view);
        let members = view.members.iter().map(|member| Member {
            id: member.id,
            address: member.profile.address.clone(),
            grain_types: member.profile.grain_types.clone(),
            has_store: member.profile.has_store,
            is_this_silo: Some(member.id) == me,
            is_leaving: member.status != Status::Active,
            is_suspect: suspects.contains(&member.id),
        });
        members.collect()
    }

    fn not_ready_reason(&self) -> Option<String> {
        self.readiness().err()
    }

    fn reminder_scope(&self) -> (Vec<String>, Vec<u16>) {
        let (view, me) = (self.state.view(), self.inbound.id());
        let grain_types: BTreeSet<_> =
            view.members.iter().flat_map(|member| &member.profile.grain_types).collect();
        let is_mine = |partition: &u16| me.is_some() && scheduler_of(&view, *partition) == me;
        (grain_types.into_iter().cloned().collect(), (0..PARTITIONS).filter(is_mine).collect())
    }

    fn announce_reminder(&self, partition: u16) {
        match scheduler_of(&self.state.view(), partition) {
            Some(peer) if Some(peer) != self.inbound.id() => {
                self.outbound.send_best_effort(peer, &ToHost::Reminder)
            }
            _ => self.state.silo.poll_reminders(),
        }
    }

    fn leave(self: Arc<Self>) -> BoxFuture<'static, ()> {
        self.state.shutdown.leave();
        Box::pin(async move {
            if let Some(driver) = self.state.driver().filter(|_| !self.state.is_client) {
                driver.leave().await;
            }
        })
    }

    fn calls_ended(self: Arc<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async move { self.outbound.calls_ended().await })
    }

    fn quit(self: Arc<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            // A turn on the blocking pool may still be running.
            if let Some(session) = self.inbound.session() {
                session.permit.revoke();
            }
            // Callers read their last replies before they can see that this silo has gone.
            self.state.shutdown.quit();
            self.connections.close();
            self.connections.wait().await;
            self.quit_view().await;
        })
    }

    fn close(&self) {
        self.state.shutdown.close();
        let _driver = self.state.driver.lock().take();
        self.end_session();
        self.outbound.clear_queues();
    }
}
