//! Keeping a certificate current, and stepping down while it has expired.
//!
//! An expired certificate fails only new connections. A silo that went on with its old ones would look
//! healthy, and keep every renewed silo out of the cluster.

use std::{sync::Arc, time::Duration};

use actors_grains::__private::run_blocking;
use tracing::{error, info, warn};

use super::Node;
use crate::{
    protocol::{Member, Status},
    sys::clock,
    transport::{Identity, Security},
};

/// The first warning comes when a tenth of the certificate's life is left.
const WARNING_DIVISOR: u32 = 10;

fn remaining(identity: &Identity) -> Duration {
    identity.expires_at().duration_since(clock::wall_now()).unwrap_or_default()
}

impl Node {
    /// `None` without TLS.
    pub(super) fn certificate_remaining(&self) -> Option<Duration> {
        let Security::Tls(identity) = &self.state.security else { return None };
        Some(remaining(identity))
    }

    /// A client has no `address`.
    pub(super) async fn watch_certificate(self: Arc<Self>, address: Option<String>) {
        let Security::Tls(identity) = &self.state.security else { return };
        // Apart, so that a slow disk cannot put off stepping down.
        tokio::join!(self.keep_reloading(identity, address), self.follow_expiry(identity));
    }

    async fn keep_reloading(&self, identity: &Identity, address: Option<String>) {
        let mut errors: [Option<String>; 2] = Default::default();
        loop {
            clock::sleep(self.state.timings.heartbeat).await;
            let (identity, address) = (identity.clone(), address.clone());
            let Ok(reloaded) = run_blocking(move || identity.reload(address.as_deref())).await
            else {
                continue;
            };
            let error = reloaded.err().map(|error| error.to_string());
            // Files that are being replaced one by one may not fit together at first.
            // So an error is logged when it is seen for the second time in a row.
            if error.is_some() && error == errors[1] && error != errors[0] {
                warn!(target: "actors_cluster", error, "the certificate's files cannot be used");
            }
            errors = [errors[1].take(), error];
        }
    }

    async fn follow_expiry(&self, identity: &Identity) {
        let (mut current, mut warn_below) = (None, Duration::ZERO);
        let mut has_expired = false;
        loop {
            let (expires_at, left) = (identity.expires_at(), remaining(identity));
            let seconds_left = left.as_secs();
            // Two certificates that are made in one second have the same dates.
            let latest = (identity.certificate(), expires_at);
            if current.as_ref() != Some(&latest) {
                let life = expires_at.duration_since(identity.valid_from()).unwrap_or_default();
                warn_below = life / WARNING_DIVISOR;
                if current.replace(latest).is_some() {
                    info!(target: "actors_cluster", seconds_left, "took a renewed certificate");
                }
                if identity.authority_expires_at() < expires_at {
                    warn!(target: "actors_cluster", "the authority expires before the certificate");
                }
            }
            if left.is_zero() && !has_expired {
                error!(target: "actors_cluster", "the certificate has expired: renew it");
                self.step_down().await;
            } else if !left.is_zero() && has_expired {
                self.rejoin();
            } else if !left.is_zero() && left < warn_below {
                warn!(target: "actors_cluster", seconds_left, "the certificate expires soon");
                warn_below = left / 2;
            }
            has_expired = left.is_zero();
            clock::sleep(self.state.timings.heartbeat / 4).await;
        }
    }

    /// Leaves the cluster as a shutdown does, except that the silo lives on.
    async fn step_down(&self) {
        let is_member = !self.state.is_client && !self.state.silo.is_shutting_down();
        let Some(driver) = self.state.driver().filter(|_| is_member) else { return };
        let hand_over = async {
            tokio::join!(driver.leave(), self.state.silo.step_down());
            // With nobody to take them, the calls wait for this silo's return.
            let is_active = |member: &Member| member.status == Status::Active;
            let nobody_is_left =
                self.state.view.wait_for(|view| !view.members.iter().any(is_active));
            tokio::select! {
                biased;
                () = self.outbound.calls_ended() => {}
                () = nobody_is_left => {}
            }
        };
        let limit = self.state.silo.shutdown_timeout;
        let _checked_below = clock::timeout(limit, hand_over).await;
        if self.state.silo.is_shutting_down() {
            return;
        }
        if let grains @ 1.. = self.state.silo.leased() {
            error!(target: "actors_cluster", grains, ?limit, "killed the grains that had not stopped");
        }
        if let Some(session) = self.inbound.session() {
            session.permit.revoke();
            self.state.silo.evict(&session.permit);
        }
        self.quit_view().await;
        // Callers that have yet to see the new view are sent elsewhere, rather than cut off.
        clock::sleep(self.state.timings.heartbeat * 2).await;
        self.stop_driver();
    }

    fn rejoin(&self) {
        if !self.state.is_client && !self.state.silo.is_shutting_down() {
            self.state.silo.end_step_down();
            self.start_driver();
        }
    }
}
