//! The instruments that are read when metrics are collected.

use std::{collections::BTreeMap, sync::Arc};

use actors_core::__private::{
    host::Mutex,
    telemetry::{Gauge, TypeStats, gauges, stats_by_type, turn_counts},
};
use opentelemetry::{
    KeyValue,
    metrics::{AsyncInstrument, Meter},
};

use crate::{CLUSTER, HANDLER, TYPE};

pub(crate) fn register(meter: &Meter) {
    let shared = Arc::<Mutex<SharedStats>>::default();
    meter
        .i64_observable_up_down_counter("actors.actor.count")
        .with_unit("{actor}")
        .with_description("Live actors, workers of pools and active grains")
        .with_callback(by_type(&shared, 0, |stats| stats.actors))
        .build();
    meter
        .i64_observable_up_down_counter("actors.mailbox.depth")
        .with_unit("{message}")
        .with_description("Messages in all the mailboxes of a type")
        .with_callback(by_type(&shared, 1, |stats| stats.queued))
        .build();
    meter
        .i64_observable_gauge("actors.mailbox.max_depth")
        .with_unit("{message}")
        .with_description("Messages in the deepest mailbox of a type")
        .with_callback(by_type(&shared, 2, |stats| stats.deepest))
        .build();
    meter
        .u64_observable_counter("actors.messages")
        .with_unit("{message}")
        .with_description("Messages whose turn has started")
        .with_callback(|instrument| {
            for ((actor, handler), turns) in turn_counts() {
                let attributes = [KeyValue::new(HANDLER, handler), KeyValue::new(TYPE, actor)];
                instrument.observe(turns, &attributes);
            }
        })
        .build();
    meter
        .u64_observable_gauge("actors.cluster.member.count")
        .with_unit("{silo}")
        .with_description("Members of the cluster, as this process sees it")
        .with_callback(by_cluster(Gauge::Members))
        .build();
    meter
        .u64_observable_gauge("actors.cluster.permit")
        .with_unit("{permit}")
        .with_description("1 while this silo may serve, and otherwise 0")
        .with_callback(by_cluster(Gauge::Permit))
        .build();
    meter
        .u64_observable_gauge("actors.cluster.ready")
        .with_unit("{ready}")
        .with_description("1 while this silo or client is ready for calls, and otherwise 0")
        .with_callback(by_cluster(Gauge::Ready))
        .build();
    meter
        .u64_observable_gauge("actors.cluster.certificate.remaining")
        .with_unit("s")
        .with_description("The time until this silo's or client's certificate expires")
        .with_callback(by_cluster(Gauge::CertificateRemaining))
        .build();
    meter
        .u64_observable_gauge("actors.inbox.oldest_age")
        .with_unit("s")
        .with_description("How long the oldest durable message to a type has waited")
        .with_callback(worst_by(TYPE, Gauge::OldestMessage, u64::max))
        .build();
}

/// Statistics from one scan of every actor. Three instruments share it, since a scan can be slow.
#[derive(Default)]
struct SharedStats {
    /// Keeps a type whose actors have all gone, so that it reads zero.
    types: BTreeMap<&'static str, TypeStats>,
    is_unread_by: [bool; 3],
}

impl SharedStats {
    /// Scans again when a new collection begins. That is when the first instrument reads, or, if a view
    /// has dropped that instrument, when another reads for the second time.
    fn read(&mut self, instrument: usize) -> &BTreeMap<&'static str, TypeStats> {
        if instrument == 0 || !self.is_unread_by[instrument] {
            for stats in self.types.values_mut() {
                *stats = TypeStats::default();
            }
            self.types.extend(stats_by_type());
            self.is_unread_by.fill(true);
        }
        self.is_unread_by[instrument] = false;
        &self.types
    }
}

fn by_type(
    shared: &Arc<Mutex<SharedStats>>,
    index: usize,
    value: fn(&TypeStats) -> u64,
) -> impl Fn(&dyn AsyncInstrument<i64>) + use<> {
    let shared = Arc::clone(shared);
    move |instrument| {
        for (actor, stats) in shared.lock().read(index) {
            instrument.observe(value(stats) as i64, &[KeyValue::new(TYPE, *actor)]);
        }
    }
}

/// Of several silos of one cluster in this process, the one that is worst off counts.
fn by_cluster(wanted: Gauge) -> impl Fn(&dyn AsyncInstrument<u64>) {
    worst_by(CLUSTER, wanted, u64::min)
}

/// Observes one value for each name, though several silos of this process may have one.
fn worst_by(
    attribute: &'static str,
    wanted: Gauge,
    worse: fn(u64, u64) -> u64,
) -> impl Fn(&dyn AsyncInstrument<u64>) {
    move |instrument| {
        let mut worst = BTreeMap::new();
        for (_, name, value) in gauges().into_iter().filter(|(gauge, ..)| *gauge == wanted) {
            let worst = worst.entry(name).or_insert(value);
            *worst = worse(value, *worst);
        }
        for (name, value) in worst {
            instrument.observe(value, &[KeyValue::new(attribute, name)]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{SharedStats, TypeStats};

    #[test]
    fn a_collection_is_fresh_after_two_that_overlapped() {
        let mut shared = SharedStats::default();
        for instrument in [0, 0, 1, 1, 2, 2] {
            shared.read(instrument);
        }
        shared.types.insert("Gone", TypeStats { actors: 1, queued: 1, deepest: 1 });
        assert_eq!(shared.read(0)["Gone"].actors, 0);
    }
}
