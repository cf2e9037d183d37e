//! One task tells or asks one counter a given number of times, on a current-thread runtime.
//!
//! `scripts/instructions` runs it under callgrind with two counts, so that starting and stopping
//! cancel out. `ours` is an actor with no option set, and `loop` is a task over a Tokio channel.

use std::{env, process::ExitCode};

use actors_core::prelude::*;
use tokio::{
    runtime::Builder,
    sync::{mpsc, oneshot},
};

#[derive(Actor)]
struct Counter(u64);

#[handlers]
impl Counter {
    fn add(&mut self, amount: u64) -> u64 {
        self.0 += amount;
        self.0
    }
}

async fn ours(asks: bool, messages: u64) -> u64 {
    let counter = Counter(0).spawn();
    for _ in 0..messages {
        if asks {
            counter.add(1).await.expect("the actor replies");
        } else {
            counter.add(1).tell().await.expect("the actor is running");
        }
    }
    counter.add(0).await.expect("the actor replies")
}

async fn channel_loop(asks: bool, messages: u64) -> u64 {
    let (counter, mut mailbox) = mpsc::channel::<(u64, Option<oneshot::Sender<u64>>)>(1024);
    tokio::spawn(async move {
        let mut total = 0;
        while let Some((amount, asker)) = mailbox.recv().await {
            total += amount;
            if let Some(asker) = asker {
                _ = asker.send(total);
            }
        }
    });
    let ask = async |amount| {
        let (asker, reply) = oneshot::channel();
        counter.send((amount, Some(asker))).await.expect("the loop is running");
        reply.await.expect("the loop replies")
    };
    for _ in 0..messages {
        if asks {
            ask(1).await;
        } else {
            counter.send((1, None)).await.expect("the loop is running");
        }
    }
    ask(0).await
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    let [contender @ ("ours" | "loop"), form @ ("tell" | "ask"), messages] = arguments[..] else {
        return usage();
    };
    let Ok(messages) = messages.parse() else { return usage() };

    let runtime = Builder::new_current_thread().enable_time().build().expect("the runtime starts");
    let caller = match contender {
        "ours" => runtime.spawn(ours(form == "ask", messages)),
        _ => runtime.spawn(channel_loop(form == "ask", messages)),
    };
    let total = runtime.block_on(caller).expect("the caller finishes");
    assert_eq!(total, messages, "messages were lost or repeated");
    ExitCode::SUCCESS
}

fn usage() -> ExitCode {
    eprintln!("Usage: actors-instructions ours|loop tell|ask MESSAGES");
    ExitCode::from(2)
}
