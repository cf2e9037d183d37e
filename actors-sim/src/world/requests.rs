//! Calls to the store and the membership backend, on their way there and back.
//!
//! A database serves one call at a time, at once and whole. What can go wrong lies on the way: a call is held up,
//! is refused, outlives the process that sent it, or has its reply lost.

use std::collections::{BTreeMap, VecDeque};

use actors_grains::store::GrainId;
use futures::{FutureExt, future::BoxFuture};
use tokio::sync::oneshot;

use super::{Action, RETRANSMISSION, State, Target, World, or_never};
use crate::history::{Event, GrainName, Millis, seconds};

/// What becomes of one call.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Fate {
    Served,
    SlowRequest(Millis),
    SlowReply(Millis),
    Refused,
    ReplyLost,
    /// It is reported as failed at once, and served this much later.
    ServedAfterError(Millis),
}

#[derive(Default)]
pub(crate) struct Requests {
    /// What the test has ordered for the next commits.
    pub(crate) next_commits: VecDeque<Fate>,
    /// The host that has last loaded each grain. `None` if a late call may have changed it since.
    pub(crate) owners: BTreeMap<GrainId, Option<usize>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Load,
    Commit,
    Reminders,
    Other,
}

pub(crate) struct Request {
    target: Target,
    /// The grains that it may change.
    grains: Vec<GrainId>,
    kind: Kind,
    /// The host that sent it, and the number of its process.
    sender: (usize, u64),
    is_late: bool,
}

impl Request {
    pub(crate) fn new(target: Target) -> Self {
        Self { target, grains: Vec::new(), kind: Kind::Other, sender: (0, 0), is_late: false }
    }

    /// One that only fences earlier activations.
    pub(crate) fn load(grains: Vec<GrainId>) -> Self {
        Self { grains, kind: Kind::Load, ..Self::new(Target::Store) }
    }

    pub(crate) fn commit(grains: Vec<GrainId>) -> Self {
        Self { kind: Kind::Commit, ..Self::load(grains) }
    }

    pub(crate) fn of_reminders(grains: Vec<GrainId>) -> Self {
        Self { kind: Kind::Reminders, ..Self::load(grains) }
    }

    fn describe(&self) -> String {
        let Some(first) = self.grains.first().map(GrainName) else {
            return format!("a call to {}", self.target);
        };
        let others = self.grains.len() - 1;
        let others = if others > 0 { format!(" and {others} more") } else { String::new() };
        let what = match self.kind {
            Kind::Load => "the load",
            Kind::Reminders => "a change to the reminders",
            Kind::Commit | Kind::Other => "the commit",
        };
        format!("{what} of {first}{others}")
    }
}

impl Fate {
    fn describe(self) -> Option<String> {
        Some(match self {
            Self::Served => return None,
            Self::SlowRequest(delay) => format!("takes {} to arrive", seconds(delay)),
            Self::SlowReply(delay) => format!("is answered only after {}", seconds(delay)),
            Self::Refused => "is refused".to_owned(),
            Self::ReplyLost => "is made, but reported as failed".to_owned(),
            Self::ServedAfterError(delay) => {
                format!("is reported as failed, but arrives after {}", seconds(delay))
            }
        })
    }
}

impl World {
    /// Has a database do `work`, which is given the host that asked. The error says what the caller saw.
    pub(crate) async fn request<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
        &self,
        mut request: Request,
        work: impl FnOnce(usize) -> F,
    ) -> Result<T, &'static str> {
        const LOST: &str = "the simulation broke the connection, and the outcome is unknown";
        let (reply, replied) = oneshot::channel();
        'sent: {
            let mut state = self.lock();
            let Some(host) = state.running else { break 'sent };
            request.sender = (host, state.hosts[host].starts);
            let (fate, there, back) = (state.fate_of(&request), state.latency(), state.latency());
            let (there, back, reply) = match fate {
                Fate::Refused => {
                    state.send_to(host, there, reply, Err("the simulation refused the call"));
                    break 'sent;
                }
                Fate::ServedAfterError(delay) => {
                    state.send_to(host, back, reply, Err(LOST));
                    (delay, 0, None)
                }
                Fate::SlowRequest(delay) => (delay, back, Some(reply)),
                Fate::SlowReply(delay) => (there, delay, Some(reply)),
                Fate::Served | Fate::ReplyLost => (there, back, Some(reply)),
            };
            request.is_late = fate != Fate::Served;
            let world = self.clone();
            let work = work(host).map(move |outcome| {
                let outcome = if fate == Fate::ReplyLost { Err(LOST) } else { Ok(outcome) };
                if let Some(reply) = reply {
                    world.lock().send_to(host, back, reply, outcome);
                }
            });
            state.schedule(there, Action::Serve(request, work.boxed()));
        }
        or_never(replied).await
    }
}

impl State {
    fn fate_of(&mut self, request: &Request) -> Fate {
        let host = request.sender.0;
        if self.is_cut(host, request.target) {
            // Half of such failures are silent, and the call then waits for the link.
            return if self.random.bool() { Fate::Refused } else { Fate::Served };
        }
        let ordered =
            (request.kind == Kind::Commit).then(|| self.requests.next_commits.pop_front());
        let fate = ordered.flatten().unwrap_or_else(|| self.draw_fate(!request.grains.is_empty()));
        if let Some(what) = fate.describe() {
            self.record(host, Event::Fault(format!("{} {what}", request.describe())));
        }
        fate
    }

    /// Gives the work back if it is to be done now.
    pub(super) fn arrive(
        &mut self,
        mut request: Request,
        work: BoxFuture<'static, ()>,
    ) -> Option<BoxFuture<'static, ()>> {
        let (host, number) = request.sender;
        let has_ended = self.hosts[host].starts != number || self.hosts[host].process.is_none();
        if has_ended && self.random.bool() {
            return None;
        }
        if self.is_cut(host, request.target) {
            request.is_late = true;
            self.schedule(RETRANSMISSION, Action::Serve(request, work));
            return None;
        }
        let owner = (!request.is_late && !has_ended).then_some(host);
        if request.kind == Kind::Load || (request.kind == Kind::Commit && owner.is_none()) {
            self.requests.owners.extend(request.grains.into_iter().map(|grain| (grain, owner)));
        }
        Some(work)
    }
}
