//! What a call's error says.

use std::error::Error;

use actors_core::prelude::*;

use crate::support::*;

async fn panicked() -> (AskError, TellError) {
    let (actor, _) = recorder(Options::new().name("eu"));
    let asked = actor.explode().await.unwrap_err();
    actor.stopped().await;
    (asked, actor.push(1).try_tell().unwrap_err())
}

#[tokio::test(start_paused = true)]
async fn an_error_names_the_actor_the_handler_and_the_cause() {
    let (asked, told) = panicked().await;
    assert_eq!((asked.actor(), asked.handler()), ("Recorder", "explode"));
    assert_eq!((told.actor(), told.handler()), ("Recorder", "push"));
    for part in ["Recorder", "eu", "explode", "boom"] {
        assert!(asked.to_string().contains(part), "{asked}");
    }
    for source in [asked.source(), told.source()] {
        assert_eq!(source.unwrap().downcast_ref::<Failure>().unwrap().message(), "boom");
    }
    assert_eq!(AskError::from(told.clone()).to_string(), told.to_string());
}

#[tokio::test(start_paused = true)]
async fn an_error_printed_with_its_sources_gives_each_cause_once() {
    #[derive(Debug)]
    struct NoConfig(std::io::Error);

    impl std::fmt::Display for NoConfig {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("no config")
        }
    }

    impl Error for NoConfig {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(&self.0)
        }
    }

    #[derive(Actor)]
    struct Unready;

    #[handlers]
    impl Unready {
        #[on_start]
        fn start(&mut self) -> Result<(), NoConfig> {
            Err(NoConfig(std::io::Error::other("no disk")))
        }

        fn ping(&self) {}
    }

    #[track_caller]
    fn assert_once(error: &(dyn Error + 'static), causes: &[&str]) {
        let chain = std::iter::successors(Some(error), |&error| error.source());
        let chain = chain.map(ToString::to_string).collect::<Vec<_>>().join(": ");
        assert!(causes.iter().all(|cause| chain.matches(cause).count() == 1), "{chain}");
        assert!(error.to_string().contains(causes[0]), "{error}");
    }

    let (asked, told) = panicked().await;
    assert_once(&asked, &["boom"]);
    assert_once(&told, &["boom"]);
    assert_once(&recorder(Options::new()).0.push(1).blocking_ask().unwrap_err(), &["would block"]);
    let unready = Unready.spawn();
    let asked = unready.ping().await.unwrap_err();
    assert_once(&asked, &["no config", "no disk"]);
    let start = asked.source().unwrap().downcast_ref::<actors_core::StartError>().unwrap();
    assert!(start.failure().source().unwrap().is::<NoConfig>());
}

#[test]
fn a_made_up_error_keeps_its_kind_and_whether_it_may_have_run() {
    use ErrorKind::*;
    let local = [Full, Dropped, Stopped, Timeout, Panicked, StartFailed, Deadlock, WouldBlock];
    for kind in local.into_iter().chain([Aborted, Storage, Unreachable, Codec, Unsupported]) {
        for ran in [false, true] {
            assert_eq!(fault(Err::<(), _>(AskError::new(kind, ran))), (kind, ran));
            assert_eq!(fault(Err::<(), _>(TellError::new(kind, ran))), (kind, ran));
            assert!(AskError::new(kind, ran).to_string().contains(&kind.to_string()));
        }
    }
}

#[cfg(feature = "serde")]
mod over_serde {
    use super::*;

    #[derive(Actor)]
    struct Broken(Act);

    #[handlers]
    impl Broken {
        #[on_start]
        fn start(&mut self) -> std::io::Result<()> {
            self.0.perform("no config")
        }
    }

    fn round_trip<E: Error + serde::Serialize + serde::de::DeserializeOwned>(error: &E) -> E {
        let copy: E = serde_json::from_str(&serde_json::to_string(error).unwrap()).unwrap();
        assert_eq!(copy.to_string(), error.to_string());
        copy
    }

    #[tokio::test(start_paused = true)]
    async fn errors_survive_a_round_trip() {
        let (asked, told) = panicked().await;
        assert_eq!(fault(Err::<(), _>(round_trip(&asked))), (ErrorKind::Panicked, true));
        assert_eq!(fault(Err::<(), _>(round_trip(&told))), (ErrorKind::Stopped, false));
        round_trip(&AskError::new(ErrorKind::Codec, true));
        for act in [Act::Fail, Act::Panic] {
            let error = Broken(act).spawn().started().await.unwrap_err();
            assert_eq!(round_trip(&error).failure().is_panic(), act == Act::Panic);
        }
    }
}

#[test]
fn an_http_status_says_whether_a_retry_is_safe() {
    let status = |kind, may_have_run| AskError::new(kind, may_have_run).http_status();
    assert_eq!(status(ErrorKind::Timeout, false), 503);
    assert_eq!(status(ErrorKind::Timeout, true), 504);
    assert_eq!(status(ErrorKind::Panicked, true), 500);
    for kind in [ErrorKind::Codec, ErrorKind::WouldBlock, ErrorKind::Unsupported] {
        assert_eq!(status(kind, false), 500);
    }
}
