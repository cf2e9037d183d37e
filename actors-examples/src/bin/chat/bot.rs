//! A bot that streams its answer word by word, as a language model would. It only repeats the question.

use std::time::Duration;

use actors_core::prelude::*;
use tokio::{sync::mpsc, time::sleep};

use crate::event::Event;

const TIME_PER_WORD: Duration = Duration::from_millis(100);

/// `max_in_flight` limits how many answers it gives at once.
#[derive(Actor, Default)]
#[actor(max_in_flight = 256)]
pub(crate) struct Bot {
    answers_under_way: usize,
}

#[handlers]
impl Bot {
    /// Replies after the last word, and stops early if its caller goes.
    pub(crate) fn answer(
        &mut self,
        question: String,
        words: mpsc::Sender<Event>,
        reply: Reply<()>,
        cx: &Context<Self>,
    ) {
        self.answers_under_way += 1;
        let answer = async move {
            tokio::select! {
                () = reply.abandoned() => {}
                () = speak(&question, &words) => reply.send(()),
            }
        };
        cx.spawn(answer, |me, ()| me.answered());
    }

    fn answered(&mut self) {
        self.answers_under_way -= 1;
    }

    pub(crate) fn answers_under_way(&self) -> usize {
        self.answers_under_way
    }
}

async fn speak(question: &str, words: &mpsc::Sender<Event>) {
    for word in ["You", "asked:"].into_iter().chain(question.split_whitespace()) {
        let _gone = words.send(Event::Word { text: word.into() }).await;
        sleep(TIME_PER_WORD).await;
    }
    let _gone = words.send(Event::Answered).await;
}
