//! Stored states and keys.

#![no_main]

use std::{collections::BTreeMap, net::IpAddr, time::SystemTime};

use actors_grains::fuzzing::{key, state};
use serde::{Deserialize, Serialize};

/// It recurses in each way that the limit on depth has to count.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Shape {
    Point,
    Circle(u32),
    Line(i8, i8),
    Frame { width: u16, height: u16 },
    A(Box<Shape>),
    B(Vec<Shape>),
    C(BTreeMap<Shape, Unit>),
    D(u128, Option<Box<Shape>>),
    E { a: Box<Shape> },
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Unit;

/// Serde reads it through a buffer, which takes any MessagePack.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Anything {
    Nil,
    Flag(bool),
    Number(i64),
    Text(String),
    List(Vec<Anything>),
}

/// Some of the fields of the samples' state.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Contents {
    integers: (u8, i16, u32, i64, u128, i128),
    floats: (f32, f64),
    text: (String, char),
    binary: std::ffi::CString,
    shapes: Vec<Shape>,
    map: BTreeMap<(u8, u8), String>,
    with_text_forms: Option<(IpAddr, String)>,
    times: Option<(SystemTime, std::time::Duration)>,
    untagged: Vec<Anything>,
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    state::<Contents>(bytes);
    state::<Shape>(bytes);
    state::<Anything>(bytes);
    key::<Shape>(bytes);
    key::<String>(bytes);
    key::<(String, u32, bool)>(bytes);
});
