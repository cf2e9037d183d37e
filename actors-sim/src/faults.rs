//! The kinds of faults that happen by chance.

use std::{fmt, ops::BitOr};

/// The kinds of faults that a simulation may cause by chance.
///
/// Each seed uses some of the kinds, at a rate of its own. A fault tends to come just after a turn, while work is
/// under way, and lasts up to 25 s.
///
/// ```
/// use actors_sim::Faults;
///
/// let few = Faults::CRASH | Faults::PARTITION;
/// let most = Faults::all().without(Faults::CLOCK_SKEW);
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Faults(u16);

impl Faults {
    /// A silo's process is killed, or its machine is lost. It starts again later.
    pub const CRASH: Self = Self(1);
    /// A silo is frozen, and then goes on as if nothing had happened.
    pub const PAUSE: Self = Self(1 << 1);
    /// Connections break. Or silos cannot reach each other, the test, the store or the membership backend.
    pub const PARTITION: Self = Self(1 << 2);
    /// A silo's date is wrong by up to 5 minutes, and its timers run up to 3% fast or slow.
    pub const CLOCK_SKEW: Self = Self(1 << 3);
    /// A silo shuts down in order, as in a deployment. It starts again later.
    pub const LEAVE: Self = Self(1 << 4);
    /// A silo passivates its idle grains early.
    pub const PASSIVATION: Self = Self(1 << 5);
    /// A call to the store or the membership backend is slow to arrive, or its reply is.
    pub const SLOW_STORE: Self = Self(1 << 6);
    /// Such a call is refused.
    pub const STORE_REFUSAL: Self = Self(1 << 7);
    /// Such a call is made, but is reported as failed. It may even be made after that report.
    pub const LOST_STORE_REPLY: Self = Self(1 << 8);

    const NAMES: [&str; 9] = [
        "CRASH",
        "PAUSE",
        "PARTITION",
        "CLOCK_SKEW",
        "LEAVE",
        "PASSIVATION",
        "SLOW_STORE",
        "STORE_REFUSAL",
        "LOST_STORE_REPLY",
    ];

    /// Every kind, including those that later releases add.
    pub const fn all() -> Self {
        Self((1 << Self::NAMES.len()) - 1)
    }

    /// No fault happens, unless the test causes it.
    pub const fn none() -> Self {
        Self(0)
    }

    /// These kinds, except the `others`.
    #[must_use]
    pub const fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    pub(crate) fn contains(self, kind: Self) -> bool {
        kind.without(self) == Self::none()
    }

    pub(crate) fn kinds(self) -> impl Iterator<Item = Self> {
        (0..Self::NAMES.len()).map(|bit| Self(1 << bit)).filter(move |kind| self.contains(*kind))
    }
}

impl BitOr for Faults {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Debug for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.kinds().map(|kind| Self::NAMES[kind.0.trailing_zeros() as usize]);
        write!(f, "Faults({})", Vec::from_iter(names).join(" | "))
    }
}
