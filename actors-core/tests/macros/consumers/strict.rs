//! Turns on the lints that generated code could trip.

#![forbid(missing_docs, missing_debug_implementations, unsafe_code)]
#![deny(rust_2018_idioms, unreachable_pub, unused, unused_qualifications, unused_results)]

use actors_core::{Actor, handlers};

/// Holds books.
#[derive(Actor, Debug)]
pub struct Shelf(Vec<String>);

/// Exists only with the feature.
#[cfg(feature = "extra")]
#[derive(Debug)]
pub struct Rare;

struct Duster;

#[handlers]
impl Shelf {
    /// Puts a book on the shelf.
    pub fn put(&mut self, title: &str) {
        self.0.push(title.to_owned());
    }

    /// Counts the books. See also [`Self::put`].
    #[deprecated = "count them yourself"]
    pub async fn count(&self) -> usize {
        self.0.len()
    }

    /// Lends a rare book.
    #[cfg(feature = "extra")]
    pub fn lend(&mut self, book: Rare) -> Rare {
        book
    }

    fn dust(&mut self, _: Option<Duster>) -> Duster {
        Duster
    }
}

mod private {
    #[derive(actors_core::Actor)]
    pub(crate) struct Hidden<T>(pub(crate) T);

    #[actors_core::handlers]
    impl<T> Hidden<T> {
        fn never_called(&mut self, value: T) {
            self.0 = value;
        }
    }
}

/// Starts the private actor.
pub fn start() {
    drop(private::Hidden(0).spawn());
}
