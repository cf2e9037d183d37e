//! Handles, weak handles, the detached context, and the auto traits of the public types.

use std::{cell::Cell, collections::HashSet, error::Error, fmt::Debug, hash::Hash};

use actors_core::{ErasedCall, Stopping, TellCall, prelude::*};

use crate::support::*;

/// Is `Send` but not `Sync`.
#[derive(Actor, Default)]
struct Mirror(Cell<u32>);

#[handlers]
impl Mirror {
    async fn me(&mut self, cx: &Context<Self>) -> MirrorHandle {
        cx.handle()
    }

    fn stop(&self, cx: &Context<Self>) -> u32 {
        cx.stop();
        self.0.replace(1)
    }
}

const _: () = {
    const fn handle<T: Clone + Send + Sync + Debug + Eq + Hash + 'static>() {}
    const fn shared<T: Clone + Send + Sync + Debug + 'static>() {}
    const fn error<T: Error + Clone + Send + Sync + 'static>() {}
    const fn future<T: Future + Send + Debug + 'static>() {}
    handle::<MirrorHandle>();
    handle::<ActorRef<Mirror>>();
    handle::<ErrorKind>();
    shared::<WeakHandle<Mirror>>();
    shared::<Ask<Cell<u8>, Cell<u8>>>();
    shared::<Tell<Cell<u8>>>();
    shared::<StopReason>();
    shared::<Options>();
    error::<AskError>();
    error::<TellError>();
    error::<StartError>();
    error::<Failure>();
    future::<Call<Mirror, Cell<u8>>>();
    future::<TellCall<Mirror>>();
    future::<ErasedCall<Cell<u8>, AskError>>();
    future::<Stopping>();

    // For an `Unpin` type both impls apply, and the marker cannot be inferred.
    trait NotUnpin<Marker> {
        const HOLDS: () = ();
    }
    impl<T> NotUnpin<()> for T {}
    impl<T: Unpin> NotUnpin<u8> for T {}
    let () = <Call<Mirror, ()> as NotUnpin<_>>::HOLDS;
    let () = <TellCall<Mirror> as NotUnpin<_>>::HOLDS;
    let () = <ErasedCall<(), AskError> as NotUnpin<_>>::HOLDS;
};

#[tokio::test(start_paused = true)]
#[allow(clippy::mutable_key_type, reason = "a handle hashes only its id")]
async fn handles_are_equal_when_their_actor_is_whatever_its_name() {
    let [a, b] = [(); 2].map(|()| Mirror::default().spawn_with(Options::new().name("twin")));
    let from_context = a.me().await.unwrap();
    assert!(a == from_context && a != b && a.id() != b.id());
    assert!(format!("{a:?}").contains("twin"));
    let upgraded = a.downgrade().upgrade().unwrap();
    assert_eq!(HashSet::from([a.clone(), a, from_context, upgraded, b]).len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_weak_handle_upgrades_only_while_a_strong_one_lives() {
    let (actor, log) = recorder(Options::new());
    let (weak, stopped) = (actor.downgrade(), actor.stopped());
    weak.upgrade().unwrap().push(1).try_tell().unwrap();
    drop(actor);
    assert!(weak.clone().upgrade().is_none());
    assert!(within(1, stopped).await.is_normal());
    assert_eq!(log.all(), [1]);
}

#[tokio::test(start_paused = true)]
async fn a_handler_may_take_the_name_of_a_handles_method() {
    let actor = Mirror::default().spawn();
    assert_eq!(actor.stop().await.unwrap(), 0);
    within(1, ActorRef::stop(&actor)).await;
}

#[test]
fn a_detached_context_serves_the_bare_struct_without_a_runtime() {
    let (mut mirror, cx) = (Mirror::default(), Context::detached());
    let handle = futures::executor::block_on(mirror.me(&cx));
    assert_eq!(fault(handle.me().try_tell()), (ErrorKind::Stopped, false));
    assert_eq!(fault(futures::executor::block_on(handle.me())), (ErrorKind::Stopped, false));
    assert_eq!((mirror.stop(&cx), mirror.stop(&cx)), (0, 1));
}
