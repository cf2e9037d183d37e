//! Modelled grains, each a log of the calls that it has run, with their fenced store.

use std::collections::VecDeque;

use actors_grains::store::GrainId;

use super::world::{Defect, Happening, World};
use crate::protocol::SiloId;

pub(super) struct Call {
    pub(super) grain: GrainId,
    pub(super) number: u64,
    pub(super) hops: u8,
}

/// The default stands for no record.
#[derive(Clone, Default)]
pub(super) struct Record {
    revision: Option<u64>,
    log: Vec<u64>,
}

pub(super) enum StoreCall {
    Claim,
    /// With the revision that must be stored.
    Write(Record),
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Next {
    #[default]
    Load,
    Turn,
    Write(u64),
    Reply(u64),
}

#[derive(Default)]
pub(super) struct Activation {
    number: u64,
    serial: Option<u64>,
    next: Next,
    is_busy: bool,
    record: Record,
    queue: VecDeque<Call>,
}

impl World {
    pub(super) fn on_call(&mut self, silo: usize, call: Call) {
        let (grain, number) = (call.grain.clone(), self.unique());
        let me = &mut self.silos[silo];
        if let Some(activation) = me.activations.get_mut(&grain) {
            activation.queue.push_back(call);
            self.advance(silo, &grain);
        } else if me.id.is_some() && !me.is_leaving {
            let activation = Activation { number, queue: [call].into(), ..<_>::default() };
            me.activations.insert(grain.clone(), activation);
            self.direct(silo, |directory, out| directory.register(grain, out));
        }
    }

    pub(super) fn on_granted(&mut self, silo: usize, grain: &GrainId, serial: u64) {
        let activation = self.silos[silo].activations.get_mut(grain).expect("it was asked for");
        assert_eq!(activation.serial.replace(serial), None);
        self.advance(silo, grain);
    }

    pub(super) fn on_refused(&mut self, silo: usize, grain: &GrainId, winner: SiloId) {
        let activation = self.silos[silo].activations.remove(grain).expect("it was asked for");
        assert_eq!(activation.serial, None);
        let Some(winner) = self.route(silo, winner) else { return };
        for call in activation.queue.into_iter().filter(|call| call.hops < 4) {
            self.soon(winner, Happening::Call(Call { hops: call.hops + 1, ..call }));
        }
    }

    /// Takes an activation's next step, if it has one and the silo has a permit.
    pub(super) fn advance(&mut self, silo: usize, grain: &GrainId) {
        let may_serve = self.has_permit(silo) || self.defect == Some(Defect::IgnoredPermit);
        let active = self.silos[silo].activations.get(grain);
        if !may_serve || active.is_none_or(|active| active.is_busy || active.serial.is_none()) {
            return;
        }
        self.check_alone(silo, grain);
        let may_stop = self.silos[silo].is_leaving || self.random.u8(..8) == 0;
        let active = self.silos[silo].activations.get_mut(grain).unwrap();
        let (grain, activation) = (grain.clone(), active.number);
        let happening = match active.next {
            Next::Load => {
                active.next = Next::Turn;
                Happening::AtStore { grain, activation, call: StoreCall::Claim }
            }
            Next::Turn => match active.queue.pop_front() {
                Some(call) => {
                    active.next = Next::Write(call.number);
                    Happening::Resume { grain, activation, record: Some(active.record.clone()) }
                }
                None if may_stop => return self.deactivate(silo, &grain),
                None => return,
            },
            Next::Write(call) => {
                active.next = Next::Reply(call);
                active.record.log.push(call);
                Happening::AtStore {
                    grain,
                    activation,
                    call: StoreCall::Write(active.record.clone()),
                }
            }
            Next::Reply(call) => {
                active.next = Next::Turn;
                self.answered.entry(grain.clone()).or_default().push(call);
                self.check_kept(&grain);
                return self.advance(silo, &grain);
            }
        };
        active.is_busy = true;
        if self.is_unlucky() && self.random.u8(..16) == 0 {
            // The silo freezes just after it has checked its permit.
            let pause = self.millis(25_000);
            self.silos[silo].paused_until = self.now + pause;
            self.after(pause, silo, happening);
        } else {
            self.soon(silo, happening);
        }
    }

    pub(super) fn resume(
        &mut self,
        silo: usize,
        grain: &GrainId,
        number: u64,
        record: Option<Record>,
    ) {
        let active =
            self.silos[silo].activations.get_mut(grain).filter(|active| active.number == number);
        match (active, record) {
            (Some(active), Some(record)) => {
                (active.record, active.is_busy) = (record, false);
                self.advance(silo, grain);
            }
            (Some(_), None) => self.deactivate(silo, grain),
            (None, _) => {}
        }
    }

    fn deactivate(&mut self, silo: usize, grain: &GrainId) {
        let active = self.silos[silo].activations.remove(grain).unwrap();
        self.direct(silo, |directory, out| {
            directory.unregister(grain, active.serial.unwrap(), out)
        });
        active.queue.into_iter().for_each(|call| self.on_call(silo, call));
    }

    pub(super) fn at_store(
        &mut self,
        silo: usize,
        grain: GrainId,
        activation: u64,
        call: StoreCall,
    ) {
        let revision = self.unique();
        let is_unfenced = self.defect == Some(Defect::UnconditionalWrite);
        let stored = self.store.entry(grain.clone()).or_default();
        let record = match call {
            StoreCall::Claim => {
                stored.revision = stored.revision.map(|_| revision);
                Some(stored.clone())
            }
            StoreCall::Write(record) if record.revision == stored.revision || is_unfenced => {
                *stored = Record { revision: Some(revision), ..record };
                Some(stored.clone())
            }
            StoreCall::Write(_) => None,
        };
        self.check_kept(&grain);
        self.soon(silo, Happening::Resume { grain, activation, record });
    }

    /// While one silo acts for a grain, no other may be entitled to, even one that is paused.
    fn check_alone(&mut self, silo: usize, grain: &GrainId) {
        let is_rival = |other: &usize| {
            let active = self.silos[*other].activations.get(grain);
            *other != silo
                && active.is_some_and(|active| active.serial.is_some())
                && self.has_permit(*other)
        };
        if let Some(rival) = (0..self.silos.len()).find(is_rival).filter(|_| !self.has_lost_backend)
        {
            self.violation = Some(format!("two silos, {silo} and {rival}, serve {grain:?}"));
        }
    }

    fn check_kept(&mut self, grain: &GrainId) {
        let log = &self.store[grain].log;
        if self.answered.get(grain).into_iter().flatten().any(|call| !log.contains(call)) {
            self.violation = Some(format!("{grain:?} lost an answered write"));
        }
    }
}
