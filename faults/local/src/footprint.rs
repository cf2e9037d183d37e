//! What the process holds: heap, tasks, threads and file descriptors.

use std::{alloc::System, fmt, fs, io};

use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use tokio::runtime::Handle;

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// The bytes that Rust code has allocated and not freed. SQLite's own are not among them.
pub(crate) fn heap() -> usize {
    let stats = ALLOCATOR.stats();
    stats.bytes_allocated.saturating_sub(stats.bytes_deallocated)
}

#[derive(Clone, Copy)]
pub(crate) struct Footprint {
    pub(crate) heap: usize,
    pub(crate) tasks: usize,
    pub(crate) threads: usize,
    pub(crate) descriptors: usize,
}

impl Footprint {
    pub(crate) fn take() -> io::Result<Self> {
        Ok(Self {
            heap: heap(),
            tasks: Handle::current().metrics().num_alive_tasks(),
            threads: fs::read_dir("/proc/self/task")?.count(),
            descriptors: fs::read_dir("/proc/self/fd")?.count(),
        })
    }

    pub(crate) fn is_within(self, limit: Self) -> bool {
        self.heap <= limit.heap
            && self.tasks <= limit.tasks
            && self.threads <= limit.threads
            && self.descriptors <= limit.descriptors
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { heap, tasks, threads, descriptors } = self;
        write!(f, "{} KiB, {tasks} tasks, {threads} threads, {descriptors} files", heap >> 10)
    }
}
