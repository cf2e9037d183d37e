//! What the test's own thread logs.

use std::{
    io,
    sync::{Arc, Mutex},
};

use tracing::subscriber::{DefaultGuard, set_default};

#[derive(Clone, Default)]
struct Text(Arc<Mutex<String>>);

impl io::Write for Text {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().push_str(&String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) struct Logs {
    text: Text,
    _guards: [DefaultGuard; 2],
}

impl Logs {
    pub(crate) fn capture() -> Self {
        let text = Text::default();
        let logger = |text: Text| tracing_subscriber::fmt().with_writer(move || text.clone());
        // With only one subscriber, tracing lets the first thread to reach an event decide for all.
        let _guards = [(); 2].map(|()| set_default(logger(text.clone()).finish()));
        Self { text, _guards }
    }

    pub(crate) fn text(&self) -> String {
        self.text.0.lock().unwrap().clone()
    }

    #[track_caller]
    pub(crate) fn await_line(&self, part: &str) -> impl Future<Output = ()> {
        super::until(move || self.text().contains(part))
    }
}
