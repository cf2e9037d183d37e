//! Where generated code hands a handler's value to the turn loop.

use std::any::Any;

use crate::{
    cell::{TurnId, reply_channel::ReplyTo},
    telemetry::TurnSpan,
};

/// The turn that is running.
#[derive(Debug, Default)]
pub struct Turn {
    /// `None` between turns.
    pub(crate) turn_id: Option<TurnId>,
    pub(crate) reply: ReplyTo,
    pub(crate) unhandled: Option<Box<UnhandledError>>,
    pub(crate) span: Option<Box<TurnSpan>>,
    /// If the asker runs the turn itself, an `Option` of the handler's type in place of a reply channel.
    pub(crate) value: Option<Box<dyn Any + Send>>,
}

/// An `Err` that no asker took.
#[derive(Debug)]
pub(crate) struct UnhandledError {
    pub(crate) text: String,
    pub(crate) value: Option<Box<dyn Any + Send + Sync>>,
}

impl Turn {
    /// As the default, which the compiler builds elsewhere and then copies.
    pub(crate) const NONE: Self =
        Self { turn_id: None, reply: ReplyTo(None), unhandled: None, span: None, value: None };

    /// Stores the value for the asker, or gives it back if there is none.
    #[inline]
    pub fn answer<R: Send + 'static>(&mut self, value: R) -> Option<R> {
        if self.reply.is_ask() {
            return self.reply.put(value);
        }
        let Some(place) = &mut self.value else { return Some(value) };
        let place = place.downcast_mut::<Option<R>>();
        place.expect("a handle method and its handler have the same return type").replace(value)
    }

    /// Reports an `Err` that [`Self::answer`] gave back.
    #[cold]
    pub fn report(&mut self, text: String, value: Option<Box<dyn Any + Send + Sync>>) {
        self.unhandled = Some(Box::new(UnhandledError { text, value }));
    }
}

/// Ends a turn with the handler's value. A macro, because it has to see the value's own type.
#[doc(hidden)]
#[macro_export]
macro_rules! __answer {
    ($turn:expr, $value:ident) => {
        if let ::core::option::Option::Some(value) = $turn.answer($value) {
            use $crate::__private::macros::probe::*;
            if let ::core::option::Option::Some(error) = (&&Probe::of(&value)).error_in(value) {
                let probe = Probe::of(&error);
                $turn.report((&&&probe).text_of(&error), (&&probe).keep(error));
            }
        }
    };
}

/// Picks an impl by what a type can do. Method lookup tries the receiver with the most references
/// first, so each trait here yields to the ones above it. Unlike a macro, it sees through aliases.
#[allow(missing_docs, missing_debug_implementations)]
pub mod probe {
    use std::{any::Any, convert::Infallible, fmt, marker::PhantomData};

    pub struct Probe<T>(PhantomData<fn(T)>);

    impl<T> Probe<T> {
        #[inline]
        pub fn of(_: &T) -> Self {
            Self(PhantomData)
        }
    }

    pub trait IsResult<T, E> {
        #[inline]
        fn error_in(&self, value: Result<T, E>) -> Option<E> {
            value.err()
        }
    }
    impl<T, E> IsResult<T, E> for &Probe<Result<T, E>> {}

    pub trait IsPlain<T> {
        #[inline]
        fn error_in(&self, _: T) -> Option<Infallible> {
            None
        }
    }
    impl<T> IsPlain<T> for Probe<T> {}

    pub trait HasDisplay<E: fmt::Display> {
        fn text_of(&self, error: &E) -> String {
            error.to_string()
        }
    }
    impl<E: fmt::Display> HasDisplay<E> for &&Probe<E> {}

    pub trait HasDebug<E: fmt::Debug> {
        fn text_of(&self, error: &E) -> String {
            format!("{error:?}")
        }
    }
    impl<E: fmt::Debug> HasDebug<E> for &Probe<E> {}

    pub trait HasNoText<E> {
        fn text_of(&self, _: &E) -> String {
            std::any::type_name::<E>().to_owned()
        }
    }
    impl<E> HasNoText<E> for Probe<E> {}

    pub trait IsSync<E: Any + Send + Sync> {
        fn keep(&self, error: E) -> Option<Box<dyn Any + Send + Sync>> {
            Some(Box::new(error))
        }
    }
    impl<E: Any + Send + Sync> IsSync<E> for &Probe<E> {}

    pub trait IsNotSync<E> {
        fn keep(&self, _: E) -> Option<Box<dyn Any + Send + Sync>> {
            None
        }
    }
    impl<E> IsNotSync<E> for Probe<E> {}
}
