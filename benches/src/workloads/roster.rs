//! A group of actors in which each can call any other by its number.

use std::sync::{Arc, OnceLock};

use crate::{behavior::AsyncBehavior, frameworks::Framework};

pub(super) struct Roster<F: Framework, B: AsyncBehavior>(OnceLock<Vec<F::AsyncHandle<B>>>);

impl<F: Framework, B: AsyncBehavior> Roster<F, B> {
    /// Starts `count` actors. `member` is given each one's number.
    pub(super) async fn spawn(count: usize, member: impl Fn(usize, Arc<Self>) -> B) -> Arc<Self> {
        let roster = Arc::new(Self(OnceLock::new()));
        let mut actors = Vec::with_capacity(count);
        for number in 0..count {
            actors.push(F::spawn_async(member(number, roster.clone())).await);
        }
        roster.0.get_or_init(|| actors);
        roster
    }

    pub(super) fn tell(
        &self,
        number: usize,
        message: B::Message,
    ) -> impl Future<Output = ()> + Send {
        F::tell_async::<B>(self.actor(number), message)
    }

    pub(super) fn ask(
        &self,
        number: usize,
        message: B::Message,
    ) -> impl Future<Output = u64> + Send {
        F::ask_async::<B>(self.actor(number), message)
    }

    fn actor(&self, number: usize) -> &F::AsyncHandle<B> {
        &self.0.get().expect("every actor has been spawned")[number]
    }
}
