//! What an `Ask` and a `Tell` know of their actor: its identity and its end. And their weak forms.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use super::{Ask, ErasedCall, Tell, Telling, target::WeakTarget};
use crate::{ActorId, AskError, StopReason};

/// An [`Ask`] that does not keep its actor alive, from [`Ask::downgrade`].
pub struct WeakAsk<T, R>(Arc<dyn WeakTarget<T, ErasedCall<R, AskError>>>);

/// A [`Tell`] that does not keep its actor alive, from [`Tell::downgrade`].
///
/// ```
/// # use actors_core::prelude::*;
/// # #[derive(Actor)] struct Tally(u32);
/// # #[handlers] impl Tally { fn add(&mut self, n: u32) { self.0 += n } }
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let tally = Tally(0).spawn();
/// let weak = Tell::to(&tally, TallyHandle::add).downgrade();
/// assert!(weak.upgrade().is_some());
/// drop(tally);
/// assert!(weak.upgrade().is_none());
/// # }
/// ```
pub struct WeakTell<T>(Arc<dyn WeakTarget<T, Box<dyn Telling>>>);

/// What the strong and the weak forms have alike.
macro_rules! identity {
    ($($name:ident<$($parameter:ident),+>)+) => {$(
        impl<$($parameter),+> $name<$($parameter),+> {
            /// The id of its actor. One that was not made by `to` has an id of its own, which its clones share.
            pub fn id(&self) -> ActorId {
                self.0.identity().id
            }
        }

        impl<$($parameter),+> Clone for $name<$($parameter),+> {
            fn clone(&self) -> Self {
                Self(Arc::clone(&self.0))
            }
        }

        /// Two are equal if they lead to the same actor, whatever the handler, or are clones.
        impl<$($parameter),+> PartialEq for $name<$($parameter),+> {
            fn eq(&self, other: &Self) -> bool {
                self.0.identity() == other.0.identity()
            }
        }

        impl<$($parameter),+> Eq for $name<$($parameter),+> {}

        impl<$($parameter),+> Hash for $name<$($parameter),+> {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.0.identity().hash(state);
            }
        }

        crate::__opaque_debug!($name<$($parameter),+>);
    )+};
}

identity!(Ask<T, R> Tell<T> WeakAsk<T, R> WeakTell<T>);

macro_rules! weak_form_and_end {
    ($name:ident, $weak:ident, <$($parameter:ident),+>) => {
        impl<$($parameter),+> $name<$($parameter),+> {
            /// Resolves once its actor has ended, as [`ActorRef::stopped`](crate::ActorRef::stopped) does.
            ///
            /// Only one that was made by [`to`](Self::to) knows its actor. For a mock this never resolves. Nor
            /// does it for one from [`new`](Self::new), and that mistake is logged as an error.
            ///
            /// # Cancel safety
            ///
            /// Dropping the future does nothing to the actor.
            pub fn stopped(
                &self,
            ) -> impl Future<Output = StopReason> + Send + 'static + use<$($parameter),+> {
                self.0.stopped()
            }

            /// A form that does not keep the actor alive.
            pub fn downgrade(&self) -> $weak<$($parameter),+> {
                $weak(Arc::clone(&self.0).downgrade())
            }
        }

        impl<$($parameter),+> $weak<$($parameter),+> {
            /// The strong form, unless every strong handle of the actor has been dropped. For one that was
            /// not made by `to`, unless every clone of it has.
            pub fn upgrade(&self) -> Option<$name<$($parameter),+>> {
                self.0.upgrade().map($name)
            }
        }
    };
}

weak_form_and_end!(Ask, WeakAsk, <T, R>);
weak_form_and_end!(Tell, WeakTell, <T>);
