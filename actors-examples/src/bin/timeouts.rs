//! Calls time out while an actor is stuck, and each error says whether a retry is safe.

use std::{error::Error, time::Duration};

use actors_core::{AskError, prelude::*};
use tokio::sync::watch;

#[derive(Actor)]
#[actor(mailbox = 1, ask_timeout = "100ms")]
struct Mailer {
    server_is_up: watch::Receiver<bool>,
    sent: Vec<String>,
}

#[handlers]
impl Mailer {
    async fn mail(&mut self, subject: String) {
        if self.server_is_up.wait_for(|&up| up).await.is_ok() {
            self.sent.push(subject);
        }
    }

    fn sent(&self) -> Vec<String> {
        self.sent.clone()
    }
}

fn report(subject: &str, outcome: Result<(), AskError>) {
    match outcome {
        Ok(()) => println!("{subject}: sent"),
        Err(error) if error.may_have_run() => println!("{subject}: may still be sent ({error})"),
        Err(error) => println!("{subject}: safe to retry ({error})"),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let (server, server_is_up) = watch::channel(false);
    let mailer = Mailer { server_is_up, sent: Vec::new() }.spawn();

    // The type's deadline passes in mid-turn. The caller stops waiting, but the turn goes on.
    report("invoice", mailer.mail("invoice".into()).await);

    // A deadline for one call. This one passes while the message is queued, and it stays queued.
    let brief = Duration::from_millis(20);
    report("receipt", mailer.mail("receipt".into()).timeout(brief).await);

    // The mailbox is now full, so this deadline passes before the message gets in.
    report("reminder", mailer.mail("reminder".into()).timeout(brief).await);

    server.send(true)?;
    println!("sent once the server was back: {:?}", mailer.sent().no_timeout().await?);
    Ok(())
}
