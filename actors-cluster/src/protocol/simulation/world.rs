//! Time, the network and the membership backend.

use std::{collections::BTreeMap, time::Duration};

use actors_grains::store::GrainId;

use super::{
    grains::{Call, Record, StoreCall},
    silos::Silo,
};
use crate::{
    membership::Snapshot,
    protocol::{BackendReply, BackendRequest, Message, SiloId, View},
};

/// A fault in the model's own code, which the checks must notice.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Defect {
    IgnoredPermit,
    /// A survey that does not arrive counts as an empty answer.
    SilenceAsAnswer,
    UnconditionalWrite,
}

/// Something that happens to a silo, or to a request that it sent.
pub(super) enum Happening {
    Wake,
    Tick,
    AtBackend {
        number: u64,
        request: BackendRequest,
    },
    FromBackend {
        number: u64,
        reply: Result<BackendReply, String>,
    },
    Message {
        from: SiloId,
        message: Message,
    },
    Call(Call),
    AtStore {
        grain: GrainId,
        activation: u64,
        call: StoreCall,
    },
    /// A turn has ended, or the store has answered. `None` is a refused write.
    Resume {
        grain: GrainId,
        activation: u64,
        record: Option<Record>,
    },
}

#[derive(Clone, Default)]
pub(super) struct Backend {
    view: Option<(i64, Vec<u8>)>,
    beats: BTreeMap<SiloId, i64>,
}

#[derive(Default)]
pub(super) struct World {
    pub(super) now: Duration,
    pub(super) random: fastrand::Rng,
    pub(super) defect: Option<Defect>,
    pub(super) silos: Vec<Silo>,
    pub(super) backend: Backend,
    /// Until when the first silo's messages do not reach the second.
    pub(super) cuts: BTreeMap<(usize, usize), Duration>,
    /// The share of messages that is lost, and also the share duplicated and the share delayed.
    pub(super) noise: f64,
    pub(super) has_pings: bool,
    /// Nothing can keep a newcomer from members that the backend forgot, except the store's fence.
    pub(super) has_lost_backend: bool,
    pub(super) grains: Vec<GrainId>,
    pub(super) store: BTreeMap<GrainId, Record>,
    pub(super) answered: BTreeMap<GrainId, Vec<u64>>,
    pub(super) violation: Option<String>,
    agenda: BTreeMap<(Duration, u64), (usize, Happening)>,
    counter: u64,
}

impl Backend {
    fn serve(&mut self, request: BackendRequest) -> BackendReply {
        let stored = self.view.as_ref().map(|(tag, _)| *tag);
        match request {
            BackendRequest::Read => {
                BackendReply::Read(Snapshot::new(self.view.clone(), self.beats.clone()))
            }
            BackendRequest::Beat { tag, member, beat } if stored == Some(tag) => {
                self.beats.insert(member, beat);
                BackendReply::Written(true)
            }
            BackendRequest::Change(change)
                if change.expected() == stored
                    && change
                        .removed()
                        .iter()
                        .all(|removed| self.beats.get(&removed.0) == removed.1.as_ref()) =>
            {
                self.beats.retain(|id, _| change.removed().iter().all(|removed| removed.0 != *id));
                self.view = Some((change.tag(), change.view().to_vec()));
                BackendReply::Written(true)
            }
            _ => BackendReply::Written(false),
        }
    }
}

impl World {
    pub(super) fn new(seed: u64, silos: usize) -> Self {
        let grains = (0..4 + 2 * silos).map(|key| GrainId::new("log", key.to_le_bytes())).collect();
        let random = fastrand::Rng::with_seed(seed);
        let mut world = Self { random, grains, has_pings: true, ..Self::default() };
        (0..silos).for_each(|_| world.start_silo());
        world
    }

    pub(super) fn unique(&mut self) -> u64 {
        self.counter += 1;
        self.counter
    }

    pub(super) fn millis(&mut self, most: u64) -> Duration {
        Duration::from_millis(self.random.u64(1..=most))
    }

    pub(super) fn is_unlucky(&mut self) -> bool {
        self.random.f64() < self.noise
    }

    pub(super) fn latency(&mut self) -> Duration {
        let most = if self.is_unlucky() { 6000 } else { 10 };
        self.millis(most)
    }

    pub(super) fn after(&mut self, delay: Duration, silo: usize, happening: Happening) {
        let key = (self.now + delay, self.unique());
        self.agenda.insert(key, (silo, happening));
    }

    pub(super) fn soon(&mut self, silo: usize, happening: Happening) {
        let delay = self.latency();
        self.after(delay, silo, happening);
    }

    /// The silo with that id, if `from` can send to it now.
    pub(super) fn route(&self, from: usize, to: SiloId) -> Option<usize> {
        let to = self.silos.iter().position(|silo| silo.id == Some(to) && !silo.is_dead)?;
        self.cuts.get(&(from, to)).is_none_or(|until| *until <= self.now).then_some(to)
    }

    pub(super) fn stored_view(&self) -> View {
        let view = self.backend.view.as_ref();
        view.map_or_else(View::default, |(tag, bytes)| View::decode(*tag, bytes).unwrap())
    }

    pub(super) fn run_for(&mut self, span: Duration) -> Result<(), String> {
        let end = self.now + span;
        while let Some(next) = self.agenda.first_entry().filter(|next| next.key().0 <= end) {
            let ((at, _), (silo, happening)) = next.remove_entry();
            self.now = at;
            self.happen(silo, happening);
            if let Some(violation) = self.violation.take() {
                return Err(format!("at {at:?}, {violation}"));
            }
        }
        self.now = end;
        Ok(())
    }

    fn happen(&mut self, silo: usize, happening: Happening) {
        let Silo { is_dead, paused_until, .. } = self.silos[silo];
        match happening {
            Happening::AtBackend { number, request } => self.at_backend(silo, number, request),
            Happening::AtStore { grain, activation, call } => {
                self.at_store(silo, grain, activation, call);
            }
            _ if is_dead => {}
            _ if self.now < paused_until => {
                let delay = paused_until - self.now + self.millis(10);
                self.after(delay, silo, happening);
            }
            Happening::Wake => self.poll(silo),
            Happening::Tick => self.tick(silo),
            Happening::FromBackend { number, reply } => self.on_reply(silo, number, reply),
            Happening::Message { from, message } => {
                self.direct(silo, |directory, out| directory.on_message(from, message, out));
            }
            Happening::Call(call) => self.on_call(silo, call),
            Happening::Resume { grain, activation, record } => {
                self.resume(silo, &grain, activation, record);
            }
        }
    }

    fn at_backend(&mut self, silo: usize, number: u64, request: BackendRequest) {
        let is_beat = matches!(request, BackendRequest::Beat { .. });
        let mut reply = Err("no connection".to_owned());
        if self.now >= self.silos[silo].no_backend_until && !self.is_unlucky() {
            let served = self.backend.serve(request);
            if is_beat && matches!(served, BackendReply::Written(true)) {
                self.silos[silo].last_beat = self.now;
            }
            if !self.is_unlucky() {
                reply = Ok(served);
            }
        }
        // Half of the failures are silent.
        if reply.is_ok() || self.random.bool() {
            let delay = self.latency() + self.silos[silo].backend_lag;
            self.after(delay, silo, Happening::FromBackend { number, reply });
        }
    }
}
