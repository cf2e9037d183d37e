//! The callers, the faults, and what must hold once the faults end.

use std::time::Duration;

use actors_grains::store::GrainId;

use super::{
    grains::Call,
    seconds,
    world::{Backend, Happening, World},
};
use crate::protocol::Status;

impl World {
    fn staying(&self) -> Vec<usize> {
        let stays = |silo: &usize| !self.silos[*silo].is_dead && !self.silos[*silo].is_leaving;
        (0..self.silos.len()).filter(stays).collect()
    }

    fn any_silo(&mut self) -> usize {
        if self.staying().is_empty() {
            self.start_silo();
        }
        let staying = self.staying();
        self.random.choice(staying).unwrap()
    }

    fn call(&mut self, grain: GrainId) -> u64 {
        let (silo, number) = (self.any_silo(), self.unique());
        self.soon(silo, Happening::Call(Call { grain, number, hops: 0 }));
        number
    }

    pub(super) fn suffer(&mut self, span: Duration, may_lose_backend: bool) -> Result<(), String> {
        self.noise = self.random.choice([0.0, 0.01, 0.05, 0.15]).unwrap();
        let (end, scale) = (self.now + span, self.silos.len().div_ceil(5) as u64);
        let mut backup = Backend::default();
        while self.now < end {
            for _ in 0..scale {
                let grain = self.random.choice(&self.grains).unwrap().clone();
                self.call(grain);
            }
            if self.random.u64(..30) < scale.min(4) {
                self.inflict_fault();
            }
            match self.random.u8(..100) {
                0 | 1 if may_lose_backend => backup = self.backend.clone(),
                2 if may_lose_backend => {
                    (self.backend, self.has_lost_backend) = (std::mem::take(&mut backup), true);
                }
                _ => {}
            }
            let pause = self.millis(300);
            self.run_for(pause)?;
        }
        Ok(())
    }

    fn inflict_fault(&mut self) {
        let (silo, other) = (self.any_silo(), self.any_silo());
        let until = self.now + self.millis(25_000);
        let peers = (0..self.silos.len()).filter(|peer| *peer != silo);
        match self.random.u8(..11) {
            0 => self.silos[silo].is_dead = true,
            1 => self.silos[silo].is_leaving = true,
            2 | 3 => self.start_silo(),
            4 | 5 => self.silos[silo].paused_until = until,
            6 | 7 => self.silos[silo].no_backend_until = until,
            8 => self.silos.iter_mut().for_each(|silo| silo.no_backend_until = until),
            9 => self.cuts.extend((silo != other).then_some(((silo, other), until))),
            _ => self.cuts.extend(peers.map(|peer| ((peer, silo), until))),
        }
    }

    pub(super) fn heal(&mut self) -> Result<(), String> {
        self.noise = 0.0;
        self.cuts.clear();
        self.any_silo();
        for silo in &mut self.silos {
            (silo.paused_until, silo.no_backend_until) = (Duration::ZERO, Duration::ZERO);
        }
        // Long enough for a pause to end, and for a silo to be condemned, be evicted and return.
        self.run_for(seconds(50))?;
        self.check_whole()?;
        let calls: Vec<_> = self
            .grains
            .clone()
            .into_iter()
            .map(|grain| (self.call(grain.clone()), grain))
            .collect();
        self.run_for(seconds(2))?;
        // A call may be the one that finds its activation fenced out by a late claim.
        let retries: Vec<_> = calls.iter().map(|(_, grain)| self.call(grain.clone())).collect();
        self.run_for(seconds(2))?;
        for ((call, grain), retry) in calls.iter().zip(&retries) {
            if !self
                .answered
                .get(grain)
                .is_some_and(|answered| answered.contains(call) || answered.contains(retry))
            {
                return Err(format!("{grain:?} does not answer after the faults"));
            }
        }
        // Whatever a lost backend did, it must have been undone by now.
        self.has_lost_backend = false;
        self.grains.clone().into_iter().for_each(|grain| _ = self.call(grain));
        self.run_for(seconds(1))
    }

    /// Every running silo is an active member with a permit, and there are no other members.
    pub(super) fn check_whole(&self) -> Result<(), String> {
        let view = self.stored_view();
        for (index, silo) in self.silos.iter().enumerate().filter(|(_, silo)| !silo.is_dead) {
            let member = silo.id.and_then(|id| view.member(id));
            let is_active = member.is_some_and(|member| {
                member.status == Status::Active && member.complaints.is_empty()
            });
            if !is_active || !self.has_permit(index) || silo.view.tag != view.tag {
                return Err(format!("silo {index} has not settled: {member:?}"));
            }
        }
        let is_exact = view.members.len() == self.staying().len();
        if is_exact {
            Ok(())
        } else {
            Err(format!("the dead are still members: {:?}", view.members))
        }
    }
}
