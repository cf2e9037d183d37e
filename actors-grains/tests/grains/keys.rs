//! Keys of every kind, and the operator's calls that take or list them.

use actors_grains::prelude::*;
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{account::*, rig::*};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Seat {
    row: char,
    number: Option<u8>,
}

macro_rules! keyed_by {
    ($($test:ident: $key:ty = $values:expr;)*) => {$(
        #[tokio::test(start_paused = true)]
        async fn $test() {
            #[derive(Actor, Grain)]
            #[grain(key = $key)]
            struct Keyed(#[state] Stored<u8>);

            #[handlers]
            impl Keyed {
                fn visit(&mut self, cx: &Context<Self>) -> ($key, u8) {
                    *self.0 += 1;
                    (Clone::clone(cx.key()), *self.0)
                }
            }

            let Bank { silo, .. } = Bank::with(|it| it.grain(|state, _| Keyed(state))).await;
            let keys = $values;
            for visit in 1..=2 {
                for key in &keys {
                    let grain = silo.grain::<Keyed>(key);
                    assert_eq!(grain.visit().await.unwrap(), (Clone::clone(key), visit));
                    grain.stop().await;
                }
            }
            let listed = silo.keys::<Keyed>().next_page().await.unwrap().unwrap();
            assert!(listed.len() == keys.len() && keys.iter().all(|key| listed.contains(key)));
        }
    )*};
}

keyed_by! {
    any_text_is_a_key: String = ["", "a", "A", "a\0", "'\"; --", "../a", "é", "e\u{301}", "鍵🔑"].map(String::from);
    any_integer_is_a_key: i64 = [i64::MIN, -1, 0, i64::MAX];
    a_wide_integer_is_a_key: u128 = [0, u128::MAX];
    a_uuid_is_a_key: Uuid = [Uuid::nil(), Uuid::max()];
    a_users_type_is_a_key: Seat = [None, Some(0)].map(|number| Seat { row: 'ß', number });
}

#[tokio::test(start_paused = true)]
async fn a_key_may_fill_its_limit_but_not_pass_it() {
    let bank = Bank::open().await;
    // MessagePack puts three bytes before a text of this length.
    assert_eq!(bank.account("k".repeat(1021)).add(1).await.unwrap(), 1);
    let outcome = bank.account("k".repeat(1022)).add(1).await;
    assert_says(outcome.as_ref().unwrap_err(), "1024 bytes");
    assert_eq!(failure(outcome), (ErrorKind::Codec, false));
    assert_eq!(failure(bank.silo.peek::<Account>("k".repeat(1022)).await).0, ErrorKind::Codec);
}

#[tokio::test(start_paused = true)]
async fn stored_keys_come_in_pages_that_survive_an_error() {
    let bank = Bank::open().await;
    join_all((0..2500).map(|n| bank.account(n).add(1))).await;
    bank.account("only read").get().await.unwrap();
    let (mut keys, mut listed) = (bank.silo.keys::<Account>(), Vec::new());
    while let Some(page) = keys.next_page().await.unwrap() {
        assert!(page.len() <= 1000);
        listed.extend(page.iter().map(|key| key.parse::<u32>().unwrap()));
        bank.store.next(Op::Keys, Mishap::Fail);
        assert_eq!(failure(keys.next_page().await).0, ErrorKind::Storage);
    }
    listed.sort();
    assert_eq!(listed, Vec::from_iter(0..2500));
}

#[tokio::test(start_paused = true)]
async fn peek_gives_the_last_commit_and_disturbs_nothing() {
    let bank = Bank::open().await;
    assert_eq!(bank.silo.peek::<Account>("a").await.unwrap(), None);
    assert!(bank.active().is_empty());
    bank.a.add(1).await.unwrap();
    bank.store.hold(Op::Write);
    let write = begin(bank.a.add(1)).await;
    assert_eq!(bank.silo.peek::<Account>("a").await.unwrap(), Some(1));
    bank.store.release(Op::Write);
    assert_eq!(write.await.unwrap().unwrap(), 2);
}
