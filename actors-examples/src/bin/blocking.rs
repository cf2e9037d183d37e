//! The guard catches a blocking call that hides in a helper function, and `#[blocking]` fixes it.

use std::{error::Error, io, thread, time::Duration};

use actors_core::prelude::*;

/// Stands for a synchronous library. Written directly in a handler, the sleep would not compile.
fn render_pdf(title: &str) -> String {
    thread::sleep(Duration::from_millis(600));
    format!("{title}.pdf")
}

#[derive(Actor)]
struct Reports;

#[handlers]
impl Reports {
    /// The mistake: no other task can use this thread until the helper returns.
    fn render_in_place(&mut self, title: &str) -> String {
        render_pdf(title)
    }

    /// The fix: the turn moves to Tokio's blocking pool, and still has the actor to itself.
    #[blocking]
    fn render(&mut self, title: &str) -> String {
        render_pdf(title)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    // The guard reports through `tracing`.
    tracing_subscriber::fmt().with_writer(io::stderr).init();

    let reports = Reports.spawn();
    let file = reports.render_in_place("sales").await?;
    println!("without #[blocking]: {file}, blocked turns: {}", blocked_turns(&reports)?);

    let reports = Reports.spawn();
    let file = reports.render("sales").await?;
    println!("with #[blocking]: {file}, blocked turns: {}", blocked_turns(&reports)?);
    Ok(())
}

fn blocked_turns(reports: &ReportsHandle) -> Result<u64, &'static str> {
    Ok(reports.stats().ok_or("the actor has no statistics")?.blocked_turns())
}
