//! Choosing the silo for a grain that is not active.

use std::panic::{AssertUnwindSafe, catch_unwind};

use actors_core::__private::telemetry::log_limited;
use serde::de::DeserializeOwned;

use crate::{protocol::Member, sys::random};

/// A rule for where grains are activated. It is asked in the caller's silo, and must be quick.
///
/// A grain that is active stays where it is, whatever a rule says.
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
    /// An index into `silos`: the members that host the grain's type and can be reached, oldest first.
    /// There is at least one. After a panic or a bad index, a warning is logged and any is taken.
    fn place(&self, grain: &Placing<'_>, silos: &[Candidate<'_>]) -> usize;
}

/// The grain that is being placed.
#[derive(Clone, Copy, Debug)]
pub struct Placing<'a> {
    pub(crate) kind: &'a str,
    pub(crate) key: &'a [u8],
}

impl Placing<'_> {
    /// Its type's `#[grain(name = ..)]`.
    pub fn kind(&self) -> &str {
        self.kind
    }

    /// Its key, if that is a `K`.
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

    /// Its id, which is new each time that it joins.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The address that it advertises.
    pub fn address(&self) -> &str {
        self.address
    }

    /// About how many grains it has in memory.
    pub fn activations(&self) -> u64 {
        self.activations
    }

    /// Whether it is the caller's own.
    pub fn is_local(&self) -> bool {
        self.is_local
    }
}

/// The default: of two silos drawn at random, the one with fewer activations.
///
/// Always taking the emptiest would send every caller to one silo until its count was heard of.
#[derive(Clone, Copy, Debug, Default)]
pub struct ActivationCount;

impl Placement for ActivationCount {
    fn place(&self, _: &Placing<'_>, silos: &[Candidate<'_>]) -> usize {
        let one = random::usize(..silos.len());
        let other = (one + random::usize(1..silos.len().max(2))) % silos.len();
        if silos[other].activations < silos[one].activations { other } else { one }
    }
}

/// Any silo, each as likely.
#[derive(Clone, Copy, Debug, Default)]
pub struct Random;

impl Placement for Random {
    fn place(&self, _: &Placing<'_>, silos: &[Candidate<'_>]) -> usize {
        random::usize(..silos.len())
    }
}

/// The caller's silo if it can, and otherwise as [`ActivationCount`].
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
