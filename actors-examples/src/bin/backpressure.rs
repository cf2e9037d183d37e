//! Five jobs meet a mailbox with room for two, under each of the four overflow policies.

use std::time::Duration;

use actors_core::{Options, Overflow, prelude::*};

#[derive(Actor, Default)]
struct Printer {
    printed: Vec<u32>,
}

#[handlers]
impl Printer {
    /// Jobs queue up meanwhile.
    #[on_start]
    async fn warm_up(&mut self) {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }

    fn print(&mut self, job: u32) {
        self.printed.push(job);
    }

    #[on_stop]
    fn switch_off(&mut self) {
        println!("  printed {:?}", self.printed);
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    for (overflow, meaning) in [
        (Overflow::Wait, "the sender slows to the printer's pace"),
        (Overflow::Reject, "the sender gets an error"),
        (Overflow::DropOldest, "a new job pushes out the oldest"),
        (Overflow::DropNewest, "a new job is thrown away"),
    ] {
        println!("{overflow:?}: {meaning}");
        let printer = Printer::default().spawn_with(Options::new().mailbox(2).overflow(overflow));
        for job in 1..=5 {
            if let Err(error) = printer.print(job).tell().await {
                println!("  job {job} failed: {error}");
            }
        }
        // Stopping handles what is queued first.
        printer.stop().await;
    }
}
