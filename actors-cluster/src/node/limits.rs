//! Both sides of a host's limits on its callers.

use std::time::Duration;

use actors_grains::{
    __private::{BoxError, ClusterBackend, Op, RemoteRequest},
    ClusterConfig,
    prelude::*,
};
use futures::StreamExt;
use tokio::{
    io::AsyncWriteExt,
    sync::oneshot,
    time::{Instant, sleep},
};

use super::*;
use crate::{
    MemoryMembership,
    inbound::DeliveryOutcome,
    sys::frozen_clock::frozen,
    transport::{
        Connection, Hello, dial,
        frame::{self, ToCaller, ToHost},
    },
};

#[derive(Actor, Grain)]
#[actor(mailbox = unbounded)]
#[grain(key = u32)]
struct Stuck;

#[handlers]
impl Stuck {
    async fn hang(&mut self) {
        std::future::pending().await
    }
}

const PING: ToHost<'static> = ToHost::Ping { epoch: 0 };

fn hang() -> RemoteRequest<'static> {
    RemoteRequest::new(Op::Ask, "hang")
}

/// A cluster that also hands its node to the test.
struct Tapped(Cluster, oneshot::Sender<Arc<Node>>);

impl ClusterConfig for Tapped {
    fn __prepare(self: Box<Self>, silo: WeakSilo) -> Result<Arc<dyn ClusterBackend>, BoxError> {
        let node = Node::new(self.0, Security::Plaintext, silo);
        assert!(self.1.send(Arc::clone(&node)).is_ok());
        Ok(node)
    }
}

/// A silo, and a client's connection to it.
struct Pair {
    _silo: Silo,
    node: Arc<Node>,
    connection: Connection,
}

impl Pair {
    async fn new() -> Self {
        let (keep, mut kept) = oneshot::channel();
        let cluster = Cluster::new("shop", MemoryMembership::new()).listen(([127, 0, 0, 1], 0));
        let builder = Silo::builder().cluster(Tapped(cluster, keep));
        let silo = builder.grain(|(), _| Stuck).start().await.unwrap();
        silo.grain::<Stuck>(0).started().await.unwrap();
        let node = kept.try_recv().unwrap();
        let hello = Hello { from: None, to: node.inbound.id().unwrap(), epoch: 0 };
        let address = node.state.view().members[0].profile.address.clone();
        let connection = dial(&address, &Security::Plaintext, "shop", hello).await.unwrap();
        let mut pair = Self { _silo: silo, node, connection };
        pair.exchange([PING]).await.unwrap();
        pair
    }

    /// Sends frames, and gives the first that comes back.
    async fn exchange(&mut self, frames: impl IntoIterator<Item = ToHost<'_>>) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        frames.into_iter().for_each(|frame| frame::encode(&frame, &mut bytes));
        self.connection.writer.write_all(&bytes).await.ok()?;
        Some(self.connection.frames.next().await?.ok()?.to_vec())
    }
}

/// The host checks every 10 s, so the limit depends on when the caller last spoke.
#[tokio::test(start_paused = true)]
async fn a_host_hangs_up_after_20_to_30_seconds_of_silence() {
    for (spoke, silence, is_open) in [
        (9999, 20_000, true),
        (9999, 20_002, false),
        (10_001, 29_998, true),
        (10_001, 30_000, false),
    ] {
        let mut pair = frozen(Pair::new()).await;
        for (pause, answers) in [(spoke, true), (silence, is_open)] {
            sleep(Duration::from_millis(pause)).await;
            assert_eq!(frozen(pair.exchange([PING])).await.is_some(), answers, "{silence}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_leaving_host_gives_its_caller_one_second_for_answers_or_to_hang_up() {
    for (calls, says_bye) in [(0, true), (1, false)] {
        let mut pair = frozen(Pair::new()).await;
        let hang = hang();
        let calls =
            (0..calls).map(|id| ToHost::Call(id, frame::CallFrame::new("Stuck", &[0], &hang)));
        frozen(pair.exchange(calls.chain([PING]))).await.unwrap();
        let began = Instant::now();
        pair.node.state.shutdown.quitting.cancel();
        pair.node.connections.close();
        pair.node.connections.wait().await;
        assert_eq!(began.elapsed(), Duration::from_secs(1));
        assert_eq!(frozen(pair.exchange([])).await.is_some(), says_bye);
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_refuses_a_call_while_131072_are_unanswered_on_its_connection() {
    let mut pair = frozen(Pair::new()).await;
    let hang = hang();
    let calls =
        (1..=131_073).map(|id| ToHost::Call(id, frame::CallFrame::new("Stuck", &[0], &hang)));
    let first = frozen(pair.exchange(calls.chain([PING]))).await.unwrap();
    let first = frame::decode(&first).unwrap();
    assert!(matches!(first, ToCaller::Failed { id: 131_073, kind: ErrorKind::Full, .. }));
}

/// No other task runs while they are queued, so the directory is not asked.
#[tokio::test(start_paused = true)]
async fn a_grain_is_refused_while_262144_wait_for_the_directory() {
    let Pair { node, _silo, .. } = frozen(Pair::new()).await;
    let queue =
        |key: u32| node.inbound.enqueue("Stuck", &key.to_be_bytes(), hang()).try_recv().ok();
    assert!((0..262_144).chain([0]).all(|key| queue(key).is_none()));
    let Some(DeliveryOutcome::Accepted(reply)) = queue(262_144) else { panic!("it waits too") };
    assert_eq!(reply.await.unwrap_err().kind(), ErrorKind::Full);
}
