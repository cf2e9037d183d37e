//! Maps whose order of iteration is random, except that in a simulation it follows from the seed.

#[cfg(feature = "_simulation")]
pub use self::seeded::MapHasher;

/// The hasher of [`HashMap`] and [`HashSet`].
#[cfg(not(feature = "_simulation"))]
pub type MapHasher = std::hash::RandomState;

/// Use this wherever the order of a map, or its capacity, could change what happens.
pub type HashMap<K, V> = std::collections::HashMap<K, V, MapHasher>;
/// Likewise.
pub type HashSet<T> = std::collections::HashSet<T, MapHasher>;

#[cfg(feature = "_simulation")]
mod seeded {
    use std::hash::{BuildHasher, DefaultHasher, Hasher};

    use crate::sys::random;

    /// The hasher of [`HashMap`](super::HashMap) and [`HashSet`](super::HashSet).
    #[derive(Clone, Debug)]
    pub struct MapHasher(u64);

    impl Default for MapHasher {
        fn default() -> Self {
            Self(random::unique())
        }
    }

    impl BuildHasher for MapHasher {
        type Hasher = DefaultHasher;

        fn build_hasher(&self) -> DefaultHasher {
            let mut hasher = DefaultHasher::new();
            hasher.write_u64(self.0);
            hasher
        }
    }
}
