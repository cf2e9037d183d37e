//! The forms of a hook, and `cfg` on hooks, handlers, markers and arguments.

use actors_core::prelude::*;
use std::{sync::mpsc, thread};

macro_rules! hooks_run_in_order {
    ($test:ident, [$($marker:meta)?], [$($keyword:tt)?], on_test_thread: $expected:expr) => {
        #[tokio::test]
        async fn $test() {
            #[derive(Actor)]
            struct Hooked(mpsc::Sender<(&'static str, thread::ThreadId)>);

            impl Hooked {
                fn note(&self, hook: &'static str) {
                    self.0.send((hook, thread::current().id())).unwrap();
                }
            }

            #[handlers]
            impl Hooked {
                #[on_start]
                $(#[$marker])?
                $($keyword)? fn on_start(&mut self, _: &Context<Self>) -> std::io::Result<()> {
                    self.note("start");
                    Ok(())
                }

                #[on_error]
                $(#[$marker])?
                $($keyword)? fn failed(&self, _: &Context<Self>, _: &Failure) -> Directive {
                    self.note("error");
                    Directive::Stop
                }

                #[on_stop]
                $(#[$marker])?
                $($keyword)? fn finish(&mut self, _: &StopReason, _: &Context<Self>) {
                    self.note("stop");
                }

                fn fail(&self) -> Result<(), &'static str> {
                    Err("no")
                }
            }

            let (notes, noted) = mpsc::channel();
            let hooked = Hooked(notes).spawn();
            hooked.fail().tell().await.unwrap();
            hooked.stopped().await;
            let here = thread::current().id();
            let noted: Vec<_> = noted.try_iter().map(|(hook, id)| (hook, id == here)).collect();
            assert_eq!(noted, ["start", "error", "stop"].map(|hook| (hook, $expected)));
        }
    };
}

hooks_run_in_order!(sync_hooks_run_on_the_actors_thread, [], [], on_test_thread: true);
hooks_run_in_order!(async_hooks_run_on_the_actors_thread, [], [async], on_test_thread: true);
hooks_run_in_order!(blocking_hooks_run_on_the_pool, [blocking], [], on_test_thread: false);

#[tokio::test]
async fn only_what_is_configured_in_counts() {
    #[derive(Actor)]
    struct Gated(u8);

    #[handlers]
    impl Gated {
        #[cfg(not(test))]
        #[on_start]
        fn start(&mut self, _: Missing) {}

        #[cfg_attr(test, inline, cfg_attr(all(test, true), on_start))]
        fn start(&mut self) {
            self.0 = 1;
        }

        #[cfg_attr(test, cfg(not(test)))]
        fn add(self) -> &Missing {}

        #[cfg(test)]
        fn add(&self, #[cfg(not(test))] gone: Missing, #[cfg(test)] kept: u8) -> u8 {
            self.0 + kept
        }

        #[cfg_attr(test, blocking)]
        fn pooled(&self) -> thread::ThreadId {
            thread::current().id()
        }

        #[cfg_attr(not(test), blocking)]
        fn inline(&self) -> thread::ThreadId {
            thread::current().id()
        }
    }

    let gated = Gated(0).spawn();
    assert_eq!(gated.add(2).await.unwrap(), 3);
    assert_ne!(gated.pooled().await.unwrap(), thread::current().id());
    assert_eq!(gated.inline().await.unwrap(), thread::current().id());
}

#[tokio::test]
async fn skip_abandoned_applies_to_the_marked_handler_alone() {
    #[derive(Actor)]
    struct Tally(u8);

    #[handlers]
    impl Tally {
        #[skip_abandoned]
        fn optional(&mut self) {
            self.0 += 10;
        }

        fn required(&mut self) -> u8 {
            self.0 += 1;
            self.0
        }
    }

    let tally = Tally(0).spawn();
    assert!(futures::poll!(Box::pin(tally.optional())).is_pending());
    assert!(futures::poll!(Box::pin(tally.required())).is_pending());
    assert_eq!(tally.required().await.unwrap(), 2);
}
