//! The messages, receipts and tables in the samples, from version 3 on. None of them may change.

use std::{collections::BTreeMap, fmt::Debug, time::Duration};

use actors_grains::{
    SiloBuilder, Store, Table,
    prelude::*,
    store::{
        GrainId,
        groups::{Change, Expected, Group, RowRange},
    },
};
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    sync::mpsc::{UnboundedSender, unbounded_channel},
    time::timeout,
};
use uuid::Uuid;

use super::{data::*, hex};

const PATIENCE: Duration = Duration::from_secs(60);
const FENCE: i64 = -7;

fn zoe(kind: &str) -> GrainId {
    GrainId::new(kind, *b"\xa3zoe")
}

/// Declares a table for each type of key. The keys rise, and a row's value is its place among them.
macro_rules! tables {
    ($($name:ident: $key:ty = $keys:expr;)*) => {
        const TABLES: &[&str] = &[$(stringify!($name),)* "cleared"];

        /// It has no state, and so a fence.
        #[derive(Actor, Grain)]
        #[grain(name = "index")]
        struct Index {
            $($name: Table<$key, usize>,)*
        }

        impl Index {
            fn new(cx: &Context<Self>) -> Self {
                Self { $($name: cx.table(stringify!($name)),)* }
            }

            fn insert_all(&mut self) {$(
                for (place, key) in <Vec<$key>>::from($keys).iter().enumerate().rev() {
                    self.$name.insert(key, &place);
                }
            )*}

            async fn assert_all(&self) {
                $(assert_rows(&self.$name, $keys.into()).await;)*
            }
        }
    };
}

tables! {
    unsigned: u64 = [0, 127, 128, 65_536, u64::MAX];
    signed: i32 = [i32::MIN, -129, -1, 0, 200];
    text: String = ["", "\0", "12345678", "123456789", "B", "a", "é", "鍵🔑"].map(String::from);
    tuple: (String, i8, bool) = [("", 7, true), ("eu", -1, true), ("eu", 0, false)].map(|(a, b, c)| (a.into(), b, c));
    list: Vec<u8> = [vec![], vec![0], vec![0, 255], vec![1]];
    unique: Uuid = [Uuid::nil(), ID];
    seat: Seat = [None, Some(0), Some(3)].map(|number| Seat { row: 'ß', number });
    shape: Shape = shapes();
}

/// A range shows the order of the stored keys, and `get` that each is still encoded as it was.
async fn assert_rows<K>(table: &Table<K, usize>, keys: Vec<K>)
where
    K: Clone + Debug + Ord + Send + Sync + Serialize + DeserializeOwned + 'static,
{
    let rows = Vec::from_iter(keys.into_iter().zip(0..));
    assert_eq!(table.range(..).await.unwrap(), rows);
    for (key, place) in &rows {
        assert_eq!(table.get(key).await.unwrap(), Some(*place), "{key:?}");
    }
}

#[handlers]
impl Index {
    fn fill(&mut self) {
        self.insert_all();
    }

    async fn check(&self) {
        self.assert_all().await;
    }
}

#[derive(Actor, Grain)]
#[grain(name = "till")]
struct Till {
    #[state]
    sales: Stored<u8>,
    cleared: Table<u8, Contents>,
    sends_when_stopped: bool,
}

#[handlers]
impl Till {
    /// A receipt's hash covers each kind of value in `contents`.
    fn sell(&mut self, contents: Contents, note: Option<String>) -> (u8, Contents, Option<String>) {
        *self.sales += 1;
        self.cleared.insert(*self.sales, &contents);
        (*self.sales, contents, note)
    }

    async fn rows(&self) -> BTreeMap<u8, Contents> {
        self.cleared.range(..).await.unwrap().into_iter().collect()
    }

    /// A silo that is shutting down delivers nothing and purges nothing.
    #[on_stop]
    fn stop(&mut self, cx: &Context<Self>) {
        if self.sends_when_stopped {
            let mailbox = cx.grain::<Mailbox>("zoe");
            cx.send_after(span(PERIOD), mailbox.deliver(3, Contents::default()));
            cx.send(mailbox.deliver(1, contents()));
            cx.send(mailbox.deliver(2, Contents::default()));
            self.cleared.clear();
            self.cleared.insert(0, &contents());
        }
    }
}

#[derive(Actor, Grain)]
#[grain(name = "mailbox")]
struct Mailbox(UnboundedSender<(u8, Contents)>);

#[handlers]
impl Mailbox {
    fn deliver(&mut self, number: u8, contents: Contents) {
        self.0.send((number, contents)).unwrap();
    }
}

fn builder(store: impl Store, sends_when_stopped: bool) -> SiloBuilder {
    Silo::builder()
        .store(store)
        .grain::<Index>(|(), cx| Index::new(cx))
        .grain::<Till>(move |sales, cx| {
            let cleared = cx.table("cleared").with_version(4, |_| Err("none is older".into()));
            Till { sales, cleared, sends_when_stopped }
        })
        .keep_receipts(span(PERIOD))
        .shutdown_timeout(PATIENCE)
}

async fn sell_once(silo: &Silo) {
    let sold = silo.grain::<Till>("zoe").sell(contents(), None).once(("sale", 1)).await;
    assert_eq!(sold.unwrap(), (1, contents(), None));
}

pub(super) async fn set_fence(store: &dyn Store, grain: GrainId, expected: Expected) {
    let group = Group::new(vec![Change::new(grain, expected, FENCE)], Vec::new());
    assert_eq!(store.groups().unwrap().commit(&[group]).await.unwrap(), [true]);
}

pub(super) async fn write<S: Store>(open: impl AsyncFn() -> S) {
    let silo = builder(open().await, true).grain(|(), _| Mailbox(unbounded_channel().0));
    let silo = silo.start().await.unwrap();
    silo.grain::<Index>("zoe").fill().await.unwrap();
    sell_once(&silo).await;
    silo.shutdown().await.unwrap();

    // The silo's fence has a random revision, and would expire in a day.
    let store = open().await;
    set_fence(&store, zoe("index"), Expected::NoRecord).await;
    store.close().await.unwrap();
}

pub(super) async fn read<S: Store>(open: impl AsyncFn() -> S) {
    let store = open().await;
    set_fence(&store, zoe("index"), Expected::Fence(FENCE)).await;
    let groups = store.groups().unwrap();
    assert_eq!(groups.purge(0, 0).await.unwrap(), Some(0), "cleared rows are left to purge");
    assert_eq!(groups.move_due(PAST + PERIOD, 9).await.unwrap().0, []);
    assert_eq!(groups.move_due(FUTURE, 9).await.unwrap(), (vec![zoe("mailbox")], None));
    assert!(groups.purge(0, 9).await.unwrap() > Some(PAST + PERIOD));

    let silo = builder(store, false).start().await.unwrap();
    let inbox = silo.inbox::<Mailbox>("zoe").await.unwrap();
    let listed = Vec::from_iter(inbox.iter().map(|message| (message.handler(), message.sender())));
    assert_eq!(listed, [("deliver", ("till", "zoe")); 3]);
    silo.grain::<Index>("zoe").check().await.unwrap();
    sell_once(&silo).await;
    let till = silo.grain::<Till>("zoe");
    assert_eq!(till.sell(Contents::default(), None).once("other").await.unwrap().0, 2);
    assert_eq!(till.rows().await.unwrap(), [(0, contents()), (2, Contents::default())].into());
    silo.shutdown().await.unwrap();

    let (deliveries, mut delivered) = unbounded_channel();
    let silo = builder(open().await, false).grain(move |(), _| Mailbox(deliveries.clone()));
    let silo = silo.start().await.unwrap();
    for sent in [(1, contents()), (2, Contents::default()), (3, Contents::default())] {
        assert_eq!(timeout(PATIENCE, delivered.recv()).await, Ok(Some(sent)));
    }
    silo.shutdown().await.unwrap();
    let store = open().await;
    assert_eq!(store.groups().unwrap().inboxes(None, 1).await.unwrap(), []);
    store.close().await.unwrap();
}

/// A line for each row, receipt and waiting message: what it is found by, then ` = ` and what it holds.
pub(super) async fn listing(store: impl Store) -> String {
    let (groups, mut lines) = (store.groups().unwrap(), String::new());
    for &name in TABLES {
        let all =
            ["index", "till"].map(|kind| RowRange::new(zoe(kind), name, vec![]..vec![255], 99));
        for (sort_key, row) in groups.rows(&all).await.unwrap().concat() {
            let [sort_key, key, data] = [&sort_key[..], &row.key, &row.data].map(hex);
            lines += &format!("row {name} {sort_key} = {key} {} {data}\n", row.version);
        }
    }
    let key = b"\x92\xa4sale\x01";
    let receipt = groups.receipts(&[(zoe("till"), key.into())]).await.unwrap().remove(0);
    lines += &format!("receipt {} = {}\n", hex(key), hex(&receipt.unwrap().data));
    for message in groups.messages(&[zoe("mailbox")], &[], 9).await.unwrap().concat() {
        lines += &format!("message = {}\n", hex(&message.body));
    }
    store.close().await.unwrap();
    lines
}
