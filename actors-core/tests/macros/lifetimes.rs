//! A type with a lifetime in it, even an unwritten `'static`, crosses a call in a `Send` future.

use actors_core::prelude::*;
use futures::{FutureExt, StreamExt, future::join_all, stream::FuturesUnordered};
use std::{any::Any, borrow::Cow, error::Error, sync::Arc, time::Duration};
use tokio::{join, select, time::timeout, try_join};

type BoxError = Box<dyn Error + Send + Sync>;

trait Store: Send + Sync + 'static {}

impl Store for u8 {}
impl Store for Box<dyn Store> {}

/// Makes calls to the `echo` handler in each form that holds them across an await.
macro_rules! in_a_spawned_task {
    ($actor:expr, $value:expr) => {
        let actor = $actor;
        let task = tokio::spawn(async move {
            let echo = || actor.echo($value);
            assert!(echo().await.is_ok() && echo().tell().await.is_ok());
            assert!(matches!(join!(echo(), echo().tell()), (Ok(_), Ok(()))));
            assert!(try_join!(echo(), echo()).is_ok());
            assert!(matches!(futures::join!(echo(), echo().tell()), (Ok(_), Ok(()))));
            assert_eq!(join_all([echo(), echo()]).await.len(), 2);
            assert_eq!(FuturesUnordered::from_iter([echo(), echo()]).count().await, 2);
            assert!(timeout(Duration::from_secs(1), echo().fuse()).await.unwrap().is_ok());
            select! {
                asked = echo() => assert!(asked.is_ok()),
                told = echo().tell() => assert!(told.is_ok()),
            }
            assert!(tokio::spawn(echo()).await.unwrap().is_ok());
            assert!(echo().try_tell().is_ok());

            let (asked, told) = (actor.clone(), actor.clone());
            let ask = Ask::new(move |value| asked.echo(value));
            let tell = Tell::new(move |value| told.echo(value));
            assert!(matches!(join!(ask.call($value), tell.send($value)), (Ok(_), Ok(()))));

            let weak = actor.downgrade();
            assert!(join!(actor.started(), actor.stop(), actor.stopped()).0.is_ok());
            drop(weak);
        });
        task.await.unwrap();
    };
}

/// A test of `$ty` as an argument, a reply and a type parameter, under each kind of handler.
macro_rules! crosses {
    ($name:ident, $ty:ty, $value:expr, $($bounds:tt)*) => {
        #[tokio::test]
        async fn $name() {
            #[derive(Actor)]
            struct Plain;

            #[handlers]
            impl Plain {
                fn echo(&mut self, value: $ty) -> $ty {
                    value
                }

                #[reentrant]
                async fn twice(_: &This<Self>, cx: &Context<Self>, value: $ty) -> $ty {
                    let me = cx.handle();
                    join!(me.echo(value), me.echo($value)).0.unwrap()
                }
            }

            #[derive(Actor)]
            struct Generic<T: $($bounds)*>(Option<T>);

            #[handlers]
            impl<T: $($bounds)*> Generic<T> {
                async fn echo(&mut self, value: T, reply: Reply<Option<T>>) {
                    tokio::task::yield_now().await;
                    reply.send(self.0.replace(value));
                }
            }

            #[derive(Actor)]
            struct Single<T>(Option<T>);

            #[handlers]
            impl Single<$ty> {
                async fn echo(&mut self, value: $ty) -> Option<$ty> {
                    tokio::task::yield_now().await;
                    self.0.replace(value)
                }

                #[reentrant]
                async fn _take(this: &This<Self>) -> Option<$ty> {
                    this.with(|me| me.0.take()).await
                }
            }

            assert!(Plain.spawn().twice($value).await.is_ok());
            in_a_spawned_task!(Plain.spawn(), $value);
            in_a_spawned_task!(Generic::<$ty>::pool(2, || Generic(None)).spawn(), $value);
            in_a_spawned_task!(Single(None).spawn(), $value);
        }
    };
}

crosses!(a_boxed_error, Result<u32, BoxError>, Err("no".into()), Send + 'static);
crosses!(a_static_borrow, Cow<'static, str>, "a".into(), Any + Send + Into<Cow<'static, str>>);
crosses!(a_closure, Box<dyn FnMut(&str) -> &str + Send>, Box::new(|text| text), Send + 'static);
crosses!(a_trait_object, Box<dyn Store>, Box::new(1), Store);

#[derive(Actor)]
struct Shared<T>(T);

#[handlers]
impl Shared<Arc<dyn Store>> {
    async fn get(&self) -> Arc<dyn Store> {
        tokio::task::yield_now().await;
        Arc::clone(&self.0)
    }

    #[interleave]
    async fn put(&self, _store: Arc<dyn Store>) {
        tokio::task::yield_now().await;
    }
}

#[derive(Actor)]
struct Filter<F>(F);

#[handlers]
impl Filter<fn(&str) -> Cow<'static, str>> {
    async fn echo(&self, text: &str) -> Cow<'static, str> {
        tokio::task::yield_now().await;
        self.0(text)
    }
}

#[tokio::test]
async fn a_shared_actor_may_be_over_a_function_that_borrows() {
    in_a_spawned_task!(Filter::<fn(&str) -> _>(|_| "a".into()).spawn(), "b");
}

#[derive(Actor)]
struct Table<K, V>(Vec<(K, V)>);

#[handlers]
impl<V> Table<&'static str, V> {
    async fn echo(&self, value: V) -> (usize, V) {
        tokio::task::yield_now().await;
        (self.0.len(), value)
    }
}

#[tokio::test]
async fn a_block_may_fix_one_parameter_and_leave_another_open() {
    in_a_spawned_task!(Table(vec![("a", "b")]).spawn(), "c");
}

fn shared() -> Shared<Arc<dyn Store>> {
    Shared(Arc::new(1))
}

#[tokio::test]
async fn so_it_does_through_topics_and_final_states() {
    let task = tokio::spawn(async {
        let (actor, state) = shared().spawn_joinable();
        let (topic, subscriber) = (Topic::new(), actor.clone());
        topic.subscribe(Tell::new(move |store| subscriber.put(store)));
        let (published, got) = join!(topic.publish(shared().0), actor.get());
        assert!(published.delivered() == 1 && got.is_ok());
        assert!(join!(state, actor.stop()).0.is_ok());
    });
    task.await.unwrap();
}

#[tokio::test]
async fn a_call_is_send_and_static_in_code_that_is_generic_over_the_actor() {
    async fn both<A: Actor, R: Send + 'static>(ask: Call<A, R>, tell: Call<A, R>) -> bool {
        let tell: actors_core::TellCall<A> = tell.tell();
        tokio::spawn(async { matches!(join!(ask, tell), (Ok(_), Ok(()))) }).await.unwrap()
    }
    let actor = shared().spawn();
    assert!(both(actor.get(), actor.get()).await);
}
