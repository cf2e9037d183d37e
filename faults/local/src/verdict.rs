//! How a run ends: it held, it found a violation, or it could not be made.

use std::{error::Error, fmt, panic, process::ExitCode, sync::OnceLock, time::Duration};

use anyhow::Result;

/// Far more than any wait needs. It only turns a hang into a violation.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const ON_PURPOSE: &str = "a panic on purpose";

static STRAY_PANIC: OnceLock<String> = OnceLock::new();

/// A broken promise. Any other error is the run's own, and must not pass for a finding.
#[derive(Debug)]
pub(crate) struct Violation(pub(crate) String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Violation {}

/// Returns a [`Violation`] with this text unless the condition holds.
macro_rules! must {
    ($condition:expr, $($text:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::verdict::Violation(format!($($text)+)).into());
        }
    };
}
pub(crate) use must;

/// For `map_err`, on what is promised to succeed.
pub(crate) fn broken(error: impl fmt::Display) -> Violation {
    Violation(error.to_string())
}

/// Awaits what is promised to end.
pub(crate) async fn in_time<T>(what: &str, wait: impl Future<Output = T>) -> Result<T, Violation> {
    let outcome = tokio::time::timeout(PATIENCE, wait).await;
    outcome.map_err(|_| Violation(format!("still waiting after {PATIENCE:?} for {what}")))
}

pub(crate) fn blow_up() -> ! {
    panic::panic_any(ON_PURPOSE)
}

/// Silences [`blow_up`], and makes any other panic a violation, even one that is caught.
pub(crate) fn note_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if panic.payload().downcast_ref() != Some(&ON_PURPOSE) {
            STRAY_PANIC.get_or_init(|| panic.to_string().replace('\n', " "));
            report(panic);
        }
    }));
}

pub(crate) fn announce(outcome: Result<String>) -> ExitCode {
    match STRAY_PANIC.get().map_or(outcome, |panic| Err(broken(panic).into())) {
        Ok(figures) => {
            println!("held: {figures}");
            ExitCode::SUCCESS
        }
        Err(error) if error.is::<Violation>() => {
            println!("violation: {error:#}");
            ExitCode::from(1)
        }
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::from(2)
        }
    }
}
