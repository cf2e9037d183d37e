//! Shares one costly answer among the requests of one second, so that more viewers cost no more.

use std::time::{Duration, Instant};

use actors_core::__private::host::Mutex;
use futures::future::{BoxFuture, FutureExt, Shared};

const LIFE: Duration = Duration::from_secs(1);

type Answer<T> = Shared<BoxFuture<'static, T>>;

pub(crate) struct Cache<T>(Mutex<Option<(Instant, Answer<T>)>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Cache<T> {
    /// The latest answer, ready or not, unless that was begun too long ago.
    pub(crate) fn get<F: Future<Output = T> + Send + 'static>(
        &self,
        begin: impl FnOnce() -> F,
    ) -> Answer<T> {
        let mut latest = self.0.lock();
        latest.take_if(|(began, _)| began.elapsed() >= LIFE);
        latest.get_or_insert_with(|| (Instant::now(), begin().boxed().shared())).1.clone()
    }
}
