//! Named byte strings: pairs of a MessagePack string and a binary. A reader passes over names that it does
//! not know, so a later release can add some.

use actors_core::__private::host::BoxError;

pub(super) fn write(out: &mut Vec<u8>, name: &str, value: &[u8]) -> Result<(), BoxError> {
    rmp::encode::write_str(out, name)?;
    Ok(rmp::encode::write_bin(out, value)?)
}

pub(super) fn join(fields: &[(&str, &[u8])]) -> Vec<u8> {
    let size = fields.iter().map(|(name, value)| name.len() + value.len() + 6).sum();
    let mut out = Vec::with_capacity(size);
    for (name, value) in fields {
        write(&mut out, name, value).expect("writing to memory cannot fail");
    }
    out
}

/// Takes the first name and value off `fields`.
pub(super) fn next<'a>(fields: &mut &'a [u8]) -> Result<(&'a [u8], &'a [u8]), BoxError> {
    let cut = |from: &mut &'a [u8], length: u32| {
        from.split_off(..length as usize).ok_or("the arguments are cut short")
    };
    let length = rmp::decode::read_str_len(fields)?;
    let name = cut(fields, length)?;
    let length = rmp::decode::read_bin_len(fields)?;
    Ok((name, cut(fields, length)?))
}

pub(super) fn find<'a>(mut fields: &'a [u8], wanted: &str) -> Result<Option<&'a [u8]>, BoxError> {
    while !fields.is_empty() {
        let (name, value) = next(&mut fields)?;
        if name == wanted.as_bytes() {
            return Ok(Some(value));
        }
    }
    Ok(None)
}

pub(super) fn bytes<'a>(fields: &'a [u8], name: &str) -> Result<&'a [u8], BoxError> {
    find(fields, name)?.ok_or_else(|| format!("it has no `{name}`").into())
}

pub(super) fn text<'a>(fields: &'a [u8], name: &str) -> Result<&'a str, BoxError> {
    Ok(str::from_utf8(bytes(fields, name)?)?)
}
