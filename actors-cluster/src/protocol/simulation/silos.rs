//! A silo: the real agent and directory, on a clock of its own.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use actors_grains::store::GrainId;

use super::{
    grains::Activation,
    world::{Defect, Happening, World},
};
use crate::{
    Timings,
    protocol::{
        Agent, BackendReply, Directory, Event, JoinApproval, Message, Output, Profile, SiloId,
        Step, View, message::Body,
    },
};

pub(super) struct Silo {
    pub(super) agent: Agent,
    pub(super) timings: Timings,
    pub(super) id: Option<SiloId>,
    pub(super) view: Arc<View>,
    pub(super) activations: BTreeMap<GrainId, Activation>,
    pub(super) is_dead: bool,
    pub(super) is_leaving: bool,
    pub(super) paused_until: Duration,
    pub(super) no_backend_until: Duration,
    pub(super) backend_lag: Duration,
    pub(super) last_beat: Duration,
    directory: Option<Directory>,
    clock_rate: f64,
    /// On its own clock.
    permit: Duration,
    /// The number of the backend call in progress.
    call: Option<u64>,
    wake_at: Duration,
    last_ping: BTreeMap<SiloId, Duration>,
}

impl World {
    pub(super) fn start_silo(&mut self) {
        let brisk = Timings::new(super::seconds(1), super::seconds(4), super::seconds(5));
        let timings = if self.random.u8(..4) == 0 { brisk } else { Timings::default() };
        let silo = self.silos.len();
        let profile =
            Profile { address: silo.to_string(), grain_types: Vec::new(), has_store: true };
        self.silos.push(Silo {
            agent: Agent::new(timings, Some(profile), self.random.u64(..)),
            timings,
            id: None,
            view: Arc::new(View::default()),
            activations: BTreeMap::new(),
            is_dead: false,
            is_leaving: false,
            paused_until: Duration::ZERO,
            no_backend_until: Duration::ZERO,
            backend_lag: Duration::ZERO,
            last_beat: Duration::ZERO,
            directory: None,
            clock_rate: 0.97 + 0.06 * self.random.f64(),
            permit: Duration::ZERO,
            call: None,
            wake_at: Duration::ZERO,
            last_ping: BTreeMap::new(),
        });
        self.soon(silo, Happening::Tick);
    }

    fn clock(&self, silo: usize) -> Duration {
        self.now.mul_f64(self.silos[silo].clock_rate)
    }

    pub(super) fn has_permit(&self, silo: usize) -> bool {
        !self.silos[silo].is_dead && self.clock(silo) < self.silos[silo].permit
    }

    pub(super) fn poll(&mut self, silo: usize) {
        let (clock, number) = (self.clock(silo), self.unique());
        let me = &mut self.silos[silo];
        if me.call.is_some() {
            return;
        }
        match me.agent.poll(clock) {
            Step::Done => me.is_dead = true,
            Step::Sleep(until) => {
                let delay = (until - clock).div_f64(me.clock_rate) + Duration::from_micros(1);
                if me.wake_at <= self.now
                    || self.now + delay + Duration::from_millis(1) < me.wake_at
                {
                    me.wake_at = self.now + delay;
                    self.after(delay, silo, Happening::Wake);
                }
            }
            Step::Call(request) => {
                me.call = Some(number);
                let (limit, reply) = (me.agent.call_limit(), Err("no answer".into()));
                self.after(limit, silo, Happening::FromBackend { number, reply });
                self.soon(silo, Happening::AtBackend { number, request });
            }
        }
    }

    pub(super) fn on_reply(
        &mut self,
        silo: usize,
        number: u64,
        reply: Result<BackendReply, String>,
    ) {
        if self.silos[silo].call.take_if(|call| *call == number).is_none() {
            return;
        }
        let (clock, mut events) = (self.clock(silo), Vec::new());
        self.silos[silo].agent.on_reply(clock, reply, &mut events);
        for event in events {
            let me = &mut self.silos[silo];
            match event {
                Event::View(view) => {
                    me.view = view.clone();
                    self.direct(silo, |directory, out| directory.on_view(view, out));
                }
                Event::Joined { id, view } => {
                    let mut out = Vec::new();
                    me.directory = Some(Directory::new(id, view.clone(), &mut out));
                    (me.id, me.view) = (Some(id), view);
                    self.carry_out(silo, out);
                }
                Event::Permit { until } => {
                    me.permit = until;
                    let grains: Vec<_> = me.activations.keys().cloned().collect();
                    grains.iter().for_each(|grain| self.advance(silo, grain));
                }
                Event::Evicted => {
                    (me.id, me.directory, me.permit) = (None, None, Duration::ZERO);
                    me.activations.clear();
                }
            }
        }
        self.poll(silo);
    }

    pub(super) fn tick(&mut self, silo: usize) {
        self.after(self.silos[silo].timings.heartbeat / 4, silo, Happening::Tick);
        self.direct(silo, Directory::tick);
        if self.has_pings {
            self.ping(silo);
        }
        if self.silos[silo].id.is_none() {
            self.seek_sponsor(silo);
        }
        let me = &mut self.silos[silo];
        if me.is_leaving {
            me.agent.leave();
            if me.agent.has_left() && me.activations.is_empty() {
                me.agent.quit();
            }
            let grains: Vec<_> = me.activations.keys().cloned().collect();
            grains.iter().for_each(|grain| self.advance(silo, grain));
        }
        self.poll(silo);
    }

    fn seek_sponsor(&mut self, silo: usize) {
        let answers = |id: &SiloId| {
            self.route(silo, *id).is_some_and(|peer| {
                let dials_back =
                    self.cuts.get(&(peer, silo)).is_none_or(|until| *until <= self.now);
                dials_back && self.has_permit(peer)
            })
        };
        let sponsor = self.silos[silo].view.sponsors(true).map(|member| member.id).find(answers);
        self.silos[silo].agent.approval =
            sponsor.map_or(JoinApproval::Unanswered, JoinApproval::Sponsored);
    }

    fn ping(&mut self, silo: usize) {
        let me = &self.silos[silo];
        let Some(my_id) = me.id else { return };
        let last_answer = |id| {
            let peer =
                self.route(silo, id).filter(|peer| self.silos[*peer].paused_until <= self.now);
            let has_answered = peer.is_some_and(|peer| self.route(peer, my_id).is_some());
            (id, me.last_ping.get(&id).copied().filter(|_| !has_answered).unwrap_or(self.now))
        };
        let pings: BTreeMap<_, _> =
            me.view.members.iter().map(|member| last_answer(member.id)).collect();
        let missed = pings.iter().filter(|(_, at)| **at + me.timings.permit < self.now);
        let missed = missed.map(|(id, _)| *id).collect();
        self.silos[silo].agent.unreachable = missed;
        self.silos[silo].last_ping = pings;
    }

    pub(super) fn direct(
        &mut self,
        silo: usize,
        act: impl FnOnce(&mut Directory, &mut Vec<Output>),
    ) {
        let mut out = Vec::new();
        if let Some(directory) = &mut self.silos[silo].directory {
            act(directory, &mut out);
        }
        self.carry_out(silo, out);
    }

    fn carry_out(&mut self, silo: usize, outputs: Vec<Output>) {
        for output in outputs {
            match output {
                Output::Send { to, message } => self.send(silo, to, message),
                Output::Granted { grain, serial } => self.on_granted(silo, &grain, serial),
                Output::Refused { grain, winner } => self.on_refused(silo, &grain, winner),
                Output::NeedView => {
                    self.silos[silo].agent.refresh();
                    self.soon(silo, Happening::Wake);
                }
            }
        }
    }

    fn send(&mut self, silo: usize, to: SiloId, message: Message) {
        let from = self.silos[silo].id.expect("only a member has a directory");
        assert_ne!(from, to);
        if let Some(peer) = self.route(silo, to).filter(|_| !self.is_unlucky()) {
            if self.is_unlucky() {
                let (delay, message) =
                    (self.millis(8000), Message::decode(&message.encode()).unwrap());
                self.after(delay, peer, Happening::Message { from, message });
            }
            self.soon(peer, Happening::Message { from, message });
        } else if let Body::Survey { round, page, .. } = message.body
            && self.defect == Some(Defect::SilenceAsAnswer)
        {
            let body = Body::Holdings { round, page, claims: Vec::new(), is_last: true };
            let message = Message { epoch: message.epoch, to: from, body };
            self.soon(silo, Happening::Message { from: to, message });
        }
    }
}
