//! The parameters and return types that a handler can have.

use actors_core::prelude::*;
use std::{cell::Cell, path::Path, sync::Arc};

#[derive(Actor, Debug, PartialEq)]
struct Node(u8);

type Callback = Box<dyn Fn(&str) -> usize + Send>;

struct Point {
    x: u8,
    _guard: Arc<()>,
}

#[handlers]
impl Node {
    const WIDTH: usize = 2;

    fn new() -> Self {
        Self(1)
    }

    fn sum(&self, others: Vec<Self>, extra: [u8; Self::WIDTH]) -> u8 {
        others.iter().map(|node| node.0).chain(extra).sum()
    }

    fn twin(&self) -> Option<Self> {
        Some(Self(self.0))
    }

    async fn reset(&mut self) {
        *self = Self(0);
    }

    async fn describe(&self, text: &str, bytes: &[u8], path: &Path, count: &u8) -> String {
        format!("{text} {bytes:?} {} {count}", path.display())
    }

    fn same(&self, text: &'static str) -> &'static str {
        text
    }

    #[allow(clippy::needless_arbitrary_self_type, clippy::needless_lifetimes)]
    fn spelled_out<'a>(self: &'a Self, text: &'a str) -> usize {
        text.len()
    }

    async fn apply(&mut self, boxed: Callback, plain: fn(&str) -> usize) -> usize {
        tokio::task::yield_now().await;
        boxed("ab") + plain("abc")
    }

    fn me(&self, cx: u8, anything: &actors_core::Context<Node>) -> (u8, NodeHandle) {
        (cx, anything.handle())
    }

    fn ignored(&self, _: Arc<()>, probe: Arc<()>) -> usize {
        Arc::strong_count(&probe)
    }

    fn mutable(&self, mut held: Vec<Arc<()>>, probe: Arc<()>) -> usize {
        held.shrink_to_fit();
        Arc::strong_count(&probe)
    }

    async fn tuple(&self, (_, n): (Arc<()>, usize), arg0: Arc<()>) -> usize {
        Arc::strong_count(&arg0) + n
    }

    fn fields(&self, Point { x, .. }: Point, probe: Arc<()>) -> usize {
        Arc::strong_count(&probe) + usize::from(x)
    }
}

#[tokio::test]
async fn self_means_the_actor_everywhere() {
    let node = Node::new().spawn();
    assert_eq!(node.sum(vec![Node(2), Node(3)], [4, 5]).await.unwrap(), 14);
    assert_eq!(node.twin().await.unwrap(), Some(Node(1)));
    node.reset().await.unwrap();
    assert_eq!(node.twin().await.unwrap(), Some(Node(0)));
}

#[tokio::test]
async fn a_borrow_is_copied_unless_it_is_static() {
    let node = Node::new().spawn();
    let call = node.describe(&String::from("a"), &[1], Path::new("p"), &2);
    assert_eq!(tokio::spawn(call).await.unwrap().unwrap(), "a [1] p 2");
    assert_eq!(node.spelled_out("abc").await.unwrap(), 3);

    let text = "kept";
    assert!(std::ptr::eq(node.same(text).await.unwrap(), text));
}

#[tokio::test]
async fn callbacks_may_borrow_their_own_arguments() {
    let total = Node::new().spawn().apply(Box::new(str::len), str::len).await;
    assert_eq!(total.unwrap(), 5);
}

#[tokio::test]
async fn the_context_is_known_by_its_type() {
    let node = Node::new().spawn();
    assert_eq!(node.me(7).await.unwrap(), (7, node.clone()));
}

#[tokio::test]
async fn a_value_behind_a_pattern_lives_until_its_handler_runs_and_is_dropped_once() {
    let (node, count) = (Node::new().spawn(), Arc::new(()));
    let held = || count.clone();
    assert_eq!(node.ignored(held(), held()).await.unwrap(), 3);
    assert_eq!(node.mutable(vec![held()], held()).await.unwrap(), 3);
    assert_eq!(node.tuple((held(), 0), held()).await.unwrap(), 3);
    assert_eq!(node.fields(Point { x: 0, _guard: held() }, held()).await.unwrap(), 3);
    assert_eq!(Arc::strong_count(&count), 1);
}

#[test]
fn a_message_shows_its_variant_and_no_arguments() {
    let message = NodeMessage::SpelledOut { text: String::from("secret") };
    assert_eq!(format!("{message:?}"), "SpelledOut");
}

#[test]
fn handlers_stay_callable_on_the_bare_value() {
    assert_eq!(Node(4).me(1, &Context::detached()).0, 1);
}

#[tokio::test]
async fn only_an_async_shared_borrow_needs_sync() {
    #[derive(Actor)]
    struct Unshared(Cell<u8>);

    #[handlers]
    impl Unshared {
        fn get(&self) -> u8 {
            self.0.get()
        }

        async fn set(&mut self, value: Cell<u8>) {
            self.0 = value;
        }
    }

    let actor = Unshared(Cell::new(0)).spawn();
    actor.set(Cell::new(2)).await.unwrap();
    assert_eq!(actor.get().await.unwrap(), 2);
}

#[tokio::test]
async fn the_guard_passes_calls_that_do_not_block_the_actors_thread() {
    use std::{thread, time::Duration};

    #[derive(Actor)]
    struct Patient(u8);

    #[handlers]
    impl Patient {
        async fn elsewhere(&mut self) {
            tokio::time::sleep(Duration::ZERO).await;
            tokio::task::spawn_blocking(|| thread::sleep(Duration::ZERO)).await.unwrap();
            self.block_on().await;
        }

        async fn block_on(&mut self) {
            self.0 += 1;
        }

        #[blocking]
        fn pooled(&mut self) {
            self.0 += futures::executor::block_on(async { 2 });
        }

        #[allow_blocking]
        fn allowed(&self) -> u8 {
            thread::sleep(Duration::ZERO);
            self.0
        }
    }

    let patient = Patient(0).spawn();
    patient.elsewhere().await.unwrap();
    patient.pooled().await.unwrap();
    assert_eq!(patient.allowed().await.unwrap(), 3);
}

#[tokio::test]
async fn a_boxed_reply_is_an_argument_that_the_caller_passes_on() {
    #[derive(Actor)]
    struct Relay;

    #[handlers]
    impl Relay {
        fn front(&self, cx: &Context<Self>, reply: Reply<u8>) {
            cx.handle().back(Box::new(reply)).try_tell().unwrap();
        }

        #[allow(clippy::boxed_local)]
        fn back(&self, reply: Box<Reply<u8>>) {
            reply.send(7);
        }
    }

    assert_eq!(Relay.spawn().front().await.unwrap(), 7);
}
