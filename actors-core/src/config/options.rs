//! The settings of an actor: its type's, and what one instance overrides.

use std::{sync::Arc, time::Duration};

use tokio::runtime::Handle;

use crate::sys::clock::FOR_EVER;

const LARGEST_MAILBOX: usize = 1_000_000_000;

/// What happens to a call that finds the mailbox full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overflow {
    /// The caller waits for room, first come, first served, until its deadline.
    #[default]
    Wait,
    /// The call fails with [`ErrorKind::Full`](crate::ErrorKind::Full).
    Reject,
    /// The oldest queued message is dropped to make room.
    DropOldest,
    /// The new message is dropped. A tell still returns `Ok`.
    DropNewest,
}

/// What happens when a handler or hook holds its thread for longer than the block threshold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OnBlock {
    /// Logs a warning and counts it in [`Stats::blocked_turns`](crate::Stats::blocked_turns).
    #[default]
    Warn,
    /// Warns, and fails the turn as a panic would once it lets go of the thread. For tests.
    Fail,
    /// Neither logs nor counts it.
    Ignore,
}

/// The values of `#[actor(..)]`. [`Options`] documents each.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Settings {
    pub mailbox: Option<usize>,
    pub overflow: Overflow,
    pub ask_timeout: Option<Duration>,
    /// Zero if it is not set, and the actor yields by time.
    pub throughput: u32,
    pub throughput_deadline: Option<Duration>,
    pub block_threshold: Duration,
    pub on_block: OnBlock,
    pub max_in_flight: usize,
    pub stop_timeout: Duration,
    pub caller_runs: bool,
    /// Only [`Options`] sets it.
    pub own_thread: bool,
}

impl Settings {
    /// The settings of a type without `#[actor(..)]`.
    pub const DEFAULT: Self = Self {
        mailbox: Some(1024),
        overflow: Overflow::Wait,
        ask_timeout: Some(Duration::from_secs(30)),
        throughput: 0,
        throughput_deadline: None,
        block_threshold: Duration::from_millis(100),
        on_block: OnBlock::Warn,
        max_in_flight: 1024,
        stop_timeout: Duration::from_secs(30),
        caller_runs: false,
        own_thread: false,
    };
}

/// Settings for one instance. What is not set here comes from the type's `#[actor(..)]`.
///
/// ```
/// use actors_core::prelude::*;
///
/// #[derive(Actor)]
/// struct Sensor;
///
/// #[handlers]
/// impl Sensor {
///     fn read(&self) -> u8 { 7 }
/// }
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let options = Options::new().mailbox(64).overflow(Overflow::DropOldest).name("roof");
/// let sensor = Sensor.spawn_with(options);
/// assert_eq!(sensor.read().await.unwrap(), 7);
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    mailbox: Option<Option<usize>>,
    overflow: Option<Overflow>,
    ask_timeout: Option<Option<Duration>>,
    throughput: Option<u32>,
    throughput_deadline: Option<Duration>,
    block_threshold: Option<Duration>,
    on_block: Option<OnBlock>,
    max_in_flight: Option<usize>,
    stop_timeout: Option<Duration>,
    caller_runs: bool,
    pub(crate) own_thread: bool,
    pub(crate) name: Option<Arc<str>>,
    pub(crate) runtime: Option<Handle>,
}

impl Options {
    /// Options that override nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Bounds the messages whose turn has not started. The default is 1024.
    ///
    /// # Panics
    ///
    /// If `capacity` is zero or above 1,000,000,000.
    #[track_caller]
    pub fn mailbox(self, capacity: usize) -> Self {
        assert!(
            (1..=LARGEST_MAILBOX).contains(&capacity),
            "a mailbox's capacity must be from 1 to {LARGEST_MAILBOX}, not {capacity}; \
             for no bound, use `Options::unbounded()`"
        );
        Self { mailbox: Some(Some(capacity)), ..self }
    }

    /// Lets the mailbox grow without a bound, and so without backpressure.
    pub fn unbounded(self) -> Self {
        Self { mailbox: Some(None), ..self }
    }

    /// Says what happens when the mailbox is full. The default is [`Overflow::Wait`].
    pub fn overflow(self, overflow: Overflow) -> Self {
        Self { overflow: Some(overflow), ..self }
    }

    /// Sets the deadline of asks and tells that name none. The default is 30 s.
    pub fn ask_timeout(self, timeout: Duration) -> Self {
        Self { ask_timeout: Some(Some(timeout)), ..self }
    }

    /// Lets asks and tells that name no deadline wait for ever.
    pub fn no_ask_timeout(self) -> Self {
        Self { ask_timeout: Some(None), ..self }
    }

    /// Gives the thread back after this many messages in a row. Tokio's cooperative budget of 128
    /// ends a run sooner if it is spent first.
    ///
    /// By default an actor takes 32 messages, and 32 more each time that less than 25 µs have passed.
    ///
    /// # Panics
    ///
    /// If `messages` is zero.
    #[track_caller]
    pub fn throughput(self, messages: u32) -> Self {
        assert!(messages > 0, "throughput must be at least 1 message");
        Self { throughput: Some(messages), ..self }
    }

    /// Also gives the thread back once a run of messages has held it this long, in real time. This
    /// costs a reading of the clock for each message.
    pub fn throughput_deadline(self, deadline: Duration) -> Self {
        Self { throughput_deadline: Some(deadline), ..self }
    }

    /// Sets how long one poll of a turn may last before it counts as blocking. The default is 100 ms.
    ///
    /// # Panics
    ///
    /// If `threshold` is under 1 ms.
    #[track_caller]
    pub fn block_threshold(self, threshold: Duration) -> Self {
        assert!(
            threshold >= Duration::from_millis(1),
            "the block threshold must be at least 1 ms, not {threshold:?}"
        );
        Self { block_threshold: Some(threshold), ..self }
    }

    /// Says what happens when a turn blocks. The default is [`OnBlock::Warn`].
    pub fn on_block(self, on_block: OnBlock) -> Self {
        Self { on_block: Some(on_block), ..self }
    }

    /// Bounds the turns that overlap and, separately, the open [`Reply`](crate::Reply) values. The
    /// default is 1024.
    ///
    /// # Panics
    ///
    /// If `turns` is zero.
    #[track_caller]
    pub fn max_in_flight(self, turns: usize) -> Self {
        assert!(turns > 0, "max_in_flight must be at least 1");
        Self { max_in_flight: Some(turns), ..self }
    }

    /// Limits how long a stopping actor waits for its open replies, or for its start. The default is 30 s.
    pub fn stop_timeout(self, timeout: Duration) -> Self {
        Self { stop_timeout: Some(timeout), ..self }
    }

    /// Lets an awaited ask run the handler on the caller's own task, if the handler is sync and the
    /// actor is idle. Such an ask costs little more than Tokio's mutex. Any other is queued as usual.
    ///
    /// It is for short handlers, since the caller can do nothing else during the turn: not even time out.
    /// The manual's page on [mutexes](crate::manual::mutex) lists what changes. A pool ignores it.
    ///
    /// ```
    /// # use actors_core::prelude::*;
    /// # #[derive(Actor)] struct Tally(u32);
    /// # #[handlers] impl Tally { fn add(&mut self, n: u32) -> u32 { self.0 += n; self.0 } }
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), AskError> {
    /// let tally = Tally(0).spawn_with(Options::new().caller_runs());
    /// assert_eq!(tally.add(2).await?, 2);
    /// # Ok(()) }
    /// ```
    pub fn caller_runs(self) -> Self {
        Self { caller_runs: true, ..self }
    }

    /// Gives the actor a thread of its own, on which its factory, its hooks, every turn and its drop run.
    /// Each worker of a pool gets one.
    ///
    /// Blocking is allowed there, so the watchdog leaves it alone, and `#[blocking]` methods stay on that
    /// thread. With [`ThreadBound`](crate::ThreadBound), the actor can hold values that are not `Send`.
    /// It overrides [`caller_runs`](Self::caller_runs) and [`on_block`](Self::on_block).
    ///
    /// ```
    /// # use actors_core::prelude::*;
    /// #[derive(Actor)]
    /// struct Device;
    ///
    /// #[handlers]
    /// impl Device {
    ///     fn thread(&self) -> std::thread::ThreadId { std::thread::current().id() }
    /// }
    ///
    /// # #[tokio::main] async fn main() -> Result<(), AskError> {
    /// let device = Device.spawn_with(Options::new().own_thread());
    /// assert_eq!(device.thread().await?, device.thread().await?);
    /// # Ok(()) }
    /// ```
    pub fn own_thread(self) -> Self {
        Self { own_thread: true, ..self }
    }

    /// Labels the instance in errors and logs. Names need not be unique.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into().into()), ..self }
    }

    /// Runs the actor on this runtime, so that it can be spawned from anywhere.
    pub fn runtime(self, runtime: Handle) -> Self {
        Self { runtime: Some(runtime), ..self }
    }

    pub(crate) fn applied_to(&self, base: &Settings) -> Settings {
        Settings {
            mailbox: self.mailbox.unwrap_or(base.mailbox),
            overflow: self.overflow.unwrap_or(base.overflow),
            ask_timeout: self.ask_timeout.unwrap_or(base.ask_timeout),
            throughput: self.throughput.unwrap_or(base.throughput),
            throughput_deadline: self.throughput_deadline.or(base.throughput_deadline),
            block_threshold: self.block_threshold.unwrap_or(base.block_threshold),
            on_block: if self.own_thread {
                OnBlock::Ignore
            } else {
                self.on_block.unwrap_or(base.on_block)
            },
            max_in_flight: self.max_in_flight.unwrap_or(base.max_in_flight),
            stop_timeout: self.stop_timeout.unwrap_or(base.stop_timeout),
            caller_runs: (self.caller_runs || base.caller_runs) && !self.own_thread,
            own_thread: self.own_thread,
        }
    }
}

/// The timeout that a caller asked for.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum CallTimeout {
    Default,
    After(Duration),
    Never,
}

impl CallTimeout {
    /// The timeout that holds, given the actor's own.
    #[inline]
    pub fn or(self, default: impl FnOnce() -> Option<Duration>) -> Option<Duration> {
        let timeout = match self {
            Self::Default => default(),
            Self::After(timeout) => Some(timeout),
            Self::Never => None,
        };
        timeout.filter(|timeout| *timeout < FOR_EVER)
    }
}
