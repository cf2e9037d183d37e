//! The hash by which a repeated call is told from another with the same idempotency key.
//!
//! It is stored, so it never changes. A repeat may come from another process or a later version of the
//! program, so the order of arguments, of fields and of a map's entries does not count. Nor does an argument
//! that is `None`, which is how a missing one is read. The items of a `HashSet` have been sorted already.

use std::{fmt, hash::Hasher};

use actors_core::__private::host::BoxError;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use siphasher::sip::SipHasher13;

use super::{DEEPEST, decode_bounded, fields, wire::NIL};

pub(crate) fn digest(handler: &str, mut arguments: &[u8]) -> Result<u64, BoxError> {
    let mut sum = 0_u64;
    while !arguments.is_empty() {
        let (name, value) = fields::next(&mut arguments)?;
        if value != NIL {
            let pair = Digest::of(b's', name).then(decode_bounded(value, DEEPEST)?);
            sum = sum.wrapping_add(pair.0);
        }
    }
    Ok(Digest::of(b's', handler.as_bytes()).then(Digest(sum)).0)
}

/// That of a grain's type name and encoded key. A transaction's receipt has the sum of its grains'.
pub(crate) fn digest_of_grain(kind: &str, key: &[u8]) -> u64 {
    Digest::of(b's', kind.as_bytes()).then(Digest::of(b'b', key)).0
}

/// That of any MessagePack value.
#[derive(Clone, Copy)]
struct Digest(u64);

impl Digest {
    /// `kind` keeps apart values of two types that have the same bytes.
    fn of(kind: u8, bytes: &[u8]) -> Self {
        let mut hasher = SipHasher13::new();
        hasher.write(&[kind]);
        hasher.write(bytes);
        Self(hasher.finish())
    }

    fn then(self, next: Self) -> Self {
        Self::of(b'+', [self.0.to_be_bytes(), next.0.to_be_bytes()].as_flattened())
    }
}

impl<'de> Deserialize<'de> for Digest {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Digest;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E: Error>(self) -> Result<Digest, E> {
        Ok(Digest::of(b'n', &[]))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Digest, E> {
        Ok(Digest::of(b't', &[value.into()]))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Digest, E> {
        Ok(Digest::of(b'i', &i128::from(value).to_be_bytes()))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Digest, E> {
        Ok(Digest::of(b'i', &i128::from(value).to_be_bytes()))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Digest, E> {
        Ok(Digest::of(b'f', &value.to_be_bytes()))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Digest, E> {
        Ok(Digest::of(b's', value.as_bytes()))
    }

    fn visit_bytes<E: Error>(self, value: &[u8]) -> Result<Digest, E> {
        Ok(Digest::of(b'b', value))
    }

    /// How MessagePack's extension types are visited.
    fn visit_newtype_struct<D: Deserializer<'de>>(self, from: D) -> Result<Digest, D::Error> {
        Digest::deserialize(from)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Digest, A::Error> {
        let mut digest = Digest::of(b'a', &[]);
        while let Some(item) = items.next_element()? {
            digest = digest.then(item);
        }
        Ok(digest)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Digest, A::Error> {
        let mut sum = 0_u64;
        while let Some((key, value)) = entries.next_entry::<Digest, Digest>()? {
            sum = sum.wrapping_add(key.then(value).0);
        }
        Ok(Digest::of(b'm', &sum.to_be_bytes()))
    }
}
