//! Choosing the silo for a grain that is not active.

use std::panic::{AssertUnwindSafe, catch_unwind};

use actors_core::__private::telemetry::log_limited;
use serde::de::DeserializeOwned;

use crate::{protocol::Member, sys::random};

/// A rule that picks the silo on which a grain is activated.
///
/// Set it with [`Cluster::placement`](crate::Cluster::placement). It runs in the caller's process, and
/// must not block. A grain that is already active stays where it is, whatever the rule says.
///
/// ```
/// use actors_cluster::placement::{Candidate, Placement, Placing};
///
/// /// Keeps the grains of one customer, keyed `(customer, item)`, on one silo.
/// struct ByCustomer;
///
/// impl Placement for ByCustomer {
///     fn place(&self, grain: &Placing<'_>, silos: &[Candidate<'_>]) -> usize {
///         let (customer, _item) = grain.key::<(u64, u64)>().unwrap_or_default();
///         // Every build must agree on it, and the hashers of `std` may change between releases.
///         let mix = |number: u64| number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
///         let weight = |silo: &Candidate<'_>| mix(mix(customer) ^ silo.id());
///         (0..silos.len()).max_by_key(|&index| weight(&silos[index])).unwrap_or(0)
///     }
/// }
/// ```
pub trait Placement: Send + Sync + 'static {
    /// Returns the index in `silos` of the silo that should host `grain`.
    ///
    /// `silos` holds the reachable members that have the grain's type, oldest first. It is never empty.
    /// If this panics or returns a bad index, a warning is logged and a silo is picked at random.
    fn place(&self, grain: &Placing<'_>, silos: &[Candidate<'_>]) -> usize;
}

/// The grain that is being placed.
#[derive(Clone, Copy, Debug)]
pub struct Placing<'a> {
    pub(crate) kind: &'a str,
    pub(crate) key: &'a [u8],
}

impl Placing<'_> {
    /// The name of the grain's type, as set by `#[grain(name = ..)]`.
    pub fn kind(&self) -> &str {
        self.kind
    }

    /// Decodes the grain's key. `None` if it is not a `K`.
    pub fn key<K: DeserializeOwned>(&self) -> Option<K> {
        actors_grains::__private::read_key(self.key)
    }
}

/// A silo that could host the grain.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    id: u64,
    address: &'a str,
    activations: u64,
    is_local: bool,
}

impl<'a> Candidate<'a> {
    pub(crate) fn new(member: &'a Member, activations: u64, is_local: bool) -> Self {
        Self { id: member.id, address: &member.profile.address, activations, is_local }
    }

    /// The silo's id, which is new each time that it joins.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The `host:port` at which others reach the silo.
    pub fn address(&self) -> &str {
        self.address
    }

    /// About how many grains the silo has in memory.
    pub fn activations(&self) -> u64 {
        self.activations
    }

    /// Whether this is the silo that makes the call.
    pub fn is_local(&self) -> bool {
        self.is_local
    }
}

/// The default rule: draws two silos at random, and picks the one with fewer activations.
///
/// The counts are up to a heartbeat old. Always picking the emptiest silo would send every new grain
/// there until the next count came.
#[derive(Clone, Copy, Debug, Default)]
pub struct ActivationCount;

impl Placement for ActivationCount {
    fn place(&self, _: &Placing<'_>, silos: &[Candidate<'_>]) -> usize {
        let one = random::usize(..silos.len());
        let other = (one + random::usize(1..silos.len().max(2))) % silos.len();
        if silos[other].activations < silos[one].activations { other } else { one }
    }
}

/// Picks a silo at random.
#[derive(Clone, Copy, Debug, Default)]
pub struct Random;

impl Placement for Random {
    fn place(&self, _: &Placing<'_>, silos: &[Candidate<'_>]) -> usize {
        random::usize(..silos.len())
    }
}

/// Picks the caller's own silo if that can host the grain, and otherwise acts as [`ActivationCount`].
#[derive(Clone, Copy, Debug, Default)]
pub struct PreferLocal;

impl Placement for PreferLocal {
    fn place(&self, grain: &Placing<'_>, silos: &[Candidate<'_>]) -> usize {
        let local = silos.iter().position(|silo| silo.is_local);
        local.unwrap_or_else(|| ActivationCount.place(grain, silos))
    }
}

pub(crate) fn choose(rule: &dyn Placement, grain: &Placing<'_>, silos: &[Candidate<'_>]) -> usize {
    let chosen = catch_unwind(AssertUnwindSafe(|| rule.place(grain, silos)));
    chosen.ok().filter(|index| *index < silos.len()).unwrap_or_else(|| {
        log_limited!(
            warn,
            "actors_cluster",
            grain.kind,
            grain = grain.kind,
            "a placement rule chose no silo"
        );
        Random.place(grain, silos)
    })
}
