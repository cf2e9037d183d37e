//! An operator's requests as bytes, which every later release must still read.

use serde::{Serialize, de::DeserializeOwned};

use super::reads::{Found, Read, Wanted};
use crate::{codec, remote::member::encode, runtime::Repair};

#[track_caller]
fn check<T: Serialize + DeserializeOwned>(value: T, sample: &[u8]) {
    let written = |value| encode(&value).unwrap().escape_ascii().to_string();
    let expected = sample.escape_ascii().to_string();
    assert_eq!(written(value), expected);
    assert_eq!(written(codec::decode::<T>(sample).unwrap()), expected);
}

#[test]
fn reads_and_repairs_are_as_their_samples() {
    check(
        Read::new(Wanted::Record, "a", Some(&[1])),
        b"\x83\xa4what\xa6Record\xa4kind\xa1a\xa3key\xc4\x01\x01",
    );
    check([Wanted::Keys, Wanted::Records], b"\x92\xa4Keys\xa7Records");
    check(vec![Found(vec![1].into(), 2, vec![3].into())], b"\x91\x93\xc4\x01\x01\x02\xc4\x01\x03");
    check(Repair::Delete, b"\xa6Delete");
    check(
        Repair::Replace { version: 2, data: vec![3].into() },
        b"\x81\xa7Replace\x82\xa7version\x02\xa4data\xc4\x01\x03",
    );
}

/// The JSON has the same names and shapes as the MessagePack that is sent.
#[cfg(feature = "admin")]
#[test]
fn admin_requests_and_replies_are_as_their_samples() {
    use serde_json::Value;

    use super::admin::{Activity, GrainReport, KeyPage, Request, RowPage, SiloReport};

    type All = (Vec<Request>, SiloReport, (u64, Activity), KeyPage, GrainReport, RowPage);
    let sample: Value = serde_json::from_str(include_str!("admin/samples.json")).unwrap();
    let read: All = codec::decode(&encode(&sample).unwrap()).unwrap();
    assert_eq!(codec::json::untyped(&encode(&read).unwrap()).unwrap(), sample);
}
