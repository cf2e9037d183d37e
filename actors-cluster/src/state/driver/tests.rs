//! Agents on a backend that is slow.

use std::collections::BTreeSet;

use super::*;
use crate::{
    MembershipError, MemoryMembership,
    membership::{Change, Snapshot},
    protocol::JoinApproval,
};

struct Slow(Duration);

#[async_trait::async_trait]
impl Membership for Slow {
    async fn read(&self, _: &str) -> Result<Snapshot, MembershipError> {
        tokio::time::sleep(self.0).await;
        Ok(Snapshot::default())
    }

    async fn beat(&self, _: &str, _: i64, _: u64, _: i64) -> Result<bool, MembershipError> {
        unreachable!("a client only reads")
    }

    async fn change(&self, _: &str, _: &Change) -> Result<bool, MembershipError> {
        unreachable!("a client only reads")
    }
}

#[tokio::test(start_paused = true)]
async fn the_backend_has_4_seconds_for_a_call() {
    for (millis, fails) in [(3999, false), (4001, true)] {
        let shared = Shared::new(Agent::new(Timings::default(), None, 1));
        let backend = Arc::new(Slow(Duration::from_millis(millis)));
        let running = run(DoneOnDrop(shared.clone()), "shop".into(), backend, |_, _| {});
        clock::timeout(Duration::from_millis(4002), running).await.unwrap_err();
        assert_eq!(shared.agent.lock().last_error().is_some(), fails);
    }
}

/// An agent whose calls reach the backend late.
struct Lagging {
    agent: Agent,
    lag: Duration,
    call: Option<(Duration, BackendRequest)>,
    permit: Duration,
}

impl Lagging {
    fn new(seed: u64, lag: Duration) -> Self {
        let profile =
            Profile { address: "silo:1".into(), grain_types: Vec::new(), has_store: true };
        let agent = Agent::new(Timings::default(), Some(profile), seed);
        Self { agent, lag, call: None, permit: Duration::ZERO }
    }

    async fn run(&mut self, now: Duration, backend: &MemoryMembership) {
        if let Some((_, request)) = self.call.take_if(|(arrives, _)| *arrives <= now) {
            let mut events = Vec::new();
            let reply = call(backend, "shop", &request, Duration::MAX).await;
            self.agent.on_reply(now, reply, &mut events);
            for event in events {
                if let Event::Permit { until } = event {
                    self.permit = until;
                }
            }
        }
        if self.call.is_none()
            && let Step::Call(request) = self.agent.poll(now)
        {
            self.call = Some((now + self.lag, request));
        }
    }
}

#[tokio::test]
async fn a_run_of_view_changes_starves_nobody_of_a_permit() {
    let (backend, mut tags) = (MemoryMembership::new(), BTreeSet::new());
    // The first's heartbeats are always too late for a view that changes at the second's pace.
    let mut silos =
        [(1, 60), (2, 1)].map(|(seed, lag)| Lagging::new(seed, Duration::from_millis(lag)));
    for millis in 0..20_000 {
        let (now, slow) = (Duration::from_millis(millis), silos[0].agent.id());
        silos[0].run(now, &backend).await;
        if millis >= 1000 {
            silos[1].agent.approval = JoinApproval::Sponsored(slow);
            silos[1].agent.unreachable = vec![slow; (millis / 25 % 2) as usize];
            silos[1].run(now, &backend).await;
            assert!(now < silos[0].permit, "the permit ran out at {now:?}");
            tags.insert(backend.read("shop").await.unwrap().tag());
        }
    }
    assert!(tags.len() > 50);
}
