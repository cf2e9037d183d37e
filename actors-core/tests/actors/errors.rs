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
        let texts = |it: &E| (it.to_string(), it.source().map(ToString::to_string));
        assert_eq!(texts(&copy), texts(error));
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
