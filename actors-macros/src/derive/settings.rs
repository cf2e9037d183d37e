//! The options of `#[actor(..)]` that set a field of `Settings`, and the values each accepts.

use crate::{errors::one_of, options::Entry};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use std::time::Duration;
use syn::{Lit, LitInt, Path};

/// A row for each option, named as its field.
const TABLE: &[(&str, Kind)] = &[
    ("mailbox", Kind::Optional("unbounded", &Kind::Count { max: 1_000_000_000 })),
    (
        "overflow",
        Kind::Choice(
            "Overflow",
            &[
                ("wait", "Wait"),
                ("reject", "Reject"),
                ("drop_oldest", "DropOldest"),
                ("drop_newest", "DropNewest"),
            ],
        ),
    ),
    ("ask_timeout", Kind::Optional("none", &Kind::Time { min: Duration::ZERO })),
    ("throughput", Kind::Count { max: u32::MAX }),
    ("throughput_deadline", Kind::Optional("none", &Kind::Time { min: Duration::ZERO })),
    ("block_threshold", Kind::Time { min: Duration::from_millis(1) }),
    (
        "on_block",
        Kind::Choice("OnBlock", &[("warn", "Warn"), ("fail", "Fail"), ("ignore", "Ignore")]),
    ),
    ("max_in_flight", Kind::Count { max: u32::MAX }),
    ("stop_timeout", Kind::Time { min: Duration::ZERO }),
];

enum Kind {
    /// A whole number, at least 1.
    Count { max: u32 },
    /// A duration in quotes.
    Time { min: Duration },
    /// An enum of `actors-core`, and the word for each variant.
    Choice(&'static str, &'static [(&'static str, &'static str)]),
    /// The word for `None`, and what `Some` holds.
    Optional(&'static str, &'static Kind),
}

/// A field of `Settings` and the expression to give it.
pub(super) struct Setting {
    pub(super) field: Ident,
    pub(super) value: TokenStream,
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    TABLE.iter().map(|(name, _)| *name)
}

/// The setting that `entry` makes, or `None` if it is another sort of option.
pub(super) fn parse(entry: &Entry, crate_path: &Path) -> Option<syn::Result<Setting>> {
    let (name, kind) = TABLE.iter().find(|(name, _)| entry.name == name)?;
    Some(match kind.parse(&entry.value, crate_path) {
        Ok(value) => Ok(Setting { field: entry.name.clone(), value }),
        Err(cause) => {
            let cause = cause.map(|cause| format!("{cause}; ")).unwrap_or_default();
            let message = format!("{cause}`{name}` takes {}", kind.describe());
            Err(syn::Error::new_spanned(&entry.value, message))
        }
    })
}

impl Kind {
    /// The expression for `value`. An error holds its cause, if `describe` leaves that unclear.
    fn parse(&self, value: &TokenStream, crate_path: &Path) -> Result<TokenStream, Option<String>> {
        let is_word = |word| syn::parse2::<Ident>(value.clone()).is_ok_and(|ident| ident == word);
        match *self {
            Self::Count { max } => {
                let count = syn::parse2::<LitInt>(value.clone()).ok();
                let count = count
                    .filter(|count| matches!(count.suffix(), "" | "u32" | "u64" | "usize"))
                    .and_then(|count| count.base10_parse().ok())
                    .filter(|count| (1..=max).contains(count));
                let count = Literal::u32_unsuffixed(count.ok_or(None)?);
                Ok(quote!(#count))
            }
            Self::Time { min } => {
                let duration = duration(value)?;
                if duration < min {
                    return Err(None);
                }
                let (seconds, nanos) = (duration.as_secs(), duration.subsec_nanos());
                Ok(quote!(::core::time::Duration::new(#seconds, #nanos)))
            }
            Self::Choice(ty, choices) => {
                let (_, variant) = choices.iter().find(|(word, _)| is_word(*word)).ok_or(None)?;
                let (ty, variant) = (format_ident!("{ty}"), format_ident!("{variant}"));
                Ok(quote!(#crate_path::#ty::#variant))
            }
            Self::Optional(none, _) if is_word(none) => Ok(quote!(::core::option::Option::None)),
            Self::Optional(_, some) => {
                let value = some.parse(value, crate_path)?;
                Ok(quote!(::core::option::Option::Some(#value)))
            }
        }
    }

    fn describe(&self) -> String {
        const UNITS: &str =
            r#"in quotes, as in "250ms" or "1m 30s" (units: ns, us, ms, s, m, h, d)"#;
        match *self {
            Self::Count { max } => format!("a whole number from 1 to {max}"),
            Self::Time { min: Duration::ZERO } => format!("a duration {UNITS}"),
            Self::Time { min } => format!("a duration of at least {min:?} {UNITS}"),
            Self::Choice(_, choices) => one_of(choices.iter().map(|(word, _)| *word)),
            Self::Optional(none, some) => format!("`{none}` or {}", some.describe()),
        }
    }
}

fn duration(value: &TokenStream) -> Result<Duration, Option<String>> {
    let no_unit = || Some("this number needs a unit".to_owned());
    match syn::parse2(value.clone()) {
        Ok(Lit::Str(text)) => {
            humantime::parse_duration(&text.value()).map_err(|error| match error {
                humantime::DurationError::UnknownUnit { unit, .. } if unit.is_empty() => no_unit(),
                humantime::DurationError::UnknownUnit { unit, .. } => {
                    Some(format!("unknown unit `{unit}`"))
                }
                humantime::DurationError::NumberOverflow => {
                    Some("this duration is too long, or finer than a nanosecond".to_owned())
                }
                _ => None,
            })
        }
        Ok(number @ (Lit::Int(_) | Lit::Float(_))) if number.suffix().is_empty() => Err(no_unit()),
        _ => Err(None),
    }
}
