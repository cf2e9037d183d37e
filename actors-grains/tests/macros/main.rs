//! `#[derive(Grain)]`: what it accepts and refuses.

mod linted;

use actors_grains::prelude::*;

mod facade {
    pub(crate) use actors_grains as grains;
}

struct Socket(u8);

#[derive(Actor, Grain)]
#[grain(crate = facade::grains, local, key = u8)]
struct Session(#[state] Stored<u8>);

#[handlers]
impl Session {
    fn swap(&mut self, socket: Socket) -> Socket {
        Socket(std::mem::replace(&mut *self.0, socket.0))
    }

    fn fail(&self) -> Result<u8, Box<dyn std::error::Error + Send + Sync>> {
        Err("no".into())
    }
}

#[tokio::test]
async fn a_boxed_error_crosses_a_call_to_a_grain_in_a_spawned_task() {
    let task = tokio::spawn(async {
        let builder = Silo::builder().store(MemoryStore::new());
        let silo = builder.grain(|state, _| Session(state)).start().await.unwrap();
        tokio::try_join!(silo.grain::<Session>(1).fail(), silo.grain::<Session>(2).fail())
    });
    assert!(matches!(task.await.unwrap(), Ok((Err(_), Err(_)))));
}

#[tokio::test]
async fn a_local_grain_takes_any_argument_under_any_path_of_the_crate() {
    let builder = Silo::builder().store(MemoryStore::new());
    let silo = builder.grain(|state, _| Session(state)).start().await.unwrap();
    silo.grain::<Session>(1).swap(Socket(7)).await.unwrap();
    assert_eq!(silo.grain::<Session>(1).swap(Socket(8)).await.unwrap().0, 7);
}

#[derive(Actor, Grain)]
struct Large(#[state(verify = false)] Stored<Vec<u8>>);

#[handlers]
impl Large {}

#[derive(Actor, Grain)]
struct Small(#[state(verify = true)] Stored<u8>);

#[handlers]
impl Small {}

#[test]
fn state_is_verified_unless_it_opts_out() {
    let settings = [Session::__GRAIN, Small::__GRAIN, Large::__GRAIN];
    assert_eq!(settings.map(|settings| settings.verify), [true, true, false]);
}

/// Set `TRYBUILD=overwrite` to record the messages anew.
#[test]
fn each_misuse_is_reported_at_the_users_own_token() {
    trybuild::TestCases::new().compile_fail("tests/macros/ui/*.rs");
}
