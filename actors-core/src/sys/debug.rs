//! `Debug` for types whose contents cannot be shown, or must not be.

/// Implements `Debug` as `Name { .. }`, with no bound on the type's parameters.
#[doc(hidden)]
#[macro_export]
macro_rules! __opaque_debug {
    ($name:ident $(<$($parameter:ident $(: $bound:path)?),+>)?) => {
        impl $(<$($parameter $(: $bound)?),+>)? std::fmt::Debug for $name $(<$($parameter),+>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}
