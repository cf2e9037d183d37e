//! The shape that the errors of a store, a silo and a membership backend share.

/// Declares a public error type that wraps any cause, can be cloned, and shows the cause's text.
#[doc(hidden)]
#[macro_export]
macro_rules! __opaque_error {
    ($(#[$doc:meta])* pub struct $name:ident; $(#[$new_doc:meta])* $new_visibility:vis fn new;) => {
        $(#[$doc])*
        #[derive(Clone)]
        pub struct $name(std::sync::Arc<dyn std::error::Error + Send + Sync>);

        impl $name {
            $(#[$new_doc])*
            $new_visibility fn new(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
                Self(cause.into().into())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, f)
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                write!(f, "{}({self})", stringify!($name))
            }
        }

        impl std::error::Error for $name {
            fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
                self.0.source()
            }
        }
    };
}
