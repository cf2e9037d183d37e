//! The user's names never collide with those in generated code.

use actors_core::{Actor, handlers};

#[derive(Actor)]
struct Awkward;

#[handlers]
impl Awkward {
    fn r#type(&self, r#in: u8) -> u8 {
        r#in
    }

    async fn r#fn(&self, r#in: u8) -> u8 {
        r#in
    }

    fn self_(&self, actor: u8, turn: u8, cx: u8, message: u8, value: u8, __turn: u8) -> [u8; 6] {
        [actor, turn, cx, message, value, __turn]
    }

    fn _1(&self) -> u8 {
        1
    }

    fn stop(&self) -> u8 {
        2
    }

    fn run_sync(&self) -> u8 {
        3
    }
}

#[tokio::test]
async fn keywords_and_the_frameworks_own_words_serve_as_names() {
    let awkward = Awkward.spawn();
    assert_eq!(awkward.r#type(7).await.unwrap(), 7);
    assert_eq!(awkward.r#fn(7).await.unwrap(), 7);
    assert_eq!(awkward.self_(1, 2, 3, 4, 5, 6).await.unwrap(), [1, 2, 3, 4, 5, 6]);
    assert_eq!(awkward._1().await.unwrap(), 1);
    assert_eq!(awkward.stop().await.unwrap(), 2);
    assert_eq!(awkward.run_sync().await.unwrap(), 3);

    actors_core::ActorRef::stop(&awkward).await;
    assert_eq!(awkward.r#type(7).await.unwrap_err().handler(), "type");
}

#[tokio::test]
async fn an_actor_may_have_a_raw_name() {
    #[derive(Actor)]
    struct r#Raw;

    #[handlers]
    impl r#Raw {
        fn get(&self) -> u8 {
            7
        }
    }

    let raw: RawHandle = Raw.spawn();
    assert_eq!(raw.get().await.unwrap(), 7);
}

macro_rules! counter {
    () => {
        #[derive(::actors_core::Actor)]
        #[actor(mailbox = 4, ask_timeout = "1s", throughput_deadline = none)]
        pub(super) struct Counter(pub(super) u8);

        #[::actors_core::handlers]
        impl Counter {
            #[on_start]
            fn start(&mut self) {}

            pub(super) async fn add(&mut self, amount: &u8) {
                self.0 += *amount;
            }

            pub(super) fn total(&self) -> u8 {
                self.0
            }
        }
    };
}

#[no_implicit_prelude]
mod bare {
    counter!();
}

#[allow(dead_code)]
mod shadowed {
    struct Box;
    struct Result;
    struct Option;
    struct Ok;
    struct Some;
    struct None;
    trait Send {}
    trait Future {}

    counter!();
}

#[tokio::test]
async fn generated_code_needs_no_prelude() {
    let (bare, shadowed) = (bare::Counter(1).spawn(), shadowed::Counter(2).spawn());
    bare.add(&2).tell().await.unwrap();
    shadowed.add(&2).tell().await.unwrap();
    assert_eq!(bare.total().await.unwrap(), 3);
    assert_eq!(shadowed.total().await.unwrap(), 4);
}
