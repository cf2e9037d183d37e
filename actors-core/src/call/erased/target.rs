//! What an `Ask` or a `Tell` leads to. It turns a `T` into a prepared call, an `O`.

use std::{
    future::pending,
    ops::Deref,
    sync::{Arc, Weak},
};

use futures::{FutureExt, future::BoxFuture};

use crate::{__log_limited as log_limited, Actor, ActorId, ActorRef, StopReason, WeakHandle};

pub(super) trait Target<T, O>: Send + Sync {
    fn prepare(&self, input: T) -> O;
    fn identity(&self) -> &Identity;
    fn stopped(&self) -> BoxFuture<'static, StopReason>;
    fn downgrade(self: Arc<Self>) -> Arc<dyn WeakTarget<T, O>>;
}

pub(super) trait WeakTarget<T, O>: Send + Sync {
    fn identity(&self) -> &Identity;
    fn upgrade(&self) -> Option<Arc<dyn Target<T, O>>>;
}

/// As for handles: an id, and the key of a grain, whose id is a hash.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Identity {
    pub(super) id: ActorId,
    key: Box<[u8]>,
}

/// A handler of a known actor, which `to` refers to strongly or weakly.
struct ActorHandler<H, F> {
    identity: Identity,
    to: H,
    prepare: Arc<F>,
}

pub(super) fn actor<A: Actor, T, O>(
    handle: &impl Deref<Target = ActorRef<A>>,
    prepare: impl Fn(&A::Handle, T) -> O + Send + Sync + 'static,
) -> Arc<dyn Target<T, O>> {
    let identity = Identity { id: handle.id(), key: handle.route().key().into() };
    let to = Strong::<A>(ActorRef::clone(handle).into());
    Arc::new(ActorHandler { identity, to, prepare: Arc::new(prepare) })
}

struct Strong<A: Actor>(A::Handle);

impl<A: Actor, T, O, F> Target<T, O> for ActorHandler<Strong<A>, F>
where
    F: Fn(&A::Handle, T) -> O + Send + Sync + 'static,
{
    fn prepare(&self, input: T) -> O {
        (self.prepare)(&self.to.0, input)
    }

    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        self.to.0.route().stopped()
    }

    fn downgrade(self: Arc<Self>) -> Arc<dyn WeakTarget<T, O>> {
        let (identity, prepare) = (self.identity.clone(), Arc::clone(&self.prepare));
        Arc::new(ActorHandler { identity, to: ActorRef::downgrade(&self.to.0), prepare })
    }
}

impl<A: Actor, T, O, F> WeakTarget<T, O> for ActorHandler<WeakHandle<A>, F>
where
    F: Fn(&A::Handle, T) -> O + Send + Sync + 'static,
{
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn upgrade(&self) -> Option<Arc<dyn Target<T, O>>> {
        let (identity, prepare) = (self.identity.clone(), Arc::clone(&self.prepare));
        Some(Arc::new(ActorHandler { identity, to: Strong::<A>(self.to.upgrade()?), prepare }))
    }
}

/// A closure that shows no actor. It has an identity of its own.
pub(super) struct Closure<F> {
    identity: Identity,
    /// It has no actor at all, so nothing is wrong if its `stopped()` never resolves.
    is_mock: bool,
    prepare: F,
}

impl<F> Closure<F> {
    pub(super) fn new(prepare: F) -> Self {
        let identity = Identity { id: ActorId::new(), key: Box::default() };
        Self { identity, is_mock: false, prepare }
    }

    pub(super) fn mock(prepare: F) -> Self {
        Self { is_mock: true, ..Self::new(prepare) }
    }
}

impl<T, O, F: Fn(T) -> O + Send + Sync + 'static> Target<T, O> for Closure<F> {
    fn prepare(&self, input: T) -> O {
        (self.prepare)(input)
    }

    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn stopped(&self) -> BoxFuture<'static, StopReason> {
        if !self.is_mock {
            log_limited!(
                error,
                "actors_core",
                "",
                input = std::any::type_name::<T>(),
                "an `Ask` or `Tell` from `new` cannot see its actor stop; make it with `to`"
            );
        }
        pending().boxed()
    }

    fn downgrade(self: Arc<Self>) -> Arc<dyn WeakTarget<T, O>> {
        Arc::new((self.identity.clone(), Arc::downgrade(&self)))
    }
}

impl<T, O, F: Fn(T) -> O + Send + Sync + 'static> WeakTarget<T, O>
    for (Identity, Weak<Closure<F>>)
{
    fn identity(&self) -> &Identity {
        &self.0
    }

    fn upgrade(&self) -> Option<Arc<dyn Target<T, O>>> {
        Some(self.1.upgrade()?)
    }
}
