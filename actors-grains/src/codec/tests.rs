//! Tests of the encoding of state and keys, and of its limits.

use std::{collections::BTreeMap, fmt::Debug, net::IpAddr};

use serde::{Deserializer, Serializer};
use uuid::Uuid;

use super::*;

macro_rules! data {
    ($($item:item)*) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)] $item)*};
}

data! {
    struct Ledger { balance: i64, owner: Option<String> }
    struct Marker;
    struct Wrapper(Option<u8>);
    struct Field<T> { value: T }
    struct Flat<T> { id: u8, #[serde(flatten)] rest: T }
    #[serde(untagged)] enum Untagged<T> { Other { other: bool }, Value(T) }
    #[serde(tag = "type")] enum Internal<T> { Empty, Value { value: T } }
    #[serde(tag = "type", content = "data")] enum Adjacent<T> { Empty, Value(T) }
    enum Shape { Unit, Newtype(u8), Tuple(u8, u8), Struct { x: u8 } }
    enum Chain { End, Mark(Marker), Link(Box<Chain>), Pair(u8, Box<Chain>), Named { next: Box<Chain> } }
    #[serde(untagged)] enum Tree { Leaf(u8), Branch { next: Box<Tree> } }
    struct Sparse { #[serde(default, skip_serializing_if = "Option::is_none")] a: Option<u8>, b: u8 }
}

trait Data: Serialize + DeserializeOwned + Clone + Debug + PartialEq {}
impl<T: Serialize + DeserializeOwned + Clone + Debug + PartialEq> Data for T {}

fn through<T: Data>(value: &T) -> Result<T, BoxError> {
    decode(&encode(value).unwrap())
}

fn survives<T: Data>(value: T) {
    assert_eq!(through(&value).unwrap_or_else(|error| panic!("{value:?}: {error}")), value);
}

fn survives_anywhere<T: Data>(value: T) {
    survives(value.clone());
    survives(Flat { id: 1, rest: Field { value: value.clone() } });
    survives(Untagged::Value(value.clone()));
    survives(Internal::Value { value: value.clone() });
    survives(Adjacent::Value(value));
}

#[track_caller]
fn refused<T>(outcome: Result<T, BoxError>, cause: &str) {
    let error = outcome.err().expect("it was accepted").to_string();
    assert!(error.contains(cause), "{error}");
}

fn address() -> IpAddr {
    [10, 0, 0, 1].into()
}

#[test]
fn values_keep_their_bytes() {
    let ledger = Ledger { balance: -200, owner: None };
    assert_eq!(encode(&ledger).unwrap(), b"\x82\xa7balance\xd1\xff\x38\xa5owner\xc0");
    let shapes = vec![Shape::Unit, Shape::Newtype(1), Shape::Tuple(1, 2), Shape::Struct { x: 3 }];
    let bytes =
        b"\x94\xa4Unit\x81\xa7Newtype\x01\x81\xa5Tuple\x92\x01\x02\x81\xa6Struct\x81\xa1x\x03";
    assert_eq!(encode(&shapes).unwrap(), bytes);
    let flat = Flat { id: 1, rest: Field { value: address() } };
    assert_eq!(encode(&flat).unwrap(), b"\x82\xa2id\x01\xa5value\xa810.0.0.1");
    assert_eq!(encode(&1u128).unwrap(), b"\xc4\x10\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x01");
    assert_eq!(encode(&(vec![1u8, 200], (), Marker)).unwrap(), b"\x93\x92\x01\xcc\xc8\xc0\x90");
}

#[test]
fn keys_keep_their_bytes() {
    assert_eq!(*encode_key("a-17").unwrap(), *b"\xa4a-17");
    assert_eq!(*encode_key(&String::from("a-17")).unwrap(), *b"\xa4a-17");
    assert_eq!(*encode_key("").unwrap(), *b"\xa0");
    for bytes in [encode_key(&42u32), encode_key(&42u64), encode_key(&42i8)] {
        assert_eq!(*bytes.unwrap(), [42]);
    }
    for bytes in [encode_key(&40_000u16), encode_key(&40_000i32), encode_key(&40_000i64)] {
        assert_eq!(*bytes.unwrap(), *b"\xcd\x9c\x40");
    }
    let uuid = encode_key(&Uuid::from_u128(1)).unwrap();
    assert_eq!(*uuid, *b"\xd9\x2400000000-0000-0000-0000-000000000001");
    assert_eq!(decode_key::<Uuid>(&uuid).unwrap(), Uuid::from_u128(1));
    let ledger = Ledger { balance: 1, owner: Some("é".into()) };
    assert_eq!(*encode_key(&ledger).unwrap(), *b"\x92\x01\xa2\xc3\xa9");
    assert_eq!(decode_key::<Ledger>(b"\x92\x01\xa2\xc3\xa9").unwrap(), ledger);
}

#[test]
fn common_types_survive_inside_every_serde_representation() {
    survives_anywhere(address());
    survives_anywhere("::1".parse::<IpAddr>().unwrap());
    survives_anywhere(Uuid::from_u128(u128::MAX / 7));
    survives_anywhere((u64::MAX, i64::MIN, f64::INFINITY, '語', String::from("\0'\"")));
    survives_anywhere((Some(Some(1)), None::<Option<u8>>));
    survives_anywhere(BTreeMap::from([(1, 2), (-3, 4)]));
    survives_anywhere(BTreeMap::from([((1, address()), true)]));
    survives_anywhere((Shape::Unit, Shape::Newtype(1), Shape::Tuple(1, 2), Shape::Struct { x: 3 }));
    survives_anywhere((Internal::<u8>::Empty, Adjacent::<u8>::Empty, Sparse { a: None, b: 1 }));
    survives_anywhere((std::time::SystemTime::now(), std::time::Duration::MAX, ()));
    survives((Some(Marker), Internal::Value { value: Marker }));
    survives(Flat { id: 1, rest: Field { value: Marker } });
    survives(Flat { id: 1, rest: BTreeMap::from([(7, 8)]) });
    survives((u128::MAX, i128::MIN));
}

#[test]
fn the_documented_exceptions_do_not_survive() {
    refused(through(&Flat { id: 1, rest: Field { value: 1u128 } }), "u128");
    refused(through(&Internal::Value { value: 1i128 }), "i128");
    refused(through(&Untagged::Value(1u128)), "did not match any variant");
    refused(through(&Untagged::Value(Marker)), "did not match any variant");
}

#[test]
fn what_would_be_read_back_as_none_is_refused() {
    refused(encode(&Some(None::<u8>)), "read back as `None`");
    refused(encode(&Field { value: Some(()) }), "read back as `None`");
    refused(encode(&Some(Wrapper(None))), "read back as `None`");
    refused(encode(&Flat { id: 1, rest: Field { value: Some(()) } }), "read back as `None`");
    refused(encode_key(&Some(None::<u8>)), "read back as `None`");
    survives_anywhere(Some((None::<u8>, ())));
    survives_anywhere(Some(Field { value: None::<u8> }));
    survives_anywhere(Some(Ok::<(), u8>(())));
}

#[test]
fn a_key_that_skips_a_field_is_refused() {
    refused(encode_key(&Sparse { a: None, b: 1 }), "may not skip its field `a`");
}

struct Endless;

impl Serialize for Endless {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(std::iter::repeat(&"x".repeat(500)))
    }
}

#[test]
fn sizes_are_accepted_up_to_the_limit_and_no_further() {
    survives("x".repeat(LARGEST - 5));
    refused(encode(&"x".repeat(LARGEST - 4)), "16 MiB");
    refused(encode(&Endless), "16 MiB");
    refused(decode::<u8>(&vec![0; LARGEST + 1]), "16 MiB");
    assert_eq!(encode_key(&"x".repeat(1021)).unwrap().len(), 1024);
    refused(encode_key(&"x".repeat(1022)), "1024 bytes");
    refused(encode_key(&Endless), "1024 bytes");
}

#[test]
fn encoding_and_decoding_stop_at_the_same_depth_on_a_small_stack() {
    fn check<T: Data>(mut value: T, most: usize, wrap: fn(Box<T>) -> T) {
        for _ in 0..most {
            value = wrap(Box::new(value));
        }
        survives(value.clone());
        let deeper = wrap(Box::new(value));
        refused(encode(&deeper), "128 levels");
        refused(decode::<T>(&rmp_serde::to_vec_named(&deeper).unwrap()), "128 levels");
    }
    let checks = || {
        check(Chain::End, 128, Chain::Link);
        check(Chain::Mark(Marker), 126, Chain::Link);
        check(Chain::End, 64, |next| Chain::Pair(0, next));
        check(Chain::End, 64, |next| Chain::Named { next });
        check(Tree::Leaf(0), 128, |next| Tree::Branch { next });
        refused(decode::<Chain>(&b"\x81\xa4Link".repeat(1_000_000)), "128 levels");
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(checks).unwrap().join().unwrap();
}

#[test]
fn damaged_bytes_are_refused() {
    refused(decode::<u8>(b"\x01\x02\x03"), "2 trailing bytes");
    for bytes in [&b""[..], b"\xc1", b"\xdb\xff\xff\xff\xffx", b"\xdd\xff\xff\xff\xff"] {
        refused(decode::<Vec<u8>>(bytes), "not a whole MessagePack value");
    }
    refused(decode::<Ledger>(b"\x80"), "missing field `balance`");
}

#[test]
fn a_panic_in_serde_code_becomes_an_error() {
    struct Explosive;
    impl Serialize for Explosive {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            panic!("out")
        }
    }
    impl<'de> Deserialize<'de> for Explosive {
        fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
            panic!("in {}", u8::deserialize(from)?)
        }
    }
    refused(encode(&Explosive), "Serialize panicked: out");
    refused(encode_key(&Explosive), "Serialize panicked: out");
    refused(decode::<Explosive>(&[7]), "Deserialize panicked: in 7");
    refused(decode_key::<Explosive>(&[7]), "Deserialize panicked: in 7");
}
