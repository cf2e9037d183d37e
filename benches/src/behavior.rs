//! What a benchmarked actor does, apart from the framework that hosts it.

/// An actor's state and its one handler.
pub(crate) trait Behavior: Send + Unpin + 'static {
    type Message: Send + 'static;

    fn handle(&mut self, message: Self::Message) -> u64;
}

/// The same with a handler that may await, and so call other actors. Its turns never overlap.
pub(crate) trait AsyncBehavior: Send + Unpin + 'static {
    type Message: Send + 'static;

    fn handle(&mut self, message: Self::Message) -> impl Future<Output = u64> + Send;
}

/// Adds each message to a total and replies with it, so nearly all of the cost is the framework's.
#[derive(Default)]
pub(crate) struct Counter(u64);

impl Behavior for Counter {
    type Message = u64;

    fn handle(&mut self, amount: u64) -> u64 {
        self.0 += amount;
        self.0
    }
}
