//! A subscriber for the whole process, which keeps every span.

use std::{
    collections::BTreeMap,
    fmt::Debug,
    sync::{Mutex, Once},
};

use tracing::{
    Id, Span,
    field::Field,
    span::{Attributes, Record},
};
use tracing_subscriber::{Layer, Registry, layer::Context, prelude::*, registry::LookupSpan};

/// A span's place in `SPANS`. Unlike its id, that is never used again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Key(usize);

#[derive(Clone, Debug, Default)]
pub(crate) struct Seen {
    pub(crate) fields: BTreeMap<&'static str, String>,
    pub(crate) parent: Option<Key>,
    pub(crate) links: Vec<Key>,
    pub(crate) is_closed: bool,
}

static SPANS: Mutex<Vec<Seen>> = Mutex::new(Vec::new());

impl Key {
    pub(crate) fn of(span: &Span) -> Option<Self> {
        span.with_subscriber(|(id, subscriber)| Self::by_id(subscriber.downcast_ref()?, id))?
    }

    pub(crate) fn current() -> Option<Self> {
        Self::of(&Span::current())
    }

    pub(crate) fn seen(self) -> Seen {
        SPANS.lock().unwrap()[self.0].clone()
    }

    fn by_id(registry: &Registry, id: &Id) -> Option<Self> {
        registry.span(id)?.extensions().get().copied()
    }
}

pub(crate) fn install() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| tracing_subscriber::registry().with(Recorder).init());
}

struct Recorder;

fn key(cx: &Context<'_, Registry>, id: &Id) -> Key {
    *cx.span(id).unwrap().extensions().get().unwrap()
}

fn noting(seen: &mut Seen) -> impl FnMut(&Field, &dyn Debug) {
    |field, value| drop(seen.fields.insert(field.name(), format!("{value:?}").replace('"', "")))
}

impl Layer<Registry> for Recorder {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, cx: Context<'_, Registry>) {
        let span = cx.span(id).unwrap();
        let mut seen =
            Seen { parent: span.parent().map(|it| key(&cx, &it.id())), ..Seen::default() };
        attributes.record(&mut noting(&mut seen));
        let mut spans = SPANS.lock().unwrap();
        span.extensions_mut().insert(Key(spans.len()));
        spans.push(seen);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, cx: Context<'_, Registry>) {
        values.record(&mut noting(&mut SPANS.lock().unwrap()[key(&cx, id).0]));
    }

    fn on_follows_from(&self, id: &Id, follows: &Id, cx: Context<'_, Registry>) {
        let (span, follows) = (key(&cx, id), key(&cx, follows));
        SPANS.lock().unwrap()[span.0].links.push(follows);
    }

    fn on_close(&self, id: Id, cx: Context<'_, Registry>) {
        let span = key(&cx, &id);
        SPANS.lock().unwrap()[span.0].is_closed = true;
    }
}
