//! The grains that a transaction declares, whatever their types.

use std::{any::Any, ops::Deref, panic::Location, sync::Arc};

use actors_core::{
    __private::host::{CallError, TRANSACTION, current_host, route_of},
    ActorRef, AskError,
};

use super::unlabelled;
use crate::{
    Grain, codec,
    error::unsupported,
    grain::GrainInfo,
    lock::{Attempt, Lock, MOST_GRAINS},
    remote::{
        RemoteRouter,
        transaction::{LockRequest, RemoteGrain},
    },
    runtime::{
        GrainType, SiloOwner, SiloShared,
        activation::{ActivationShared, Locking},
        route::GrainRoute,
    },
    store::GrainId,
};

/// The grains of a [`Transaction`](crate::Transaction).
///
/// That is a grain's handle or a reference to one, or any tuple or list of those, also nested:
/// `(&wallet, &order, &stocks)`. A list is anything that can be iterated. A grain that is named twice counts once.
///
/// `Shape` is always inferred. Implementing this trait is not supported.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not name grains for a transaction",
    note = "pass a grain's handle, or a tuple or a list of them, as in `(&from, &to)`"
)]
pub trait Participants<Shape> {
    #[doc(hidden)]
    fn __declare(self, declared: &mut Declared<'_>) -> Result<(), AskError>;
}

/// These keep the impls apart, which the compiler could not tell from their types.
#[allow(missing_debug_implementations)]
mod shape {
    pub struct Owned;
    pub struct Borrowed;
    pub struct BorrowedTwice;
    pub struct List<Item>(Item);
}

impl<G: Grain, H: Deref<Target = ActorRef<G>>> Participants<shape::Owned> for H {
    fn __declare(self, declared: &mut Declared<'_>) -> Result<(), AskError> {
        declared.add(&*self)
    }
}

impl<G: Grain, H: Deref<Target = ActorRef<G>>> Participants<shape::Borrowed> for &H {
    fn __declare(self, declared: &mut Declared<'_>) -> Result<(), AskError> {
        declared.add(&**self)
    }
}

impl<G: Grain, H: Deref<Target = ActorRef<G>>> Participants<shape::BorrowedTwice> for &&H {
    fn __declare(self, declared: &mut Declared<'_>) -> Result<(), AskError> {
        declared.add(&***self)
    }
}

impl<Shape, L: IntoIterator<Item: Participants<Shape>>> Participants<shape::List<Shape>> for L {
    fn __declare(self, declared: &mut Declared<'_>) -> Result<(), AskError> {
        self.into_iter().try_for_each(|item| item.__declare(declared))
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $first_shape:ident $($part:ident $shape:ident)*) => {
        impl<$first_shape, $first: Participants<$first_shape>, $($shape, $part: Participants<$shape>),*>
            Participants<($first_shape, $($shape),*)> for ($first, $($part),*)
        {
            #[allow(non_snake_case)]
            fn __declare(self, declared: &mut Declared<'_>) -> Result<(), AskError> {
                let ($first, $($part),*) = self;
                $first.__declare(declared)?;
                $($part.__declare(declared)?;)*
                Ok(())
            }
        }

        tuples!($($part $shape)*);
    };
}

tuples!(A SA B SB C SC D SD E SE F SF G SG H SH I SI J SJ K SK L SL);

/// A grain type, for a coordinator that does not know which.
pub(super) trait Lockable: Send + Sync {
    fn info(&self) -> GrainInfo;
    fn router(&self) -> Option<&Arc<dyn RemoteRouter>>;
    /// Queues a request for the grain's lock. `None` if that has to go through the cluster.
    fn lock_here(
        self: Arc<Self>,
        key: &[u8],
        request: (Arc<Attempt>, LockRequest),
    ) -> Result<Option<(Arc<Lock>, Locking)>, CallError>;
    fn find_lock(&self, key: &[u8]) -> Option<Arc<Lock>>;
    /// Whether this thread is running that grain.
    fn is_running(&self, key: &[u8]) -> bool;
}

impl<G: Grain> Lockable for GrainType<G> {
    fn info(&self) -> GrainInfo {
        GrainInfo::of::<G>()
    }

    fn router(&self) -> Option<&Arc<dyn RemoteRouter>> {
        self.router()
    }

    fn lock_here(
        self: Arc<Self>,
        key: &[u8],
        request: (Arc<Attempt>, LockRequest),
    ) -> Result<Option<(Arc<Lock>, Locking)>, CallError> {
        let found = self.find(key);
        // As for a call, which must not overtake an earlier one either.
        if self.router().is_some_and(|router| found.is_none() || !router.is_drained(key)) {
            return Ok(None);
        }
        self.request_lock(key, request, true, found, || self.activate(key, None, true)).map(Some)
    }

    fn find_lock(&self, key: &[u8]) -> Option<Arc<Lock>> {
        self.find_lock(key)
    }

    fn is_running(&self, key: &[u8]) -> bool {
        current_host().is_some_and(|host| {
            let running = (&*host as &dyn Any).downcast_ref::<ActivationShared<G>>();
            running.is_some_and(|running| running.identity.id.key() == key)
        })
    }
}

pub(super) struct Participant {
    pub(super) grain_type: Arc<dyn Lockable>,
    pub(super) id: GrainId,
}

impl Participant {
    /// `None` outside a cluster.
    pub(super) fn remote(&self) -> Option<RemoteGrain<'_>> {
        Some(RemoteGrain { router: self.grain_type.router()?, key: self.id.key() })
    }

    /// The error of a transaction that has failed at this grain.
    pub(super) fn error(&self, error: CallError) -> AskError {
        let GrainInfo { actor, name_of, .. } = self.grain_type.info();
        error.into_error(actor, name_of(self.id.key()).as_deref(), TRANSACTION)
    }
}

/// The grains that have been named so far.
#[allow(missing_debug_implementations, reason = "no user can name it")]
pub struct Declared<'a> {
    silo: &'a Arc<SiloShared>,
    grains: Vec<Participant>,
}

/// What all attempts of a transaction share.
pub(super) struct Plan {
    pub(super) silo: Arc<SiloShared>,
    /// In the order of their ids. There is at least one.
    pub(super) grains: Vec<Participant>,
    pub(super) digests: Vec<u64>,
    pub(super) origin: &'static Location<'static>,
    _owner: Option<Arc<SiloOwner>>,
}

impl<'a> Declared<'a> {
    pub(super) fn new(silo: &'a Arc<SiloShared>) -> Self {
        Self { silo, grains: Vec::new() }
    }

    fn add<G: Grain>(&mut self, handle: &ActorRef<G>) -> Result<(), AskError> {
        self.try_add(handle).map_err(|error| {
            error.into_error(G::__NAME, route_of(handle).name().as_deref(), TRANSACTION)
        })
    }

    fn try_add<G: Grain>(&mut self, handle: &ActorRef<G>) -> Result<(), CallError> {
        let GrainRoute { grain_type, key, .. } = GrainRoute::of(handle)?;
        if !Arc::ptr_eq(&grain_type.silo, self.silo) {
            return Err(unsupported(
                "its handle is from another silo or client than the transaction",
            ));
        }
        grain_type.check_lockable()?;
        let id = grain_type.id_of(key);
        if let Err(place) = self.grains.binary_search_by(|known| known.id.cmp(&id)) {
            if self.grains.len() == MOST_GRAINS {
                return Err(unsupported(format!(
                    "a transaction can have at most {MOST_GRAINS} grains"
                )));
            }
            self.grains.insert(place, Participant { grain_type: Arc::clone(grain_type) as _, id });
        }
        Ok(())
    }

    pub(super) fn into_plan(
        self,
        origin: &'static Location<'static>,
        owner: Option<Arc<SiloOwner>>,
    ) -> Result<Arc<Plan>, AskError> {
        let Self { silo, grains } = self;
        if grains.is_empty() {
            return Err(unlabelled(unsupported("it has declared no grain")));
        }
        let digest = |grain: &Participant| codec::digest_of_grain(grain.id.kind(), grain.id.key());
        let digests = grains.iter().map(digest).collect();
        Ok(Arc::new(Plan { silo: Arc::clone(silo), grains, digests, origin, _owner: owner }))
    }
}
