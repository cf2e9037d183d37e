use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use actors_cluster::{
    Membership, MembershipError,
    membership::{Change, Snapshot},
    prelude::*,
};
use opentelemetry::{
    Context as TraceContext, SpanId, TraceFlags,
    trace::{SpanContext, TraceContextExt, TraceState},
};
use tracing::{Instrument, info_span};
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::support::{cluster, ended_span, install, ms, read, until};

#[derive(Actor, Grain)]
struct Porter(u32);

#[handlers]
impl Porter {
    fn silo(&self) -> u32 {
        self.0
    }

    fn asked(&self) {}

    fn told(&self) {}

    fn woken(&self) {}
}

async fn two_silos(name: &str) -> [Silo; 2] {
    let membership = MemoryMembership::new();
    let start = |number| {
        let silo = Silo::builder().cluster(cluster(name, membership.clone()));
        silo.grain::<Porter>(move |_, _| Porter(number)).start()
    };
    let silos = [start(0).await.unwrap(), start(1).await.unwrap()];
    until("two members", || read("actors_cluster_member_count", &[name]) == Some(2.0)).await;
    silos
}

#[tokio::test]
async fn a_trace_crosses_silos_as_a_child_for_an_ask_and_a_link_for_a_tell() {
    install();
    let [local, remote] = two_silos("traced").await;
    assert_eq!(remote.grain::<Porter>("far").silo().await.unwrap(), 1);

    let state: TraceState = "vendor=value".parse().unwrap();
    let upstream = SpanContext::new(7.into(), 8.into(), TraceFlags::SAMPLED, true, state.clone());
    let request = info_span!("request");
    request.set_parent(TraceContext::new().with_remote_span_context(upstream)).unwrap();
    let calls = async {
        let porter = local.grain::<Porter>("far");
        porter.told().tell().await.unwrap();
        porter.asked().await.unwrap();
        assert_eq!(porter.silo().await.unwrap(), 1);
        local.grain::<Porter>("not yet active").woken().await.unwrap();
    };
    calls.instrument(request).await;

    let request = ended_span("request").await.span_context;
    for name in ["Porter.asked", "Porter.woken"] {
        let turn = ended_span(name).await;
        assert_eq!(turn.span_context.trace_id(), 7.into(), "{name}");
        assert_eq!(turn.span_context.trace_state(), &state);
        assert_eq!((turn.parent_span_id, turn.links.len()), (request.span_id(), 0));
    }
    let told = ended_span("Porter.told").await;
    let links =
        told.links.iter().map(|link| (link.span_context.trace_id(), link.span_context.span_id()));
    assert_eq!(Vec::from_iter(links), [(request.trace_id(), request.span_id())]);
    assert_eq!(told.parent_span_id, SpanId::INVALID);
    assert_ne!(told.span_context.trace_id(), request.trace_id());
}

#[tokio::test]
async fn members_and_misses_move_and_a_silo_that_has_left_has_no_series() {
    install();
    let [first, second] = two_silos("shrinking").await;
    let misses = || read("actors_cluster_directory_misses_total", &[]).unwrap_or(0.0);
    let before = misses();
    for key in 0..20 {
        first.grain::<Porter>(key.to_string()).silo().await.unwrap();
    }
    assert!(misses() >= before + 20.0);

    let gauges = || {
        ["actors_cluster_member_count", "actors_cluster_permit"]
            .map(|name| read(name, &["shrinking"]))
    };
    second.shutdown().await.unwrap();
    until("one member", || gauges() == [Some(1.0); 2]).await;
    first.shutdown().await.unwrap();
    assert_eq!(gauges(), [None; 2]);
}

#[derive(Clone, Default)]
struct Flaky {
    membership: MemoryMembership,
    is_down: Arc<AtomicBool>,
}

#[async_trait::async_trait]
impl Membership for Flaky {
    async fn read(&self, cluster: &str) -> Result<Snapshot, MembershipError> {
        self.membership.read(cluster).await
    }

    async fn beat(
        &self,
        name: &str,
        tag: i64,
        id: u64,
        beat: i64,
    ) -> Result<bool, MembershipError> {
        if self.is_down.load(SeqCst) {
            return Err(MembershipError::new("down"));
        }
        self.membership.beat(name, tag, id, beat).await
    }

    async fn change(&self, cluster: &str, change: &Change) -> Result<bool, MembershipError> {
        self.membership.change(cluster, change).await
    }
}

#[tokio::test]
async fn the_permit_and_readiness_read_zero_while_heartbeats_fail() {
    install();
    let flaky = Flaky::default();
    let cluster =
        cluster("flaky", flaky.clone()).timings(Timings::new(ms(100), ms(1500), ms(50_000)));
    let _silo = Silo::builder().cluster(cluster).start().await.unwrap();
    for (is_down, permit) in [(false, 1.0), (true, 0.0), (false, 1.0)] {
        flaky.is_down.store(is_down, SeqCst);
        until("the permit", || read("actors_cluster_permit", &["flaky"]) == Some(permit)).await;
        until("readiness", || read("actors_cluster_ready", &["flaky"]) == Some(permit)).await;
    }
}

#[derive(Actor, Grain)]
#[actor(mailbox = 1, overflow = reject)]
struct Jammed;

#[handlers]
impl Jammed {
    fn ping(&self) {}

    async fn hang(&mut self) {
        std::future::pending().await
    }
}

#[tokio::test]
async fn a_remote_try_tell_that_is_lost_is_a_dead_letter() {
    install();
    let membership = MemoryMembership::new();
    let host = Silo::builder().cluster(cluster("jammed", membership.clone()));
    let host = host.grain::<Jammed>(|_, _| Jammed).start().await.unwrap();
    let local = Silo::builder().cluster(cluster("jammed", membership));
    let local = local.grain::<Jammed>(|_, _| Jammed).start().await.unwrap();
    let jammed = host.grain::<Jammed>("a");
    jammed.ping().await.unwrap();
    jammed.hang().tell().await.unwrap();
    until("an empty mailbox", || jammed.stats().unwrap().mailbox_depth() == 0).await;

    (0..51).for_each(|_| local.grain::<Jammed>("a").ping().try_tell().unwrap());
    let lost = || read("actors_dead_letters_total", &["Jammed", "ping"]);
    until("50 dead letters", || lost() == Some(50.0)).await;
}
