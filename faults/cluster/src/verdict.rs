//! How a run ends: a promise held, a promise was broken, or the run itself could not be carried out.

use std::{error::Error, fmt, process::ExitCode};

pub(crate) type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Debug)]
pub(crate) struct Violation(pub(crate) String);

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Error for Violation {}

/// Blames the product. Any other error blames the run, and so is no objection to broken code.
pub(crate) fn violation<T>(what: String) -> Result<T> {
    Err(Violation(what).into())
}

pub(crate) fn announce(outcome: Result<Option<String>>) -> ExitCode {
    match outcome {
        Ok(figures) => {
            figures.inspect(|figures| println!("held: {figures}"));
            ExitCode::SUCCESS
        }
        Err(error) if error.is::<Violation>() => {
            println!("violation: {error}");
            ExitCode::from(1)
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}
