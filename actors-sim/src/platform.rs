//! The world, as the shipped crates see it through their `sys` modules.

mod blocking;
mod sockets;

use std::{
    sync::Arc,
    task::{Poll, Waker},
    time::{Duration, SystemTime},
};

use actors_cluster::__private::{Network, replace_network};
use actors_core::__private::platform::simulation::{self, Record, Simulator};
use futures::{FutureExt, future::BoxFuture};

pub(crate) use self::sockets::address_of;
use crate::{
    history::Event,
    panics::{self, Panics},
    process::Steps,
    world::World,
};

#[derive(Clone)]
pub(crate) struct Platform {
    pub(crate) world: World,
    pub(crate) steps: Arc<Steps>,
    pub(crate) panics: Panics,
}

/// Gives the thread back what it had.
pub(crate) struct Entered {
    simulator: Option<Arc<dyn Simulator>>,
    network: Option<Arc<dyn Network>>,
    random: u64,
    _panics: panics::Entered,
}

impl Platform {
    /// Takes the system's place on this thread.
    pub(crate) fn enter(&self) -> Entered {
        Entered {
            simulator: simulation::replace(Some(Arc::new(self.clone()))),
            network: replace_network(Some(Arc::new(self.clone()))),
            random: fastrand::get_seed(),
            _panics: self.panics.enter(),
        }
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        simulation::replace(self.simulator.take());
        replace_network(self.network.take());
        fastrand::seed(self.random);
    }
}

impl Simulator for Platform {
    fn date(&self) -> SystemTime {
        self.world.lock().local_date()
    }

    fn on_turn(&self, actor: &'static str, name: Option<&str>, handler: &'static str) {
        self.steps.spend();
        let mut state = self.world.lock();
        if let Some(host) = state.running {
            state.record(host, Event::Turn { actor, name: name.map(Into::into), handler });
            state.after_turn(host);
        }
    }

    fn record(&self, kind: Record, text: String) {
        let event = if kind == Record::Loss { Event::Loss(text) } else { Event::Other(text) };
        self.world.lock().record_running(event);
    }

    fn run_blocking(&self, job: Box<dyn FnOnce() + Send>) -> BoxFuture<'static, ()> {
        blocking::run(self.clone(), job).boxed()
    }

    fn block_on(&self, timeout: Option<Duration>, poll: &mut dyn FnMut(&Waker) -> Poll<()>) {
        blocking::block_on(timeout, poll);
    }
}
