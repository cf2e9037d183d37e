//! Following the membership: links, the directory and the permit as the view changes.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use actors_grains::__private::Permit;
use tokio::{
    sync::{mpsc, oneshot},
    time::{MissedTickBehavior, interval, timeout},
};

use super::Node;
use crate::{
    inbound::MemberSession,
    outbound::PeerConnection,
    protocol::{Directory, SiloId, View},
    state::driver::{Event, MembershipDriver},
    transport::frame::ToHost,
};

pub(super) const TICKS_PER_HEARTBEAT: u32 = 4;
/// If the backend takes longer, the silo just ends, and is evicted.
const QUIT_TIMEOUT: Duration = Duration::from_secs(5);

/// An event, with the permit that it is about.
pub(super) type PermitEvent = (Event, Arc<Permit>);

/// Runs on the control thread. It moves the permit there, so that a busy runtime can neither let it
/// lapse nor keep it, and leaves all else to [`Node::follow`].
fn relay(events: mpsc::UnboundedSender<PermitEvent>) -> Box<dyn FnMut(Event) + Send> {
    let mut permit = Permit::new();
    Box::new(move |event| {
        match &event {
            Event::Joined { .. } => permit = Permit::new(),
            Event::Permit { until } => permit.extend(*until),
            Event::Evicted => permit.revoke(),
            Event::View(_) => {}
        }
        let _closed = events.send((event, Arc::clone(&permit)));
    })
}

impl Node {
    pub(super) fn start_driver(&self) {
        let (profile, events) = self.driver_inputs.get().cloned().expect("it has begun to join");
        let (name, backend) = (Arc::clone(&self.name), Arc::clone(&self.settings.membership));
        let mut driver = self.driver.lock();
        if !self.is_closed() {
            let started =
                MembershipDriver::start(name, backend, self.timings, profile, relay(events));
            *driver = Some(Arc::new(started));
        }
    }

    /// The tenure ends after the events that are still on their way.
    pub(super) fn stop_driver(&self) {
        let _driver = self.driver.lock().take();
        if let Some((_, events)) = self.driver_inputs.get() {
            let _closed = events.send((Event::Evicted, Permit::new()));
        }
    }

    /// No activation may be serving.
    pub(super) async fn quit_view(&self) {
        if let Some(driver) = self.driver().filter(|_| !self.settings.is_client)
            && timeout(QUIT_TIMEOUT, driver.quit()).await.is_err()
        {
            tracing::warn!(target: "actors_cluster", "could not leave the view; peers will evict this silo");
        }
    }

    /// Sends `ready` once a silo has its first permit, or a client its first view.
    pub(super) async fn follow(
        self: Arc<Self>,
        mut events: mpsc::UnboundedReceiver<PermitEvent>,
        ready: oneshot::Sender<()>,
    ) {
        let mut ticks = interval(self.timings.heartbeat / TICKS_PER_HEARTBEAT);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut ready, mut count) = (Some(ready), 0_u32);
        loop {
            tokio::select! {
                biased;
                received = events.recv() => {
                    let Some((event, permit)) = received else { return };
                    let is_ready = self.settings.is_client || matches!(event, Event::Permit { .. });
                    self.apply(event, permit);
                    ready.take_if(|_| is_ready).map(|ready| ready.send(()));
                }
                _ = ticks.tick() => {
                    count = count.wrapping_add(1);
                    self.tick(count.is_multiple_of(TICKS_PER_HEARTBEAT));
                }
            }
        }
    }

    fn apply(self: &Arc<Self>, event: Event, permit: Arc<Permit>) {
        match event {
            Event::View(view) => self.adopt(view),
            Event::Joined { id, view } => {
                self.note_joined(id, &view);
                *self.session.lock() =
                    Some(MemberSession::new(self, id, Arc::clone(&view), permit));
                self.adopt(view);
            }
            Event::Permit { .. } => permit.resume(),
            Event::Evicted => self.end_session(),
        }
    }

    pub(super) fn end_session(&self) {
        let session = self.session.lock().take();
        if let Some(session) = session {
            session.permit.revoke();
            session.ended.cancel();
            self.silo.evict(&session.permit);
        }
        let peers = std::mem::take(&mut *self.peers.lock());
        peers.values().for_each(|peer| peer.close());
    }

    fn adopt(self: &Arc<Self>, view: Arc<View>) {
        let session = self.session();
        self.forget_former_members(&view);
        if session.is_some() || self.settings.is_client {
            self.connect_to_members(&view, session.as_ref().map(|session| session.id));
        }
        self.view.send_replace(Arc::clone(&view));
        self.peers_changed.notify_waiters();
        if let Some(session) = session {
            session.step(self, |directory, out| directory.on_view(view, out));
            // It may have been given partitions.
            self.silo.poll_reminders();
        }
    }

    fn connect_to_members(self: &Arc<Self>, view: &View, me: Option<SiloId>) {
        let mut peers = self.peers.lock();
        peers.extract_if(|id, _| view.member(*id).is_none()).for_each(|(_, peer)| peer.close());
        for member in view.members().iter().filter(|member| Some(member.id) != me) {
            peers.entry(member.id).or_insert_with(|| PeerConnection::open(self, member, me));
        }
    }

    fn tick(self: &Arc<Self>, pings: bool) {
        self.placed_locally.store(0, Relaxed);
        self.session().inspect(|session| session.step(self, Directory::tick));
        let heartbeats = self.timings.permit.div_duration_f32(self.timings.heartbeat);
        let limit = (heartbeats * TICKS_PER_HEARTBEAT as f32) as u32;
        let (epoch, peers) =
            (self.view().epoch(), Vec::from_iter(self.peers.lock().values().cloned()));
        let unreachable =
            peers.iter().filter(|peer| peer.tick(limit)).map(|peer| peer.id).collect();
        self.driver().inspect(|driver| driver.set_unreachable(unreachable));
        if pings {
            peers.iter().for_each(|peer| peer.send_best_effort(&ToHost::Ping { epoch }));
        }
    }
}
