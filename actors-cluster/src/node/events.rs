//! What a node does as its membership changes, and at each tick.
//!
//! One task, [`Node::follow_membership`], takes the membership driver's events in order.
//!
//! | Event | The node |
//! |---|---|
//! | `Joined` | begins a [`MemberSession`] under the new id, and adopts the view |
//! | `View` | connects to new members, disconnects from former ones, and tells the directory |
//! | `Permit` | resumes the grains that were suspended for want of one |
//! | `Evicted` | ends the session, drops its grains, and closes its connections |

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use actors_grains::__private::Permit;
use tokio::sync::{mpsc, oneshot};

use super::Node;
use crate::{
    inbound::MemberSession,
    protocol::{Directory, Event, Message, SiloId, View},
    state::MembershipDriver,
    sys::{
        clock,
        simulation::{self, Record},
    },
    transport::frame::ToHost,
};

pub(super) const TICKS_PER_HEARTBEAT: u32 = 4;
/// If the backend takes longer, the silo just ends, and is evicted.
const QUIT_TIMEOUT: Duration = Duration::from_secs(5);

/// An event, with the permit that it is about.
pub(super) type PermitEvent = (Event, Arc<Permit>);

/// Runs on the control thread. It extends and revokes the permit there, so that a busy runtime can
/// delay neither, and leaves all else to [`Node::follow_membership`].
fn relay(events: mpsc::UnboundedSender<PermitEvent>) -> impl FnMut(Event, Instant) {
    let mut permit = Permit::new();
    move |event, start| {
        match &event {
            Event::Joined { .. } => permit = Permit::new(),
            Event::Permit { until } => permit.extend(start + *until),
            Event::Evicted => permit.revoke(),
            Event::View(_) => {}
        }
        let _closed = events.send((event, Arc::clone(&permit)));
    }
}

impl Node {
    pub(super) fn start_driver(&self) {
        let (profile, events) = self.driver_inputs.get().cloned().expect("it has begun to join");
        let (name, backend) = (Arc::clone(&self.state.name), Arc::clone(&self.settings.membership));
        let (timings, mut driver) = (self.state.timings, self.state.driver.lock());
        if !self.state.shutdown.is_closed() {
            let started = MembershipDriver::start(name, backend, timings, profile, relay(events));
            *driver = Some(Arc::new(started));
        }
    }

    /// The session ends after the events that are still on their way.
    pub(super) fn stop_driver(&self) {
        let _driver = self.state.driver.lock().take();
        if let Some((_, events)) = self.driver_inputs.get() {
            let _closed = events.send((Event::Evicted, Permit::new()));
        }
    }

    /// Removes this silo from the view. No activation may be serving.
    pub(super) async fn quit_view(&self) {
        if let Some(driver) = self.state.driver().filter(|_| !self.state.is_client)
            && clock::timeout(QUIT_TIMEOUT, driver.quit()).await.is_err()
        {
            tracing::warn!(target: "actors_cluster", "could not leave the view; peers will evict this silo");
        }
    }

    /// Sends `joined` once a silo has its first permit, or a client its first view.
    pub(super) async fn follow_membership(
        self: Arc<Self>,
        mut events: mpsc::UnboundedReceiver<PermitEvent>,
        joined: oneshot::Sender<()>,
    ) {
        let mut ticks = clock::ticker(self.state.timings.heartbeat / TICKS_PER_HEARTBEAT);
        let (mut joined, mut count) = (Some(joined), 0_u32);
        loop {
            tokio::select! {
                biased;
                received = events.recv() => {
                    let Some((event, permit)) = received else { return };
                    let has_joined = self.state.is_client || matches!(event, Event::Permit { .. });
                    self.apply(event, permit);
                    if has_joined && let Some(joined) = joined.take() {
                        let _gave_up = joined.send(());
                    }
                }
                _ = ticks.tick() => {
                    count = count.wrapping_add(1);
                    self.tick(count.is_multiple_of(TICKS_PER_HEARTBEAT));
                }
            }
        }
    }

    fn apply(&self, event: Event, permit: Arc<Permit>) {
        match event {
            Event::View(view) => self.adopt(view),
            Event::Joined { id, view } => {
                simulation::record(Record::Other, || "joins the cluster".to_owned());
                self.note_joined(id, &view);
                self.begin_session(id, Arc::clone(&view), permit);
                self.adopt(view);
            }
            Event::Permit { .. } => permit.resume(),
            Event::Evicted => {
                simulation::record(Record::Other, || "is no longer a member".to_owned());
                self.end_session();
            }
        }
    }

    fn begin_session(&self, id: SiloId, view: Arc<View>, permit: Arc<Permit>) {
        // Weak, because `Outbound` holds the session.
        let outbound = Arc::downgrade(&self.outbound);
        let send = move |to, message: Message| {
            if let Some(outbound) = outbound.upgrade() {
                outbound.send_best_effort(to, &ToHost::Directory(&message.encode()));
            }
        };
        let session = MemberSession::new(Arc::clone(&self.state), id, view, permit, send);
        *self.inbound.session.lock() = Some(session);
    }

    pub(super) fn end_session(&self) {
        let session = self.inbound.session.lock().take();
        if let Some(session) = session {
            session.permit.revoke();
            session.ended.cancel();
            self.state.silo.evict(&session.permit);
        }
        self.outbound.disconnect();
    }

    fn adopt(&self, view: Arc<View>) {
        let session = self.inbound.session();
        self.state.unchecked.lock().retain(|id| view.contains(*id));
        if session.is_some() || self.state.is_client {
            self.outbound.connect_to_members(&view, session.as_ref().map(|session| session.id));
        }
        self.state.view.set(Arc::clone(&view));
        self.state.peers_changed.notify_waiters();
        if let Some(session) = session {
            session.step(|directory, out| directory.on_view(view, out));
            // It may have been given partitions.
            self.state.silo.poll_reminders();
        }
    }

    /// Resends directory messages, reports the peers that have been silent for a permit, and pings.
    fn tick(&self, is_ping_due: bool) {
        self.outbound.placed_locally.store(0, Relaxed);
        if let Some(session) = self.inbound.session() {
            session.step(Directory::tick);
        }
        let heartbeats = self.state.timings.permit.div_duration_f32(self.state.timings.heartbeat);
        let limit = (heartbeats * TICKS_PER_HEARTBEAT as f32) as u32;
        let (epoch, mut unreachable) = (self.state.view().epoch, Vec::new());
        for peer in self.outbound.peers() {
            if peer.tick(limit) {
                unreachable.push(peer.id);
            }
            if is_ping_due {
                peer.send_best_effort(&ToHost::Ping { epoch });
            }
        }
        self.state.update_agent(|agent| agent.unreachable = unreachable);
    }
}
