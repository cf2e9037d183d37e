//! Actors of one name, each in the scope of another. See [`WorkerHandle`] and [`v2::WorkerHandle`].

use actors_core::prelude::*;

pub use v2::WorkerHandle as NewHandle;

/// Is called through [`WorkerHandle::old`].
#[derive(Actor)]
pub struct Worker;

#[handlers]
impl Worker {
    pub fn old(&self) {}
}

pub mod v2 {
    use super::*;

    /// Is called through a [`WorkerHandle`].
    #[derive(Actor)]
    pub struct Worker;

    #[handlers]
    impl Worker {
        pub fn young(&self) {}
    }
}

pub fn local() {
    #[derive(Actor)]
    struct Worker;

    #[handlers]
    impl Worker {}

    drop(Worker.spawn());
}
