//! Keys and values as an operator reads and types them.
//!
//! A key that is a string is its own text, and any other is JSON. Only a string that would be mistaken for
//! another key of its type, as `null` would in an `Option<String>`, is in quotes.

use actors_core::__private::host::BoxError;
use rmpv::Value as Stored;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value as Json;

use super::{LARGEST_KEY, catching, decode, decode_key, encode_key, fields};

/// So that a reply that holds it fits in a frame.
const LONGEST_SHOWN: usize = 8 << 20;

/// Each costs one more reading of the whole state.
const MOST_SUSPECTS: usize = 8;

fn convert(value: Stored) -> Json {
    let text = |key| match convert(key) {
        Json::String(text) => text,
        other => other.to_string(),
    };
    match value {
        Stored::Array(items) => items.into_iter().map(convert).collect(),
        Stored::Map(pairs) => {
            pairs.into_iter().map(|(key, value)| (text(key), convert(value))).collect()
        }
        plain => serde_json::to_value(plain).unwrap_or_default(),
    }
}

/// Any stored value, without knowing its type.
pub(crate) fn untyped(bytes: &[u8]) -> Result<Json, BoxError> {
    decode(bytes).map(convert)
}

/// Whether a stored value has a float that JSON would show as `null`.
pub(crate) fn has_non_finite(bytes: &[u8]) -> bool {
    fn search(value: &Stored) -> bool {
        match value {
            Stored::Array(items) => items.iter().any(search),
            Stored::Map(pairs) => pairs.iter().any(|(_, value)| search(value)),
            plain => plain.as_f64().is_some_and(|float| !float.is_finite()),
        }
    }
    decode(bytes).is_ok_and(|value| search(&value))
}

/// The arguments of a call, by name.
pub(crate) fn arguments(mut bytes: &[u8]) -> Result<Json, BoxError> {
    let fields = std::iter::from_fn(|| (!bytes.is_empty()).then(|| fields::next(&mut bytes)));
    fields
        .map(|field| field.and_then(|(name, value)| Ok((str::from_utf8(name)?, untyped(value)?))))
        .collect()
}

pub(crate) fn pretty(value: &impl Serialize) -> Result<String, BoxError> {
    let text = catching("Serialize", || Ok(serde_json::to_string_pretty(value)?))?;
    if text.len() > LONGEST_SHOWN {
        Err("as JSON it is larger than the limit of 8 MiB".into())
    } else {
        Ok(text)
    }
}

/// Refuses a field that `T` does not have, since that is most often a slip.
pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, BoxError> {
    catching("Deserialize", || {
        let (mut from, mut unknown) = (serde_json::Deserializer::from_str(text), None);
        let value = serde_ignored::deserialize(&mut from, |path| {
            unknown.get_or_insert_with(|| path.to_string());
        })?;
        from.end()?;
        unknown.map_or(Ok(value), |path| Err(format!("there is no field `{path}`").into()))
    })
}

/// As [`parse`], and also finds the unknown fields that serde drops unseen: beside a flattened field, or in a
/// tagged enum. Those are the ones that are not written back, whatever value they are given.
pub(crate) fn parse_state<T: Serialize + DeserializeOwned>(text: &str) -> Result<T, BoxError> {
    let read_back = |given: &Json| {
        catching("Serialize", || Ok(serde_json::to_value(T::deserialize(given)?)?)).ok()
    };
    let mut given: Json = serde_json::from_str(text).unwrap_or_default();
    let mut suspects = Vec::new();
    if let Some(kept) = read_back(&given) {
        find_missing(&given, &kept, "", &mut suspects);
    }
    for path in suspects {
        let nonsense = serde_json::json!([{ "": [[0.5]] }, true]);
        let real = std::mem::replace(given.pointer_mut(&path).expect("it was found"), nonsense);
        if read_back(&given).is_some_and(|kept| kept.pointer(&path).is_none()) {
            // This has the better message, if it finds the field too.
            parse::<T>(text)?;
            return Err(format!("there is no field `{}`", path[1..].replace('/', ".")).into());
        }
        *given.pointer_mut(&path).expect("it was found") = real;
    }
    parse(text)
}

/// Adds the JSON pointers of the first fields of `given` that `kept` lacks.
fn find_missing(given: &Json, kept: &Json, path: &str, missing: &mut Vec<String>) {
    for (name, value) in given.as_object().into_iter().flatten() {
        let path = format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"));
        match kept.get(name) {
            Some(kept) => find_missing(value, kept, &path, missing),
            None if missing.len() < MOST_SUSPECTS => missing.push(path),
            None => return,
        }
    }
    let items = given.as_array().into_iter().flatten().zip(kept.as_array().into_iter().flatten());
    for (index, (given, kept)) in items.enumerate().filter(|(_, (given, kept))| given != kept) {
        find_missing(given, kept, &format!("{path}/{index}"), missing);
    }
}

/// The key that `text` stands for as JSON, if it could not be given as a bare string.
fn json_key<K: Serialize + DeserializeOwned>(text: &str) -> Option<Box<[u8]>> {
    let key = encode_key(&parse::<K>(text).ok()?).ok()?;
    decode_key::<String>(&key).ok().is_none_or(|bare| json_key::<K>(&bare).is_some()).then_some(key)
}

pub(crate) fn parse_key<K: Serialize + DeserializeOwned>(
    text: &str,
) -> Result<Box<[u8]>, BoxError> {
    if text.len() > 8 * LARGEST_KEY {
        return Err(super::KEY_TOO_LARGE.into());
    }
    if let Some(key) = json_key::<K>(text) {
        return Ok(key);
    }
    let key: K = parse(&Json::from(text).to_string()).map_err(|cause| {
        format!(
            "{cause}; give a string as it is, and any other key as JSON, such as 17 or [\"eu\", 17]"
        )
    })?;
    encode_key(&key)
}

pub(crate) fn key_text<K: Serialize + DeserializeOwned>(encoded: &[u8]) -> String {
    if let Ok(bare) = decode_key::<String>(encoded)
        && json_key::<K>(&bare).is_none()
    {
        return bare;
    }
    let typed = decode_key::<K>(encoded)
        .and_then(|key| catching("Serialize", || Ok(serde_json::to_string(&key)?)));
    typed
        .or_else(|_| untyped(encoded).map(|key| key.to_string()))
        .unwrap_or_else(|_| format!("{encoded:02x?}"))
}

#[cfg(not(actors_loom))]
#[cfg(test)]
mod tests {
    use super::*;

    fn text_of<K: Serialize + DeserializeOwned>(key: K) -> String {
        let encoded = encode_key(&key).unwrap();
        let text = key_text::<K>(&encoded);
        assert_eq!(parse_key::<K>(&text).unwrap(), encoded, "{text}");
        text
    }

    #[test]
    fn every_key_has_a_text_that_names_it_alone() {
        for key in ["", "42", "null", "\"quoted\"", " a ", "[1]", "ключ/鍵\n"] {
            assert_eq!(text_of(key.to_owned()), key);
        }
        assert_eq!(text_of(u64::MAX), "18446744073709551615");
        assert_eq!(text_of(("eu".to_owned(), -17)), r#"["eu",-17]"#);
        assert_eq!(text_of(uuid::Uuid::nil()), "00000000-0000-0000-0000-000000000000");
        let options = [None, Some("a"), Some("null"), Some("\"null\"")];
        let texts = options.map(|key| text_of(key.map(str::to_owned)));
        assert_eq!(texts, ["null", "a", r#""null""#, r#""\"null\"""#]);
    }

    #[test]
    fn a_slip_beside_a_flattened_field_is_refused_and_an_alias_or_a_skipped_field_is_not() {
        #[derive(Debug, Default, Serialize, serde::Deserialize)]
        #[serde(default)]
        struct Inner {
            #[serde(alias = "most")]
            limit: u32,
            #[serde(skip_serializing_if = "Option::is_none")]
            note: Option<Json>,
        }
        #[derive(Debug, Serialize, serde::Deserialize)]
        struct Outer {
            #[serde(flatten)]
            inner: Inner,
        }
        let parse = parse_state::<Vec<Outer>>;
        assert_eq!(parse(r#"[{"most": 9, "note": null}]"#).unwrap()[0].inner.limit, 9);
        assert_eq!(
            parse(r#"[{}, {"limt": 9}]"#).unwrap_err().to_string(),
            "there is no field `1.limt`"
        );
    }

    #[test]
    fn floats_that_json_lacks_are_found() {
        let has = |float: f64| has_non_finite(&crate::codec::encode(&[(1, Some(float))]).unwrap());
        assert_eq!([0.5, f64::INFINITY, f64::NAN].map(has), [false, true, true]);
    }

    #[test]
    fn a_value_of_an_unknown_type_is_shown_whatever_its_keys_are() {
        let map = std::collections::BTreeMap::from([((1, "a"), serde_bytes::Bytes::new(&[7]))]);
        let json = untyped(&crate::codec::encode(&map).unwrap()).unwrap();
        assert_eq!(json.to_string(), r#"{"[1,\"a\"]":[7]}"#);
    }
}
