//! Passwords from the user's callback.
//!
//! The callback runs on threads of its own. On the caller's, it could block heartbeats; on the
//! user's runtime, a handler could block it.

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use actors_core::__private::host::{BoxError, Mutex};
use futures::{
    FutureExt,
    future::{BoxFuture, LocalBoxFuture, Shared},
};
use tokio::{
    runtime::{Builder, Runtime},
    task::AbortHandle,
    time::{Instant, timeout, timeout_at},
};

use super::error::{Failure, causes};
use crate::telemetry::log_silo;

/// How long the callback may take before its last password is tried meanwhile.
const FALLBACK_DELAY: Duration = Duration::from_millis(250);
const TIMEOUT: Duration = Duration::from_secs(30);

/// Each call has a blocking thread. The worker drives I/O, timers and whatever the calls spawn.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = Builder::new_multi_thread();
    let builder = builder.worker_threads(1).thread_name("actors-password").enable_all();
    builder.build().expect("the system can start one more thread")
});

pub(super) type Callback =
    Arc<dyn Fn() -> LocalBoxFuture<'static, Result<String, BoxError>> + Send + Sync>;

pub(super) struct Password {
    callback: Callback,
    last: Arc<Mutex<Option<String>>>,
    call: Mutex<Option<Call>>,
}

/// It outlives those who wait for it, or a callback slower than their timeouts would never end.
#[derive(Clone)]
struct Call {
    result: Shared<BoxFuture<'static, Result<String, String>>>,
    thread: Arc<AbortHandle>,
    deadline: Instant,
}

impl Password {
    pub(super) fn new(callback: Callback) -> Self {
        Self { callback, last: Arc::default(), call: Mutex::default() }
    }

    /// Logs in with a new password, or with the last one if the callback is slow or fails.
    pub(super) async fn log_in<T, F: Future<Output = Result<T, Failure>>>(
        &self,
        attempt: impl Fn(String) -> F,
    ) -> Result<T, Failure> {
        let Call { result, deadline, .. } = self.call();
        if let Ok(Ok(password)) = timeout(FALLBACK_DELAY, result.clone()).await {
            return attempt(password).await;
        }
        let last = self.last.lock().clone();
        if let Some(last) = last {
            let outcome = attempt(last).await;
            if outcome.as_ref().err().is_none_or(|failure| failure.is_full) {
                return outcome;
            }
        }
        attempt(timeout_at(deadline, result).await.map_err(|_| too_slow())??).await
    }

    /// The call that is under way, or else a new one.
    fn call(&self) -> Call {
        let mut call = self.call.lock();
        call.take_if(|call| call.thread.is_finished() || call.deadline <= Instant::now());
        call.get_or_insert_with(|| self.start()).clone()
    }

    fn start(&self) -> Call {
        let (callback, last) = (self.callback.clone(), self.last.clone());
        let thread = RUNTIME.spawn_blocking(move || {
            let result = match RUNTIME.handle().block_on(timeout(TIMEOUT, callback())) {
                Ok(Ok(password)) => Ok(password),
                Ok(Err(error)) => Err(format!("the password callback failed: {}", causes(&*error))),
                Err(_) => Err(too_slow()),
            };
            match &result {
                Ok(new) => *last.lock() = Some(new.clone()),
                Err(reason) => {
                    log_silo!(warn, reason, "no new PostgreSQL password");
                }
            }
            result
        });
        let panicked = |_| Err("the password callback panicked".to_owned());
        Call {
            thread: thread.abort_handle().into(),
            result: thread.map(move |result| result.unwrap_or_else(panicked)).boxed().shared(),
            deadline: Instant::now() + TIMEOUT,
        }
    }
}

fn too_slow() -> String {
    format!("the password callback gave no answer in {TIMEOUT:?}")
}
