//! One silo's answers to the admin API. A request from the silo's own process takes the same path.

use std::{
    hash::{BuildHasher, RandomState},
    sync::{Arc, LazyLock},
};

use actors_core::{
    __private::{
        host::{CallError, CellRef},
        telemetry::{Sample, Sampling, WINDOW},
    },
    ErrorKind,
};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::{Activity, ActorReport, GrainTypeReport, SiloReport, contents};
use crate::{
    error::unsupported,
    remote::member::encode,
    runtime::{Catalog, Repair, managed::Managed},
    shutdown::Phase,
    silo::inbox::discard,
    store::GrainId,
    sys::run_blocking,
    telemetry::log_change,
};

/// The arguments of `$admin`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Request {
    Status,
    Activity,
    Keys { grain_type: String, containing: String, after: Option<String> },
    ActiveKeys { grain_type: String, containing: String },
    Grain { grain_type: String, key: String, action: Action },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Action {
    Locate,
    Inspect,
    Rows { table: String, after: Option<String> },
    ReplaceState { state: String },
    Delete,
    Passivate,
    Kill,
    Discard { id: i64 },
}

impl Action {
    /// That of the method which asks for it.
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Locate => "locate",
            Self::Inspect => "inspect",
            Self::Rows { .. } => "rows",
            Self::ReplaceState { .. } => "replace_state",
            Self::Delete => "delete",
            Self::Passivate => "passivate",
            Self::Kill => "kill",
            Self::Discard { .. } => "discard",
        }
    }
}

/// Silos of one process have the same plain actors, and tell so by this.
static PROCESS: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()));

/// Runs work whose cost grows with the number of grains, or the size of a state.
pub(super) async fn off_the_runtime<T: Send + 'static>(
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T, CallError> {
    run_blocking(job).await.map_err(|cause| CallError::not_run(ErrorKind::Panicked).because(cause))
}

fn types(catalog: &Catalog) -> impl Iterator<Item = Arc<dyn Managed>> {
    catalog.iter().map(|hosted| Arc::clone(hosted).managed())
}

fn find(catalog: &Catalog, name: &str) -> Result<Arc<dyn Managed>, CallError> {
    let found = types(catalog).find(|it| it.grain_info().name == name);
    found.ok_or_else(|| {
        let mut known = Vec::from_iter(types(catalog).map(|it| it.grain_info().name));
        known.sort_unstable();
        unsupported(format!("its silo hosts no grain type named {name:?}; there are {known:?}"))
    })
}

/// Gives the encoded reply.
pub(crate) async fn serve(catalog: Arc<Catalog>, request: Request) -> Result<Vec<u8>, CallError> {
    match request {
        Request::Status => encode(&status(&catalog)),
        Request::Activity => encode(&(*PROCESS, activity(catalog).await?)),
        Request::Keys { grain_type, containing, after } => encode(
            &contents::keys(&catalog.silo, find(&catalog, &grain_type)?, &containing, after)
                .await?,
        ),
        Request::ActiveKeys { grain_type, containing } => {
            let grain_type = find(&catalog, &grain_type)?;
            encode(
                &off_the_runtime(move || contents::active_keys(&*grain_type, &containing)).await?,
            )
        }
        Request::Grain { grain_type, key, action } => {
            act(&catalog, find(&catalog, &grain_type)?, &key, action).await
        }
    }
}

async fn act(
    catalog: &Catalog,
    grain_type: Arc<dyn Managed>,
    text: &str,
    action: Action,
) -> Result<Vec<u8>, CallError> {
    let (silo, info, key) = (&catalog.silo, grain_type.grain_info(), grain_type.parse_key(text)?);
    let grain = GrainId::new(info.name, &*key);
    match action {
        Action::Locate => {
            let look =
                |cell: CellRef| report(catalog, Sample::of(&cell.into_cell(), Instant::now()));
            encode(&Vec::from_iter(grain_type.cells_of(&key).into_iter().map(look)))
        }
        Action::Inspect => encode(&contents::inspect(silo, grain_type, &grain).await?),
        Action::Rows { table, after } => encode(&contents::rows(silo, grain, &table, after).await?),
        Action::ReplaceState { state } => {
            let parser = Arc::clone(&grain_type);
            let repair = off_the_runtime(move || parser.replacement(&state)).await??;
            encode(&grain_type.send_repair(&key, repair)?.await?)
        }
        Action::Delete => encode(&grain_type.send_repair(&key, Repair::Delete)?.await?),
        Action::Passivate | Action::Kill => {
            let Some(ended) = grain_type.end(&key, matches!(action, Action::Kill)) else {
                return encode(&false);
            };
            log_change(info.name, text, action.name(), None);
            ended.await;
            encode(&true)
        }
        Action::Discard { id } => {
            silo.storage()?;
            let outcome = discard(silo, info, &grain, id).await;
            if !matches!(outcome, Ok(false)) {
                log_change(info.name, text, &format!("discard {id}"), outcome.as_ref().err());
            }
            encode(&outcome?)
        }
    }
}

fn status(catalog: &Catalog) -> SiloReport {
    let describe = |it: Arc<dyn Managed>| {
        let info = it.grain_info();
        let (name, actor) = (info.name.into(), info.actor.into());
        GrainTypeReport { name, actor, has_state: info.has_state, active: it.active() as u64 }
    };
    let silo = &catalog.silo;
    SiloReport {
        is_leaving: silo.shutdown.has_reached(Phase::Draining),
        problem: silo.cluster.get().and_then(|cluster| cluster.not_ready_reason()),
        grain_types: types(catalog).map(describe).collect(),
        ..SiloReport::default()
    }
}

async fn activity(catalog: Arc<Catalog>) -> Result<Activity, CallError> {
    let (own, began) = (Arc::clone(&catalog), Instant::now());
    let begin =
        move || Sampling::begin_with(own.cells().into_iter().map(CellRef::into_cell), began);
    let sampling = off_the_runtime(begin).await?;
    sleep(WINDOW.saturating_sub(began.elapsed()).max(WINDOW / 4)).await;
    let now = Instant::now();
    let survey = off_the_runtime(move || sampling.end(now)).await?;
    let reports =
        |samples: Vec<Sample>| samples.into_iter().map(|it| report(&catalog, it)).collect();
    Ok(Activity {
        busiest: reports(survey.busiest),
        stuck: reports(survey.stuck),
        unanswered: Vec::new(),
    })
}

fn report(catalog: &Catalog, sample: Sample) -> ActorReport {
    let identify = |it: Arc<dyn Managed>| {
        Some((it.grain_info().name.into(), it.key_of(sample.host.as_deref()?)?))
    };
    let (grain_type, key) = types(catalog).find_map(identify).unzip();
    ActorReport {
        silo: None,
        id: sample.id,
        actor: sample.actor.into(),
        name: sample.name,
        grain_type,
        key,
        rate: sample.rate,
        queued: sample.queued as u64,
        running: sample.running.map(Into::into),
        stuck_ms: sample.stuck_for.map(|age| age.as_millis() as u64),
        waiting_for: sample.waiting_for,
    }
}
