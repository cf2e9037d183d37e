//! The grains and values in the samples. Files of every version hold them, so none may change.

use std::{
    collections::BTreeMap,
    net::{IpAddr, Ipv6Addr},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use actors_grains::{SiloBuilder, prelude::*};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub(super) const ID: Uuid = Uuid::from_u128(0x0123_4567_89ab_4def_8123_4567_89ab_cdef);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Seat {
    pub(super) row: char,
    pub(super) number: Option<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Shape {
    Point,
    Circle(u32),
    Line(i8, i8),
    Frame { width: u16, height: u16 },
}

pub(super) fn shapes() -> Vec<Shape> {
    vec![
        Shape::Point,
        Shape::Circle(70_000),
        Shape::Line(-1, 1),
        Shape::Frame { width: 3, height: 4 },
    ]
}

/// Declares a grain for each type of key. A key's state is its place in the list, counted from 1.
macro_rules! keyed {
    ($($grain:ident $name:literal: $key:ty = $keys:expr;)*) => {
        $(
            #[derive(Actor, Grain)]
            #[grain(name = $name, key = $key)]
            struct $grain(#[state] Stored<usize>);

            #[handlers]
            impl $grain {
                fn add(&mut self, amount: usize) -> usize {
                    *self.0 += amount;
                    *self.0
                }
            }
        )*

        pub(super) const KINDS: &[&str] = &[$($name,)* "archive", "customer"];

        pub(super) fn with_keyed_grains(builder: SiloBuilder) -> SiloBuilder {
            builder$(.grain(|count, _| $grain(count)))*
        }

        /// Adds each key's place to its state, which must then hold that `times` over.
        pub(super) async fn add_to_every_key(silo: &Silo, times: usize) {$(
            let keys = Vec::<$key>::from($keys);
            for (key, place) in keys.iter().zip(1..) {
                let sum = silo.grain::<$grain>(key).add(place).await.unwrap();
                assert_eq!(sum, times * place, "{} {key:?}", $name);
            }
            let listed = silo.keys::<$grain>().next_page().await.unwrap().unwrap();
            assert!(listed.len() == keys.len() && keys.iter().all(|key| listed.contains(key)));
        )*}
    };
}

keyed! {
    Text "text": String = [
        "", "alice", "a\0'\"; --", "é", "e\u{301}", "Ключ", "مفتاح", "कुंजी", "鍵🔑",
        &"x".repeat(32), &"y".repeat(256),
    ].map(String::from);
    Unsigned "unsigned": u64 = [0, 127, 128, 256, 65_536, 1 << 32, u64::MAX];
    Signed "signed": i64 = [1, 200, -1, -33, -129, -32_769, i64::MIN];
    Wide "wide": u128 = [1, u128::MAX];
    Single "single": () = [()];
    Unique "uuid": Uuid = [ID];
    Tuple "tuple": (String, u32, bool) = [("eu".to_owned(), 7, true)];
    List "list": Vec<u8> = [vec![], vec![0, 255]];
    Seated "座席/struct": Seat = [None, Some(3)].map(|number| Seat { row: 'ß', number });
    Shaped "enum": Shape = shapes();
}

/// Each part of serde's data model, and each way to lay out an enum.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Contents {
    integers: (u8, i16, u32, i64, u128, i128),
    floats: (f32, f64),
    text: (String, char),
    flags: [bool; 2],
    options: (Option<u8>, Option<u8>, ()),
    bytes: Vec<u8>,
    binary: std::ffi::CString,
    shapes: Vec<Shape>,
    map: BTreeMap<(u8, u8), String>,
    with_text_forms: Option<(IpAddr, Uuid)>,
    times: Option<(SystemTime, Duration)>,
    tagged: Vec<Tagged>,
    untagged: Vec<Untagged>,
    flattened: Option<Flattened>,
    results: Vec<Result<u8, String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Tagged {
    Opened,
    Seen { from: IpAddr },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Number(i64),
    Word(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Flattened {
    price: u32,
    #[serde(flatten)]
    seat: Seat,
}

pub(super) fn contents() -> Contents {
    let address = IpAddr::from(Ipv6Addr::LOCALHOST);
    Contents {
        integers: (200, -300, 70_000, i64::MIN, u128::MAX, i128::MIN),
        floats: (1.5, -0.1),
        text: ("naïve 文字\0".into(), '🔑'),
        flags: [true, false],
        options: (None, Some(0), ()),
        bytes: vec![0, 127, 255],
        binary: c"\x01\xff".into(),
        shapes: shapes(),
        map: [((1, 2), "a".into()), ((3, 4), "b".into())].into(),
        with_text_forms: Some((address, ID)),
        times: Some((at(PAST), Duration::new(1, 2))),
        tagged: vec![Tagged::Opened, Tagged::Seen { from: address }],
        untagged: vec![Untagged::Number(-5), Untagged::Word("five".into())],
        flattened: Some(Flattened { price: 12, seat: Seat { row: 'A', number: Some(1) } }),
        results: vec![Ok(1), Err("no".into())],
    }
}

#[derive(Actor, Grain)]
#[grain(name = "archive")]
pub(super) struct Archive(#[state(version = 7)] pub(super) Stored<Contents>);

#[handlers]
impl Archive {
    pub(super) fn swap(&mut self, contents: Contents) -> Contents {
        std::mem::replace(&mut self.0, contents)
    }
}

/// The state of the grain type "customer" at its version 1.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ContactV1 {
    pub(super) email: String,
}

pub(super) const EMAIL: &str = "zoë@example.com";

/// In milliseconds since 1970: a moment in 2020, and one in 9000.
pub(super) const PAST: i64 = 1_600_000_000_123;
pub(super) const FUTURE: i64 = 221_845_392_000_456;
/// About 500 years, so that the second tick's time is known.
pub(super) const PERIOD: i64 = 15_778_800_000_789;

pub(super) fn span(milliseconds: i64) -> Duration {
    Duration::from_millis(milliseconds.try_into().unwrap())
}

pub(super) fn at(milliseconds: i64) -> SystemTime {
    UNIX_EPOCH + span(milliseconds)
}
