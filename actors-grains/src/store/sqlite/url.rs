//! Tells a path from the URLs and connection strings that other libraries take.

use std::path::Path;

use actors_core::__private::host::BoxError;

/// Those that are written without `//` too. Any other word before a colon may begin a file's name.
const SCHEMES: [&str; 5] = ["file", "jdbc", "libsql", "sqlite", "sqlite3"];
const OPTIONS: [&str; 8] =
    ["_", "cache=", "immutable=", "journal_mode=", "mode=", "nolock=", "psow=", "vfs="];

/// Refuses to create a file whose name was meant as something else. One that exists is opened.
///
/// The error does not quote the text, which may hold a password.
pub(super) fn refuse(path: &Path) -> Result<(), BoxError> {
    match path.to_str().and_then(resembles) {
        Some(what) if !path.exists() => Err(format!(
            "`SqliteStore::open` was given {what}; give it a path, such as \"bank.db\""
        )
        .into()),
        _ => Ok(()),
    }
}

fn resembles(text: &str) -> Option<String> {
    let text = text.trim_start().to_ascii_lowercase();
    if text.starts_with("./") {
        return None;
    }
    let is_scheme = |word: &str| {
        // One letter is a drive on Windows.
        word.len() > 1
            && word.chars().all(|letter| letter.is_ascii_alphanumeric() || "+-".contains(letter))
    };
    if let Some((scheme, rest)) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)) {
        let without_driver = scheme.split('+').next().unwrap_or(scheme);
        if rest.starts_with("//") || SCHEMES.contains(&without_driver) {
            return Some(format!("a `{scheme}:` URL"));
        }
    }
    let has_option = |query: &str| {
        let is_option = |pair: &str| OPTIONS.iter().any(|option| pair.starts_with(option));
        query.split('&').any(|pair| pair.contains('=') && is_option(pair))
    };
    if text.split_once('?').is_some_and(|(_, query)| has_option(query)) {
        return Some("a URL's options".into());
    }
    let is_pairs =
        ["data source=", "datasource=", "host="].iter().any(|prefix| text.starts_with(prefix));
    is_pairs.then(|| "a connection string".into())
}
