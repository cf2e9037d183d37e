//! How state and keys become bytes. Stored data depends on every choice here.
//!
//! Both use serde's human-readable mode. Serde reads flattened, untagged and internally tagged types
//! through a buffer that always claims to be in that mode, so an `IpAddr` or a `Uuid` written in the
//! other one could not be read back from inside them.

mod bounded;
mod calls;
mod digest;
mod fields;
#[cfg(feature = "admin")]
pub(crate) mod json;
#[cfg(test)]
mod tests;
mod wire;

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
};

use actors_core::__private::host::BoxError;
use rmp_serde::{
    Deserializer, Serializer,
    decode::{Error as DecodeError, ReadSlice},
};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_path_to_error::{Segment, Track};

use self::bounded::Bounds;
pub use self::wire::{Arguments, EncodedReply, MessagePack, ReplyCodec, WireTable};
pub(crate) use self::{
    calls::{KeyedCall, MessageBody, ReceiptData},
    digest::{digest, digest_of_grain},
};

/// The most bytes in an encoded value.
pub(crate) const LARGEST: usize = 16 << 20;
/// The most bytes in a durable message's arguments, a stored answer, or a row's value.
const LARGEST_ITEM: usize = 1 << 20;
/// The most bytes in an encoded key.
pub(crate) const LARGEST_KEY: usize = 1024;
pub(crate) const SORT_KEY_FORMAT: u8 = 1;
/// The most arrays and maps inside one another.
const DEEPEST: usize = 128;

const TOO_LARGE: &str = "the value is larger than the limit of 16 MiB when encoded";
const KEY_TOO_LARGE: &str = "the key is longer than the limit of 1024 bytes when encoded";
const TOO_DEEP: &str = "the value is nested deeper than the limit of 128 levels";
const READ_AS_NONE: &str =
    "`Some` of `None`, `()` or a null would be read back as `None`; use an enum or a `bool`";

/// Encodes a value with its field names.
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, BoxError> {
    encode_within(&Bounds::of_value(), value)
}

fn encode_within<T: Serialize + ?Sized>(bounds: &Bounds, value: &T) -> Result<Vec<u8>, BoxError> {
    let mut output = Capped(Vec::with_capacity(128));
    catching("Serialize", || {
        let mut serializer = Serializer::new(&mut output).with_struct_map().with_human_readable();
        let outcome = bounds.around(value).serialize(&mut serializer);
        outcome.map_err(|error| explain(error, TOO_LARGE))
    })?;
    Ok(output.0)
}

/// As [`encode`], and an error names the field.
pub(crate) fn encode_state<T: Serialize>(state: &T) -> Result<Vec<u8>, BoxError> {
    encode(state).map_err(|cause| {
        let mut track = Track::new();
        let _fails_again = catching("Serialize", || {
            let mut output = Capped(Vec::new());
            let mut serializer =
                Serializer::new(&mut output).with_struct_map().with_human_readable();
            let serializer = serde_path_to_error::Serializer::new(&mut serializer, &mut track);
            Ok(Bounds::of_value().around(state).serialize(serializer)?)
        });
        at(track, cause)
    })
}

/// Checks that an encoded state can be loaded. An error names the field.
pub(crate) fn verify<T: DeserializeOwned>(bytes: &[u8]) -> Result<(), BoxError> {
    catching("Drop", || decode::<T>(bytes).map(drop)).map_err(|cause| {
        let mut track = Track::new();
        let _fails_again = check_shape(bytes).and_then(|()| {
            catching("Deserialize", || {
                let mut deserializer = Deserializer::from_read_ref(bytes).with_human_readable();
                let deserializer =
                    serde_path_to_error::Deserializer::new(&mut deserializer, &mut track);
                Ok(T::deserialize(deserializer).map(drop)?)
            })
        });
        format!("the value would not load again: {}", at(track, cause)).into()
    })
}

/// Adds the path to the cause. A map's keys are users' data, so only what reads as a field is shown.
fn at(track: Track, cause: BoxError) -> BoxError {
    let is_field = |name: &str| {
        name.len() <= 40 && name.chars().all(|letter| letter == '_' || letter.is_alphabetic())
    };

    let text = |step: &Segment| match step {
        Segment::Seq { index } => index.to_string(),
        Segment::Map { key: name } | Segment::Enum { variant: name } if is_field(name) => {
            name.clone()
        }
        _ => "?".to_owned(),
    };
    let steps: Vec<_> = track.path().iter().take(8).map(text).collect();
    if steps.is_empty() { cause } else { format!("{cause}, at `{}`", steps.join(".")).into() }
}

/// Encodes a key, without field names.
pub(crate) fn encode_key<K: Serialize + ?Sized>(key: &K) -> Result<Box<[u8]>, BoxError> {
    let mut buffer = [0; LARGEST_KEY];
    let mut free = &mut buffer[..];
    catching("Serialize", || {
        let mut serializer = Serializer::new(&mut free).with_human_readable();
        let outcome = Bounds::of_key().around(key).serialize(&mut serializer);
        outcome.map_err(|error| explain(error, KEY_TOO_LARGE))
    })?;
    let length = LARGEST_KEY - free.len();
    Ok(buffer[..length].into())
}

pub(crate) fn encode_idempotency_key(key: &impl Serialize) -> Result<Box<[u8]>, BoxError> {
    let key = encode_key(key).map_err(|cause| format!("bad idempotency key: {cause}"))?;
    check_idempotency_key(&key).map(|()| key)
}

/// Refuses an encoded key that cannot be an idempotency key.
pub(crate) fn check_idempotency_key(key: &[u8]) -> Result<(), BoxError> {
    // Nil and the empty string would make one call of all the requests that have no key.
    if key.len() > LARGEST_KEY || matches!(key, [] | [0xc0 | 0xa0]) {
        return Err(
            "an idempotency key may not be empty or `None`, or longer than 1024 bytes".into()
        );
    }
    Ok(())
}

/// Encodes a row's key so that bytes sort as the keys do. The first byte is always [`SORT_KEY_FORMAT`].
pub(crate) fn encode_sort_key<K: Serialize + ?Sized>(key: &K) -> Result<Vec<u8>, BoxError> {
    let mut serializer = memcomparable::Serializer::new(vec![SORT_KEY_FORMAT]);
    catching("Serialize", || Ok(Bounds::of_key().around(key).serialize(&mut serializer)?))?;
    let sort_key = serializer.into_inner();
    if sort_key.len() > LARGEST_KEY { Err(KEY_TOO_LARGE.into()) } else { Ok(sort_key) }
}

/// Refuses what is too large for a message, a receipt or a row.
pub(crate) fn limit_item(encoded: Vec<u8>) -> Result<Vec<u8>, BoxError> {
    match encoded.len() {
        ..=LARGEST_ITEM => Ok(encoded),
        size => Err(format!("{size} bytes are more than the limit of 1 MiB").into()),
    }
}

/// Whether an encoded value is an `Err`, which is a map whose one key is that word.
pub(crate) fn is_err(encoded: &[u8]) -> bool {
    encoded.starts_with(b"\x81\xa3Err")
}

/// Decodes exactly one value.
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, BoxError> {
    if bytes.len() > LARGEST {
        return Err(TOO_LARGE.into());
    }
    check_shape(bytes)?;
    catching("Deserialize", || {
        Ok(T::deserialize(&mut Deserializer::from_read_ref(bytes).with_human_readable())?)
    })
}

/// Decodes exactly one key.
pub(crate) fn decode_key<K: DeserializeOwned>(bytes: &[u8]) -> Result<K, BoxError> {
    if bytes.len() > LARGEST_KEY {
        return Err(KEY_TOO_LARGE.into());
    }
    decode(bytes)
}

/// Decodes MessagePack from an untrusted source, with at most `max_depth` arrays and maps inside one
/// another.
///
/// # Errors
///
/// If it is malformed, or deeper than that. The text may quote the input.
pub fn decode_bounded<'a, T: Deserialize<'a>>(
    bytes: &'a [u8],
    max_depth: usize,
) -> Result<T, DecodeError> {
    deserialize_bounded(Deserializer::from_read_ref(bytes), max_depth)
}

fn deserialize_bounded<'a, R: ReadSlice<'a>, T: Deserialize<'a>>(
    mut from: Deserializer<R>,
    max_depth: usize,
) -> Result<T, DecodeError> {
    // It fails on reaching this depth, not on passing it.
    from.set_max_depth(max_depth + 1);
    T::deserialize(&mut from)
}

/// A pass of its own, because rmp-serde does not count an enum as a level when it knows the type.
fn check_shape(mut bytes: &[u8]) -> Result<(), BoxError> {
    match deserialize_bounded::<_, IgnoredAny>(Deserializer::new(&mut bytes), DEEPEST) {
        Err(DecodeError::DepthLimitExceeded) => Err(TOO_DEEP.into()),
        Err(error) => Err(format!("not a whole MessagePack value: {error}").into()),
        Ok(_) if bytes.is_empty() => Ok(()),
        Ok(_) => Err(format!("{} trailing bytes follow the value", bytes.len()).into()),
    }
}

/// Writing to memory fails only at the size limit.
fn explain(error: rmp_serde::encode::Error, too_large: &'static str) -> BoxError {
    match error {
        rmp_serde::encode::Error::InvalidValueWrite(_) => too_large.into(),
        other => other.into(),
    }
}

pub(crate) fn catching<T>(
    what: &str,
    run: impl FnOnce() -> Result<T, BoxError>,
) -> Result<T, BoxError> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let text = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(format!("{what} panicked: {text}").into())
    })
}

/// Drops a user's value. A panic in that goes no further than the panic hook.
pub(crate) fn drop_caught<T>(value: T) {
    let _reported_by_the_hook = catch_unwind(AssertUnwindSafe(|| drop(value)));
}

/// A buffer that refuses to grow past [`LARGEST`].
struct Capped(Vec<u8>);

impl io::Write for Capped {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.len() > LARGEST - self.0.len() {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
