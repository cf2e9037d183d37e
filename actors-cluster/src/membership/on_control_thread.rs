//! Keeps a backend's sockets and timers off its caller's runtime.

use actors_grains::__private::BoxError;
use tokio_util::task::AbortOnDropHandle;

use super::MembershipError;
use crate::sys::control_thread;

/// Runs `work` on the control thread. Dropping the future ends it.
pub(super) async fn on_control_thread<T: Send + 'static>(
    work: impl Future<Output = Result<T, BoxError>> + Send + 'static,
) -> Result<T, MembershipError> {
    let task = AbortOnDropHandle::new(control_thread::runtime().spawn(work));
    task.await.map_err(MembershipError::new)?.map_err(MembershipError::new)
}
