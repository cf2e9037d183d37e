//! The server's switches in `options`.
//!
//! A pooler refuses them, or drops them without a word. So the settings that decide where and how we
//! write are taken out, and made in each transaction instead.

const LOCAL: [&str; 5] =
    ["lock_timeout", "role", "search_path", "statement_timeout", "synchronous_commit"];

/// The settings to make in each transaction, and the switches to send when connecting.
pub(super) fn split(options: &str) -> (Vec<(&'static str, String)>, String) {
    let (mut locals, mut kept) = (Vec::new(), Vec::new());
    let mut words = words(options).into_iter();
    while let Some((mut written, mut word)) = words.next() {
        if word == "-c"
            && let Some((next_written, next)) = words.next()
        {
            (written, word) = (format!("-c {next_written}"), format!("-c{next}"));
        }
        match local(&word) {
            Some(setting) => locals.push(setting),
            None => kept.push(written),
        }
    }
    (locals, kept.join(" "))
}

fn local(switch: &str) -> Option<(&'static str, String)> {
    let (name, value) = switch.strip_prefix("-c").or(switch.strip_prefix("--"))?.split_once('=')?;
    let name = name.replace('-', "_");
    Some((LOCAL.into_iter().find(|local| local.eq_ignore_ascii_case(&name))?, value.to_owned()))
}

/// Each word as it is written, and as the server reads it: a backslash escapes what follows.
fn words(text: &str) -> Vec<(String, String)> {
    let (mut words, mut is_escaped) = (vec![(String::new(), String::new())], false);
    for character in text.chars() {
        if character.is_ascii_whitespace() && !is_escaped {
            words.push(Default::default());
            continue;
        }
        let (written, read) = words.last_mut().expect("it begins with one");
        is_escaped = character == '\\' && !is_escaped;
        written.push(character);
        read.extend((!is_escaped).then_some(character));
    }
    words.retain(|(written, _)| !written.is_empty());
    words
}
