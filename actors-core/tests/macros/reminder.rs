//! `#[on_reminder]`, which the turn loop sees as one more handler.

use actors_core::{
    __private::{
        host::BoxError,
        macros::{Handlers, Reminder, call},
    },
    prelude::*,
};
use std::time::SystemTime;

async fn remind<A: Actor>(actor: &ActorRef<A>, name: &str) -> Result<(), BoxError> {
    let message = A::ON_REMINDER.unwrap()(Box::new(Reminder::new(name, SystemTime::UNIX_EPOCH)));
    call(actor, message).await.unwrap()
}

macro_rules! runs_as_a_turn {
    ($test:ident, [$($marker:meta)?], [$($keyword:tt)?]) => {
        #[tokio::test]
        async fn $test() {
            #[derive(Actor)]
            struct Alarm(Vec<String>);

            #[handlers]
            impl Alarm {
                #[on_reminder]
                $(#[$marker])?
                $($keyword)? fn due(&mut self, _: &Context<Self>, due: &Reminder) -> Result<(), &'static str> {
                    self.0.push(due.name().to_owned());
                    if due.name() == "bad" { Err("refused") } else { Ok(()) }
                }

                fn on_reminder(&self) -> Vec<String> {
                    self.0.clone()
                }
            }

            let table: Vec<_> = Alarm::HANDLERS.iter().map(|it| (it.name, it.is_reminder)).collect();
            assert_eq!(table, [("on_reminder", false), ("due", true)]);

            let alarm = Alarm(Vec::new()).spawn();
            remind(&alarm, "good").await.unwrap();
            assert_eq!(remind(&alarm, "bad").await.unwrap_err().to_string(), "refused");
            assert_eq!(alarm.on_reminder().await.unwrap(), ["good", "bad"]);
        }
    };
}

runs_as_a_turn!(a_sync_reminder_hook_runs_as_a_turn, [], []);
runs_as_a_turn!(an_async_reminder_hook_runs_as_a_turn, [], [async]);
runs_as_a_turn!(a_blocking_reminder_hook_runs_as_a_turn, [blocking], []);

#[tokio::test]
async fn a_reminder_hook_needs_no_parameter_and_no_result() {
    #[derive(Actor)]
    struct Bare<T>(T);

    #[handlers]
    impl<T> Bare<T> {
        #[on_reminder]
        fn due(&self) {}
    }

    remind(&Bare(0).spawn(), "any").await.unwrap();
}
