//! Random histories of calls, checked step by step against a model of the mailbox.

use std::{collections::VecDeque, sync::Arc};

use actors_core::prelude::*;
use futures::FutureExt;
use proptest::{prelude::*, strategy::Strategy, test_runner::RngSeed};
use tokio::sync::Semaphore;

use crate::support::*;

#[derive(Actor)]
struct Stepper(Log<usize>, Arc<Semaphore>);

#[handlers]
impl Stepper {
    async fn step(&mut self, id: usize) {
        self.0.push(id);
        self.1.acquire().await.unwrap().forget();
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Form {
    Ask,
    Tell,
    TryTell,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Call(Form),
    /// Drops the call that was made this many calls ago.
    Cancel(usize),
    EndTurn,
    Stop,
}

type Outcome = Result<(), ErrorKind>;

#[derive(Default)]
struct Model {
    capacity: usize,
    policy: Overflow,
    closed: bool,
    running: Option<usize>,
    queue: VecDeque<usize>,
    line: VecDeque<usize>,
    started: Vec<usize>,
    dead_letters: u64,
    forms: Vec<Form>,
    outcomes: Vec<Option<Outcome>>,
}

impl Model {
    fn call(&mut self, form: Form) {
        let id = self.forms.len();
        self.forms.push(form);
        self.outcomes.push(None);
        match self.policy {
            _ if self.closed => self.resolve(id, Err(ErrorKind::Stopped)),
            _ if self.queue.len() < self.capacity => self.accept(id),
            Overflow::Wait if form != Form::TryTell => self.line.push_back(id),
            Overflow::DropOldest | Overflow::DropNewest => {
                self.accept(id);
                let place = if self.policy == Overflow::DropOldest { 0 } else { self.capacity };
                let dropped = self.queue.remove(place).unwrap();
                self.resolve(dropped, Err(ErrorKind::Dropped));
                self.dead_letters += 1;
            }
            _ => self.resolve(id, Err(ErrorKind::Full)),
        }
    }

    fn accept(&mut self, id: usize) {
        self.queue.push_back(id);
        if self.forms[id] != Form::Ask {
            self.resolve(id, Ok(()));
        }
    }

    fn resolve(&mut self, id: usize, outcome: Outcome) {
        self.outcomes[id].get_or_insert(outcome);
    }

    fn settle(&mut self) {
        if self.running.is_none() {
            self.running = self.queue.pop_front();
            self.started.extend(self.running);
        }
        while (self.closed || self.queue.len() < self.capacity)
            && let Some(id) = self.line.pop_front()
        {
            match self.closed {
                true => self.resolve(id, Err(ErrorKind::Stopped)),
                false => self.accept(id),
            }
        }
    }
}

async fn replay(capacity: usize, policy: Overflow, steps: Vec<Step>) {
    let (log, turns) = (Log::default(), Arc::new(Semaphore::new(0)));
    let options = Options::new().mailbox(capacity).overflow(policy);
    let actor = Stepper(log.clone(), turns.clone()).spawn_with(options);
    let mut model = Model { capacity, policy, ..Model::default() };
    let mut callers: Vec<Option<tokio::task::JoinHandle<Outcome>>> = Vec::new();
    for step in steps {
        match step {
            Step::Call(form) => {
                let call = actor.step(callers.len());
                callers.push(Some(tokio::spawn(async move {
                    match form {
                        Form::Ask => call.await.map_err(|error| error.kind()),
                        Form::Tell => call.tell().await.map_err(|error| error.kind()),
                        Form::TryTell => call.try_tell().map_err(|error| error.kind()),
                    }
                })));
                model.call(form);
            }
            Step::Cancel(ago) => {
                let Some(id) = callers.len().checked_sub(ago) else { continue };
                callers[id].take().inspect(|caller| caller.abort());
                model.line.retain(|waiting| *waiting != id);
            }
            Step::EndTurn => {
                let Some(id) = model.running.take() else { continue };
                turns.add_permits(1);
                model.resolve(id, Ok(()));
            }
            Step::Stop => {
                actor.stop();
                model.closed = true;
            }
        }
        model.settle();
        settle().await;
        let handled = model.started.len() as u64 - u64::from(model.running.is_some());
        assert_eq!(counts(&actor), (model.queue.len(), handled, model.dead_letters));
        assert_eq!(log.all(), model.started);
        for (id, place) in callers.iter_mut().enumerate() {
            let Some(caller) = place else { continue };
            let outcome = caller.now_or_never().map(Result::unwrap);
            assert_eq!(outcome, model.outcomes[id], "call {id}");
            place.take_if(|_| outcome.is_some());
        }
    }
}

fn any_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        100 => prop::sample::select(&[Form::Ask, Form::Tell, Form::TryTell][..]).prop_map(Step::Call),
        20 => (1..8_usize).prop_map(Step::Cancel),
        60 => Just(Step::EndTurn),
        1 => Just(Step::Stop),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_mailbox_behaves_as_its_model(
        capacity in prop_oneof![1..5_usize, 5..40_usize],
        policy in prop::sample::select(&POLICIES[..]),
        steps in prop::collection::vec(any_step(), 0..250),
    ) {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_time().start_paused(true).build().unwrap();
        runtime.block_on(replay(capacity, policy, steps));
    }
}
