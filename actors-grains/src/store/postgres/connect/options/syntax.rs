//! Splits a connection string, of either form, into keys and values.

use actors_core::__private::host::BoxError;
use percent_encoding::percent_decode_str;

/// A value is bytes because a password need not be UTF-8.
pub(super) type Pair = (String, Vec<u8>);

const UNCLEAR: &str = "it is unclear where the password ends: write @ as %40 and ? as %3F";

/// In the order of the string, with any that are repeated.
pub(super) fn pairs(text: &str) -> Result<Vec<Pair>, BoxError> {
    let text = text.trim();
    match text.strip_prefix("postgres://").or(text.strip_prefix("postgresql://")) {
        Some(url) => from_url(url),
        None => from_words(text),
    }
}

fn from_url(url: &str) -> Result<Vec<Pair>, BoxError> {
    let (login, rest) = split_login(url)?;
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (servers, database) = address.split_once('/').unwrap_or((address, ""));
    if servers.contains('@') {
        return Err(UNCLEAR.into());
    }
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) =
        servers.split(',').map(split_port).collect::<Result<_, _>>()?;
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let mut pairs = vec![("user", user), ("password", password), ("dbname", database)];
    if !hosts.is_empty() {
        pairs.push(("host", &hosts));
    }
    if !servers.is_empty() {
        pairs.push(("port", &ports));
    }
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(match pair.split_once('=').ok_or("a parameter has no `=`")? {
            ("ssl", "true") => ("sslmode", "require"),
            pair => pair,
        });
    }
    let decode = |(key, value)| {
        (percent_decode_str(key).decode_utf8_lossy().into(), percent_decode_str(value).collect())
    };
    Ok(pairs.into_iter().map(decode).collect())
}

/// A password may hold a bare `/` or a bare `?`, and a parameter a bare `@`.
fn split_login(url: &str) -> Result<(&str, &str), BoxError> {
    let Some((login, rest)) = url.split_once('@') else { return Ok(("", url)) };
    match login.split_once('?') {
        Some((address, query)) if query.contains('=') && address.contains('/') => Ok(("", url)),
        Some((address, query)) if query.contains('=') || address.contains('/') => {
            Err(UNCLEAR.into())
        }
        None if login.split_once('/').is_some_and(|(before, _)| !before.contains(':')) => {
            Ok(("", url))
        }
        _ => Ok((login, rest)),
    }
}

fn split_port(server: &str) -> Result<(&str, &str), &'static str> {
    let Some(bracketed) = server.strip_prefix('[') else {
        return Ok(server.split_once(':').unwrap_or((server, "")));
    };
    let parts = bracketed.split_once("]:").or(bracketed.strip_suffix(']').map(|host| (host, "")));
    parts.ok_or("an IPv6 `host` must be written as [ADDRESS] or [ADDRESS]:PORT")
}

fn from_words(mut text: &str) -> Result<Vec<Pair>, BoxError> {
    let is_key = |key: &str| {
        !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let mut pairs = Vec::new();
    while !text.is_empty() {
        let (key, rest) = text.split_once('=').filter(|(key, _)| is_key(key.trim_end())).ok_or(
            "expected postgres://... or key=value pairs, with values that hold spaces in 'quotes'",
        )?;
        let (value, rest) = split_value(rest.trim_start())?;
        pairs.push((key.trim_end().to_owned(), value.into()));
        text = rest.trim_start();
    }
    Ok(pairs)
}

/// The value at the start of `text`, without quotes or escapes, and what follows it.
fn split_value(text: &str) -> Result<(String, &str), BoxError> {
    let quoted = text.strip_prefix('\'');
    let mut rest = quoted.unwrap_or(text).chars();
    let mut value = String::new();
    loop {
        match (rest.next(), quoted.is_some()) {
            (Some('\\'), _) => value.extend(rest.next()),
            (Some('\''), true) | (None, false) => break,
            (Some(space), false) if space.is_whitespace() => break,
            (Some(other), _) => value.push(other),
            (None, true) => return Err("a quote is not closed".into()),
        }
    }
    Ok((value, rest.as_str()))
}
