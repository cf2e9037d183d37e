//! A global subscriber that keeps the events of named actors.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    sync::{Mutex, Once},
};

use actors_core::{ActorRef, Options};
use tracing::{Event, Metadata, Subscriber, field::Field, span};

/// An event's fields, and its `level`.
pub(crate) type Fields = BTreeMap<&'static str, String>;

static EVENTS: Mutex<Vec<Fields>> = Mutex::new(Vec::new());

/// Options for an actor whose events are kept.
pub(crate) fn traced() -> Options {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| tracing::subscriber::set_global_default(Capture).unwrap());
    Options::new().name("traced")
}

/// The actor's events whose message contains `text`.
pub(crate) fn events<A>(actor: &ActorRef<A>, text: &str) -> Vec<Fields> {
    let id = actor.id().to_string();
    let events = EVENTS.lock().unwrap();
    events.iter().filter(|it| it["id"] == id && it["message"].contains(text)).cloned().collect()
}

struct Capture;

struct Visitor(Fields);

impl tracing::field::Visit for Visitor {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.0.insert(field.name(), format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), value.to_owned());
    }
}

impl Subscriber for Capture {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
    }

    fn event(&self, event: &Event<'_>) {
        let mut visitor = Visitor(Fields::from([("level", event.metadata().level().to_string())]));
        event.record(&mut visitor);
        if visitor.0.contains_key("name") && visitor.0.contains_key("id") {
            EVENTS.lock().unwrap().push(visitor.0);
        }
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
