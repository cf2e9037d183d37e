//! The process's one observer for dashboards, and the thread that closes its tick each second.
//!
//! It runs whether anybody watches or not, so it never visits actors. Only a survey does.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, Once},
    thread,
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

use actors_core::__private::{
    host::Mutex,
    telemetry::{
        Count, Incident, IncidentKind, Measure, Observer, add_observer, expect_surveys, turn_counts,
    },
};

use crate::{
    history::{Depths, Figures, History, Place, Tick},
    incidents::Incidents,
};

const TICK: Duration = Duration::from_secs(1);
/// How long a survey's depths stand for the present. A page asks for one every two seconds.
const DEPTHS_LIFE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Recorder {
    current: Mutex<BTreeMap<Place, Figures>>,
    pub(crate) depths: Mutex<Option<(Instant, Depths)>>,
    pub(crate) history: Mutex<History>,
    pub(crate) incidents: Mutex<Incidents>,
}

pub(crate) static RECORDER: LazyLock<Recorder> = LazyLock::new(Recorder::default);

/// Does nothing the second time.
pub(crate) fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        expect_surveys();
        add_observer(Feed);
        let counted = turn_counts();
        let thread = thread::Builder::new().name("actors-dashboard".into());
        if let Err(error) = thread.spawn(move || RECORDER.run(counted)) {
            tracing::error!(target: "actors_dashboard", %error, "no thread, so the charts stay empty");
        }
    });
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

impl Recorder {
    fn run(&self, mut counted: BTreeMap<Place, u64>) {
        let mut began = Instant::now();
        loop {
            thread::sleep(TICK);
            let (mut figures, counts) = (std::mem::take(&mut *self.current.lock()), turn_counts());
            let seconds = std::mem::replace(&mut began, Instant::now()).elapsed().as_secs_f64();
            for (place, count) in counts {
                let new = count - counted.insert(place, count).unwrap_or(0);
                if new > 0 {
                    figures.entry(place).or_default().messages = new;
                }
            }
            let depths =
                self.depths.lock().clone().filter(|(taken, _)| taken.elapsed() < DEPTHS_LIFE);
            let (figures, depths) =
                (figures.into_iter().collect(), depths.map(|(_, depths)| depths));
            self.history.lock().push(Tick { time: now(), seconds, figures, depths });
        }
    }
}

fn change(place: Place, change: impl FnOnce(&mut Figures)) {
    change(RECORDER.current.lock().entry(place).or_default());
}

struct Feed;

impl Observer for Feed {
    fn count(&self, what: Count, actor: &'static str, handler: &'static str, times: u64) {
        match what {
            Count::Restart => change((actor, handler), |it| it.restarts += times),
            Count::DeadLetter => change((actor, handler), |it| it.dead_letters += times),
            _ => {}
        }
    }

    fn measure(&self, what: Measure, actor: &'static str, handler: &'static str, value: f64) {
        match what {
            Measure::TurnTime => change((actor, handler), |it| it.turn_times.record(value)),
            Measure::QueueTime => change((actor, handler), |it| it.queue_times.record(value)),
            _ => {}
        }
    }

    fn incident(&self, incident: &Incident<'_>) {
        if incident.kind == IncidentKind::Failure {
            change((incident.actor, incident.handler), |it| it.failures += 1);
        }
        let now = now();
        if !RECORDER.incidents.lock().count_repeat(incident, now) {
            // It runs a user's `Display`, so no lock is held.
            let description = (incident.describe)();
            RECORDER.incidents.lock().add(incident, description, now);
        }
    }
}
