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
    calls::Link,
    control::{Control, Event},
    frame::ToHost,
    hosting::Tenure,
    protocol::{Directory, SiloId, View},
};

pub(super) const TICKS_PER_HEARTBEAT: u32 = 4;
/// If the backend takes longer, the silo just ends, and is evicted.
const QUIT_TIMEOUT: Duration = Duration::from_secs(5);

/// An event, with the permit that it is about.
pub(super) type Notice = (Event, Arc<Permit>);

/// Runs on the control thread. It moves the permit there, so that a busy runtime can neither let it
/// lapse nor keep it, and leaves all else to [`Node::follow`].
fn relay(notices: mpsc::UnboundedSender<Notice>) -> Box<dyn FnMut(Event) + Send> {
    let mut permit = Permit::new();
    Box::new(move |event| {
        match &event {
            Event::Joined { .. } => permit = Permit::new(),
            Event::Permit { until } => permit.extend(*until),
            Event::Evicted => permit.revoke(),
            Event::View(_) => {}
        }
        let _closed = notices.send((event, Arc::clone(&permit)));
    })
}

impl Node {
    pub(super) fn start_control(&self) {
        let (profile, notices) = self.control_inputs.get().cloned().expect("it has begun to join");
        let (name, backend) = (Arc::clone(&self.name), Arc::clone(&self.settings.membership));
        let mut control = self.control.lock();
        if !self.is_closed() {
            let started = Control::start(name, backend, self.timings, profile, relay(notices));
            *control = Some(Arc::new(started));
        }
    }

    /// The tenure ends after the events that are still on their way.
    pub(super) fn stop_control(&self) {
        let _control = self.control.lock().take();
        if let Some((_, notices)) = self.control_inputs.get() {
            let _closed = notices.send((Event::Evicted, Permit::new()));
        }
    }

    /// No activation may be serving.
    pub(super) async fn quit_view(&self) {
        if let Some(control) = self.control().filter(|_| !self.settings.is_client)
            && timeout(QUIT_TIMEOUT, control.quit()).await.is_err()
        {
            tracing::warn!(target: "actors_cluster", "could not leave the view; peers will evict this silo");
        }
    }

    /// Sends `ready` once a silo has its first permit, or a client its first view.
    pub(super) async fn follow(
        self: Arc<Self>,
        mut notices: mpsc::UnboundedReceiver<Notice>,
        ready: oneshot::Sender<()>,
    ) {
        let mut ticks = interval(self.timings.heartbeat / TICKS_PER_HEARTBEAT);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut ready, mut count) = (Some(ready), 0_u32);
        loop {
            tokio::select! {
                biased;
                notice = notices.recv() => {
                    let Some((event, permit)) = notice else { return };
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
                *self.tenure.lock() = Some(Tenure::new(self, id, Arc::clone(&view), permit));
                self.adopt(view);
            }
            Event::Permit { .. } => permit.resume(),
            Event::Evicted => self.end_tenure(),
        }
    }

    pub(super) fn end_tenure(&self) {
        let tenure = self.tenure.lock().take();
        if let Some(tenure) = tenure {
            tenure.permit.revoke();
            tenure.ended.cancel();
            self.host.evict(&tenure.permit);
        }
        let links = std::mem::take(&mut *self.links.lock());
        links.values().for_each(|link| link.close());
    }

    fn adopt(self: &Arc<Self>, view: Arc<View>) {
        let tenure = self.tenure();
        self.forget_departed(&view);
        if tenure.is_some() || self.settings.is_client {
            self.link_to_members(&view, tenure.as_ref().map(|tenure| tenure.id));
        }
        self.view.send_replace(Arc::clone(&view));
        self.links_changed.notify_waiters();
        if let Some(tenure) = tenure {
            tenure.step(self, |directory, out| directory.on_view(view, out));
            // It may have been given partitions.
            self.host.poll_reminders();
        }
    }

    fn link_to_members(self: &Arc<Self>, view: &View, me: Option<SiloId>) {
        let mut links = self.links.lock();
        links.extract_if(|id, _| view.member(*id).is_none()).for_each(|(_, link)| link.close());
        for member in view.members().iter().filter(|member| Some(member.id) != me) {
            links.entry(member.id).or_insert_with(|| Link::open(self, member, me));
        }
    }

    fn tick(self: &Arc<Self>, pings: bool) {
        self.placed_here.store(0, Relaxed);
        self.tenure().inspect(|tenure| tenure.step(self, Directory::tick));
        let heartbeats = self.timings.permit.div_duration_f32(self.timings.heartbeat);
        let limit = (heartbeats * TICKS_PER_HEARTBEAT as f32) as u32;
        let (epoch, links) =
            (self.view().epoch(), Vec::from_iter(self.links.lock().values().cloned()));
        let unreachable =
            links.iter().filter(|link| link.tick(limit)).map(|link| link.peer).collect();
        self.control().inspect(|control| control.set_unreachable(unreachable));
        if pings {
            links.iter().for_each(|link| link.mention(&ToHost::Ping { epoch }));
        }
    }
}
