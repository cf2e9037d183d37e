//! The kinds of value that an option can take, and the expression that each becomes.

use crate::{errors::one_of, options::Entry};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};
use std::{panic::catch_unwind, time::Duration};
use syn::{Lit, LitBool, LitInt, Path};

pub(crate) enum Kind {
    /// `true` or `false`.
    Bool,
    /// A whole number, at least 1.
    Count { max: u32 },
    /// A duration in quotes.
    Time { min: Duration },
    /// The name of an enum, and the word for each variant.
    Choice(&'static str, &'static [(&'static str, &'static str)]),
    /// The word for `None`, and what `Some` holds.
    Optional(&'static str, &'static Kind),
}

impl Kind {
    /// The expression for the value of `entry`. The enum of a `Choice` is in `module`.
    pub(crate) fn expression(&self, entry: &Entry, module: &Path) -> syn::Result<TokenStream> {
        self.parse(&entry.value, module).map_err(|cause| {
            let cause = cause.map(|cause| format!("{cause}; ")).unwrap_or_default();
            let message = format!("{cause}`{}` takes {}", entry.name, self.describe());
            syn::Error::new_spanned(&entry.value, message)
        })
    }

    /// The expression for `value`. An error holds its cause, if `describe` leaves that unclear.
    fn parse(&self, value: &TokenStream, module: &Path) -> Result<TokenStream, Option<String>> {
        let is_word = |word| syn::parse2::<Ident>(value.clone()).is_ok_and(|ident| ident == word);
        match *self {
            Self::Bool if value.is_empty() => Ok(quote!(true)),
            Self::Bool => {
                let value = syn::parse2::<LitBool>(value.clone()).map_err(|_| None)?;
                Ok(quote!(#value))
            }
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
                Ok(quote!(#module::#ty::#variant))
            }
            Self::Optional(none, _) if is_word(none) => Ok(quote!(::core::option::Option::None)),
            Self::Optional(_, some) => {
                let value = some.parse(value, module)?;
                Ok(quote!(::core::option::Option::Some(#value)))
            }
        }
    }

    fn describe(&self) -> String {
        const UNITS: &str =
            r#"in quotes, as in "250ms" or "1m 30s" (units: ns, us, ms, s, m, h, d)"#;
        match *self {
            Self::Bool => "`true` or `false`, without quotes".to_owned(),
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
            let text = text.value();
            // `humantime` panics if fractions carry into one second more than a `Duration` holds.
            let parsed = catch_unwind(|| humantime::parse_duration(&text));
            parsed.unwrap_or(Err(humantime::DurationError::NumberOverflow)).map_err(|error| {
                match error {
                    humantime::DurationError::UnknownUnit { unit, .. } if unit.is_empty() => {
                        no_unit()
                    }
                    humantime::DurationError::UnknownUnit { unit, .. } => {
                        Some(format!("unknown unit `{unit}`"))
                    }
                    humantime::DurationError::NumberOverflow => {
                        Some("this duration is too long, or finer than a nanosecond".to_owned())
                    }
                    _ => None,
                }
            })
        }
        Ok(number @ (Lit::Int(_) | Lit::Float(_))) if number.suffix().is_empty() => Err(no_unit()),
        _ => Err(None),
    }
}
