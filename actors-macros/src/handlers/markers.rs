//! The attributes that `#[handlers]` reads on a method and then removes.

use crate::errors::Errors;
use std::fmt;
use syn::{Attribute, Meta};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Marker {
    Hook(Hook),
    Blocking,
    AllowBlocking,
    SkipAbandoned,
    Interleave,
    Reentrant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hook {
    Start,
    Stop,
    Error,
    /// Runs as a turn, from a message that no handle can make.
    Reminder,
}

impl Marker {
    const ALL: [Self; 9] = [
        Self::Hook(Hook::Start),
        Self::Hook(Hook::Stop),
        Self::Hook(Hook::Error),
        Self::Hook(Hook::Reminder),
        Self::Blocking,
        Self::AllowBlocking,
        Self::SkipAbandoned,
        Self::Interleave,
        Self::Reentrant,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Hook(hook) => hook.name(),
            Self::Blocking => "blocking",
            Self::AllowBlocking => "allow_blocking",
            Self::SkipAbandoned => "skip_abandoned",
            Self::Interleave => "interleave",
            Self::Reentrant => "reentrant",
        }
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "`#[{}]`", self.name())
    }
}

impl Hook {
    /// The name of its marker, and in capitals of its constant in `Handlers`.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Start => "on_start",
            Self::Stop => "on_stop",
            Self::Error => "on_error",
            Self::Reminder => "on_reminder",
        }
    }

    /// The type, in `actors-core`, that tells the hook why it runs.
    pub(super) fn cause(self) -> Option<&'static str> {
        match self {
            Self::Start => None,
            Self::Stop => Some("StopReason"),
            Self::Error => Some("Failure"),
            Self::Reminder => Some("Reminder"),
        }
    }
}

/// A method's markers, each with the attribute as written.
pub(super) struct Markers(Vec<(Marker, Attribute)>);

impl Markers {
    /// Moves the markers out of `attributes`.
    pub(super) fn take(attributes: &mut Vec<Attribute>, errors: &mut Errors) -> Self {
        let mut markers = Self(Vec::new());
        attributes.retain(|attribute| {
            let named = |marker: &Marker| attribute.path().is_ident(marker.name());
            let Some(marker) = Marker::ALL.into_iter().find(named) else { return true };
            if markers.has(marker) {
                errors.at(attribute, format!("{marker} is written twice; remove one"));
                return false;
            }
            if !matches!(attribute.meta, Meta::Path(_)) {
                errors.at(attribute, format!("this marker takes no options; write {marker}"));
            }
            markers.0.push((marker, attribute.clone()));
            false
        });
        markers
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Marker, &Attribute)> {
        self.0.iter().map(|(marker, attribute)| (*marker, attribute))
    }

    pub(super) fn hooks(&self) -> impl Iterator<Item = (Hook, &Attribute)> {
        self.iter().filter_map(|(marker, attribute)| match marker {
            Marker::Hook(hook) => Some((hook, attribute)),
            _ => None,
        })
    }

    pub(super) fn get(&self, wanted: Marker) -> Option<&Attribute> {
        self.iter().find(|(marker, _)| *marker == wanted).map(|(_, attribute)| attribute)
    }

    pub(super) fn has(&self, marker: Marker) -> bool {
        self.get(marker).is_some()
    }
}
