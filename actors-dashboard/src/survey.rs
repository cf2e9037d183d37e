//! What this process's actors are doing now, as JSON.
//!
//! Each survey has a thread of its own, since it must work while every worker and the blocking pool are taken.

use std::{sync::LazyLock, thread};

use actors_core::__private::telemetry::{Branch, Node, Sample, Sampling, Survey, WINDOW};
use http::StatusCode;
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::Instant};

use crate::{
    cache::Cache,
    recorder::RECORDER,
    reply::{Refusal, Reply, reply},
};

static LATEST: LazyLock<Cache<Reply>> = LazyLock::new(Cache::default);

pub(crate) async fn latest() -> Reply {
    let begin = || {
        let (done, answer) = oneshot::channel();
        let thread = thread::Builder::new().name("actors-survey".into());
        let _then_done_is_dropped = thread.spawn(|| done.send(reply(&describe(&take()))));
        let failed =
            |_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the survey's thread failed");
        async move { answer.await.map_err(failed)? }
    };
    LATEST.get(begin).await
}

fn take() -> Survey {
    let began = Instant::now();
    let sampling = Sampling::begin(began);
    thread::sleep(WINDOW.saturating_sub(began.elapsed()).max(WINDOW / 4));
    let survey = sampling.end(Instant::now());
    let depths = survey.types.iter().map(|(actor, stats)| (*actor, stats.queued)).collect();
    *RECORDER.depths.lock() = Some((std::time::Instant::now(), depths));
    survey
}

fn describe(survey: &Survey) -> Value {
    let types = survey.types.iter().map(|(actor, stats)| {
        json!({ "actor": actor, "count": stats.actors, "queued": stats.queued, "deepest": stats.deepest })
    });
    let list = |samples: &[Sample]| Value::from_iter(samples.iter().map(actor));
    json!({
        "types": Value::from_iter(types),
        "busiest": list(&survey.busiest),
        "stuck": list(&survey.stuck),
        "stuck_count": survey.stuck_count,
        "awaited": list(&survey.awaited),
        "tree": branches(&survey.tree),
    })
}

fn actor(sample: &Sample) -> Value {
    json!({
        "id": sample.id,
        "actor": sample.actor,
        "name": sample.name,
        "is_grain": sample.host.is_some(),
        "rate": sample.rate,
        "queued": sample.queued,
        "restarts": sample.restarts,
        "is_restarting": sample.is_restarting,
        "running": sample.running,
        "stuck_ms": sample.stuck_for.map(|age| age.as_millis() as u64),
        "waiting_for": sample.waiting_for,
    })
}

fn branches(branches: &[Branch]) -> Value {
    let describe = |Branch { actor, count, shown }: &Branch| json!({ "actor": actor, "count": count, "shown": Value::from_iter(shown.iter().map(node)) });
    branches.iter().map(describe).collect()
}

fn node(node: &Node) -> Value {
    let supervisor =
        || json!({ "id": node.id, "strategy": node.strategy.map(|it| format!("{it:?}")) });
    let mut described = node.sample.as_ref().map_or_else(supervisor, actor);
    described["children"] = branches(&node.children);
    described
}
