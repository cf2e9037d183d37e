//! When the store may next hold a due reminder that the scheduler has not found.

use actors_core::__private::host::Mutex;
use tokio::sync::Notify;

use crate::store::PARTITIONS;

/// A time for each partition, which is never later than the truth.
///
/// A scan clears the times before it reads, and a change lowers its time after it is written. So
/// either the read sees the change, or the change causes another scan.
pub(super) struct WakeTimes {
    times: Mutex<Vec<i64>>,
    pub(super) lowered: Notify,
}

impl Default for WakeTimes {
    fn default() -> Self {
        Self { times: Mutex::new(vec![0; PARTITIONS.into()]), lowered: Notify::new() }
    }
}

impl WakeTimes {
    pub(super) fn lower(&self, partitions: impl IntoIterator<Item = u16>, wake: i64) {
        let (mut times, mut is_lowered) = (self.times.lock(), false);
        for partition in partitions {
            let time = &mut times[usize::from(partition)];
            is_lowered |= wake < *time;
            *time = wake.min(*time);
        }
        drop(times);
        if is_lowered {
            self.lowered.notify_one();
        }
    }

    pub(super) fn clear(&self, partitions: impl IntoIterator<Item = u16>) {
        let mut times = self.times.lock();
        for partition in partitions {
            times[usize::from(partition)] = i64::MAX;
        }
    }

    pub(super) fn earliest(&self, partitions: impl IntoIterator<Item = u16>) -> Option<i64> {
        let times = self.times.lock();
        let times = partitions.into_iter().map(|partition| times[usize::from(partition)]);
        times.min().filter(|time| *time < i64::MAX)
    }
}
