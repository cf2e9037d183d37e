//! Traces when the log and OpenTelemetry have filters of their own. A process has one subscriber, and
//! what that has wanted is remembered, so each case runs in a process of its own.

use std::{process::Command, sync::Mutex, time::Duration};

use actors_cluster::{placement::PreferLocal, prelude::*};
use opentelemetry::{
    SpanId, global,
    trace::{Status, TracerProvider},
};
use opentelemetry_sdk::{
    error::OTelSdkResult,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};
use tracing::{Instrument, debug_span, info_span};
use tracing_subscriber::{filter::Targets, prelude::*};

static SPANS: Mutex<Vec<SpanData>> = Mutex::new(Vec::new());

#[derive(Debug)]
struct Keeper;

impl SpanExporter for Keeper {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        SPANS.lock().unwrap().extend(batch);
        Ok(())
    }
}

/// Each handler ends in the span `work`, as if it had `#[instrument]`.
#[derive(Actor, Grain)]
struct Clerk;

fn work() {
    info_span!("work").in_scope(|| ());
}

#[handlers]
impl Clerk {
    fn ping(&self) {}

    fn plain(&mut self) {
        work();
    }

    async fn awaiting(&mut self) {
        tokio::task::yield_now().await;
        work();
    }

    #[blocking]
    fn blocking(&mut self) {
        work();
    }

    #[interleave]
    async fn interleaved(&self) {
        tokio::task::yield_now().await;
        work();
    }

    #[reentrant]
    async fn reentrant(this: &This<Self>) {
        this.with(|_| work()).await;
    }

    async fn relay(&mut self, hops: u8) {
        let next = Clerk.spawn();
        if hops == 0 { next.plain().await } else { next.relay(hops - 1).await }.unwrap();
    }

    fn crash(&mut self) {
        panic!("on purpose");
    }
}

type Prepare = fn(&ClerkHandle) -> Call<Clerk, ()>;

const CALLS: [Prepare; 6] = [
    ClerkHandle::plain,
    ClerkHandle::awaiting,
    ClerkHandle::blocking,
    ClerkHandle::interleaved,
    ClerkHandle::reentrant,
    |clerk| clerk.relay(2),
];

async fn take(name: &str) -> SpanData {
    for _ in 0..10_000 {
        if let Some(span) = SPANS.lock().unwrap().extract_if(.., |span| span.name == name).next() {
            return span;
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    panic!("the span {name} never ended");
}

async fn assert_nested(call: impl Future<Output = Result<(), AskError>>, has_turns: bool) {
    call.instrument(info_span!("request")).await.unwrap();
    let (request, work) = (take("request").await.span_context, take("work").await);
    assert_eq!(work.span_context.trace_id(), request.trace_id());
    assert_eq!(work.parent_span_id != request.span_id(), has_turns);
}

async fn check(log: &str, traces: &str, is_installed: bool) {
    let clerk = Clerk.spawn();
    let tracer = SdkTracerProvider::builder().with_simple_exporter(Keeper).build().tracer("test");
    let filter = |text: &str| text.parse::<Targets>().unwrap();
    tracing_subscriber::registry()
        .with(tracing_subscriber::fmt::layer().with_writer(std::io::sink).with_filter(filter(log)))
        .with(tracing_opentelemetry::layer().with_tracer(tracer).with_filter(filter(traces)))
        .init();
    let has_turns = traces.contains("turn");
    let mut clerks = vec![clerk];
    let mut silos = Vec::new();
    if is_installed {
        actors_otel::install(&global::meter("actors"));
        let membership = MemoryMembership::new();
        for _ in 0..2 {
            let cluster = Cluster::new("filters", membership.clone()).listen(([127, 0, 0, 1], 0));
            let silo = Silo::builder().cluster(cluster.plaintext().placement(PreferLocal));
            silos.push(silo.grain::<Clerk>(|_, _| Clerk).start().await.unwrap());
        }
        silos[1].grain::<Clerk>("far").ping().await.unwrap();
        clerks.push(silos[0].grain::<Clerk>("far"));
    }
    for clerk in &clerks {
        for call in CALLS {
            assert_nested(call(clerk), has_turns).await;
            if is_installed {
                let in_a_detail = async { call(clerk).instrument(debug_span!("detail")).await };
                assert_nested(in_a_detail, has_turns).await;
            }
        }
        clerk.plain().tell().instrument(info_span!("request")).await.unwrap();
        let (request, work) = (take("request").await.span_context, take("work").await);
        assert_ne!(work.span_context.trace_id(), request.trace_id());
        assert_eq!(work.parent_span_id != SpanId::INVALID, has_turns);
    }
    if has_turns {
        clerks[0].crash().await.unwrap_err();
        assert!(matches!(take("Clerk.crash").await.status, Status::Error { .. }));
        assert_eq!(take("Clerk.plain").await.status, Status::Unset);
    }
}

#[tokio::test]
async fn an_ask_stays_in_its_trace_whatever_the_filters() {
    const CASE: &str = "ACTORS_TEST_FILTERS";
    if let Ok(case) = std::env::var(CASE) {
        let [log, traces, is_installed] = case.split(' ').collect::<Vec<_>>().try_into().unwrap();
        return check(log, traces, is_installed.parse().unwrap()).await;
    }
    for log in ["info", "debug"] {
        for traces in ["info", "filters=info", "info,actors_core::turn=debug"] {
            for is_installed in [false, true] {
                let case = format!("{log} {traces} {is_installed}");
                let output =
                    Command::new(std::env::current_exe().unwrap()).env(CASE, &case).output();
                let text = String::from_utf8(output.unwrap().stdout).unwrap();
                assert!(text.contains("ok. 1 passed"), "{case}: {text}");
            }
        }
    }
}
