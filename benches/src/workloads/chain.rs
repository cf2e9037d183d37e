//! `ask-chain`: one ask that four actors pass along, each asking the next from inside its turn.
//!
//! The figure is for one of the four asks. Only calls made in a turn are tracked for deadlocks, so
//! set it beside `ask` to see the price of detection. The peers here detect nothing.

use std::time::{Duration, Instant};

use crate::{
    frameworks::{Framework, Kameo, LoopWithTimeout, Ours},
    row::Row,
    run::{Result, Run},
    stage::{Stage, Threads},
};

const LINKS: u64 = 4;

pub(super) fn measure(run: &Run, threads: Threads) -> Result {
    let mut row = Row::new(run, "ask-chain", threads);
    row.add_timed(Ours::NAME, LINKS, time::<ours::LinkHandle>);
    row.add_timed(Kameo::NAME, LINKS, time::<peer::Handle>);
    row.add_timed(LoopWithTimeout::NAME, LINKS, time::<by_hand::Handle>);
    row.measure()
}

trait Chain: Sized + Send + Sync + 'static {
    fn before(next: Option<Self>) -> Self;

    /// The number of links from here to the end.
    fn length(&self) -> impl Future<Output = u64> + Send;
}

fn time<C: Chain>(threads: Threads, asks: u64) -> Duration {
    Stage::Tokio.run(threads, |_| async move {
        let chain = (1..LINKS).fold(C::before(None), |next, _| C::before(Some(next)));
        chain.length().await;
        let start = Instant::now();
        for _ in 0..asks {
            assert_eq!(chain.length().await, LINKS);
        }
        start.elapsed()
    })
}

async fn count_from<C: Chain>(next: Option<&C>) -> u64 {
    match next {
        Some(next) => next.length().await + 1,
        None => 1,
    }
}

mod ours {
    use actors_core::prelude::*;

    #[derive(Actor)]
    pub(super) struct Link(Option<LinkHandle>);

    #[handlers]
    impl Link {
        async fn count(&mut self) -> u64 {
            super::count_from(self.0.as_ref()).await
        }
    }

    impl super::Chain for LinkHandle {
        fn before(next: Option<Self>) -> Self {
            Link(next).spawn()
        }

        async fn length(&self) -> u64 {
            self.count().await.expect("the actor replies")
        }
    }
}

mod peer {
    use kameo::prelude::*;

    pub(super) type Handle = ActorRef<Link>;

    #[derive(Actor)]
    pub(super) struct Link(Option<Handle>);

    struct Count;

    impl Message<Count> for Link {
        type Reply = u64;

        async fn handle(&mut self, _: Count, _: &mut Context<Self, u64>) -> u64 {
            super::count_from(self.0.as_ref()).await
        }
    }

    impl super::Chain for Handle {
        fn before(next: Option<Self>) -> Self {
            Link::spawn(Link(next))
        }

        async fn length(&self) -> u64 {
            self.ask(Count).await.expect("the actor replies")
        }
    }
}

mod by_hand {
    use std::time::Duration;

    use tokio::sync::{mpsc, oneshot};

    pub(super) type Handle = mpsc::Sender<oneshot::Sender<u64>>;

    impl super::Chain for Handle {
        fn before(next: Option<Self>) -> Self {
            let (link, mut asks): (Self, _) = mpsc::channel(1024);
            tokio::spawn(async move {
                while let Some(reply) = asks.recv().await {
                    let _ = reply.send(super::count_from(next.as_ref()).await);
                }
            });
            link
        }

        async fn length(&self) -> u64 {
            let (reply, answer) = oneshot::channel();
            let ask = async {
                self.send(reply).await.expect("the loop is running");
                answer.await.expect("the loop replies")
            };
            tokio::time::timeout(Duration::from_secs(30), ask).await.expect("the reply is in time")
        }
    }
}
