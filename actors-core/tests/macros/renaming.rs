//! `#[actor(message = .., handle = ..)]`, and the scopes in which a block finds them.

use actors_core::prelude::*;

mod protocol {
    #[derive(Debug, PartialEq)]
    pub(super) struct RoomMessage(pub(super) u8);
    pub(super) struct RoomHandle;
}

use protocol::*;

struct ChatMessage(u8);
struct ChatHandle(u8);

// Before the type, since the order must not matter.
#[handlers]
impl Chat {
    fn post(&mut self, message: ChatMessage, from: ChatHandle) -> u8 {
        message.0 + from.0
    }
}

#[derive(Actor)]
#[actor(message = ChatCall, handle = ChatClient)]
struct Chat;

#[tokio::test]
async fn renamed_types_leave_their_names_to_the_user() {
    let chat: ChatClient = Chat.spawn();
    assert_eq!(chat.post(ChatMessage(1), ChatHandle(2)).await.unwrap(), 3);
    assert!(format!("{chat:?}").starts_with("ChatClient("));
    let call = ChatCall::Post { message: ChatMessage(1), from: ChatHandle(2) };
    assert_eq!(format!("{call:?}"), "Post");
}

#[derive(Actor)]
#[actor(message = RoomCall)]
#[actor(handle = RoomClient)]
struct Room<T>(T);

#[handlers]
impl<T: Copy> Room<T> {
    #[cfg(test)]
    fn echo(&self, message: RoomMessage, _: RoomHandle) -> (RoomMessage, T) {
        (message, self.0)
    }
}

#[tokio::test]
async fn they_hide_nothing_that_a_glob_imports() {
    let room: RoomClient<char> = Room('a').spawn();
    assert_eq!(room.echo(RoomMessage(1), RoomHandle).await.unwrap(), (RoomMessage(1), 'a'));
}

mod state {
    #[derive(actors_core::Actor)]
    #[actor(handle = Remote)]
    pub(super) struct ByPath;

    #[derive(actors_core::Actor)]
    #[actor(message = Request)]
    pub(super) struct Imported;
}

use state::{Imported, ImportedHandle};

#[handlers]
impl state::ByPath {
    fn get(&self) {}
}

#[handlers]
impl Imported {
    fn get(&self) {}
}

#[tokio::test]
async fn a_block_in_another_module_finds_the_names() {
    let remote: state::Remote = state::ByPath.spawn();
    remote.get().await.unwrap();
    Imported.spawn().get().await.unwrap();
    assert_eq!(format!("{:?}", Request::Get {}), "Get");
}

mod outer {
    use actors_core::prelude::*;

    /// Has the name of a type in the prelude.
    #[derive(Actor)]
    struct Registry;

    #[handlers]
    impl Registry {
        fn depth(&self) -> u8 {
            0
        }
    }

    mod inner {
        #[allow(unused_imports)]
        use super::*;

        #[derive(Actor)]
        pub(super) struct Registry;

        #[handlers]
        impl Registry {
            pub(super) fn depth(&self) -> u8 {
                1
            }
        }
    }

    #[tokio::test]
    async fn an_actor_may_shadow_another_of_its_name() {
        assert_eq!(self::Registry.spawn().depth().await.unwrap(), 0);
        assert_eq!(inner::Registry.spawn().depth().await.unwrap(), 1);

        #[derive(Actor)]
        struct Registry;

        #[handlers]
        impl Registry {
            fn depth(&self) -> u8 {
                2
            }
        }

        assert_eq!(Registry.spawn().depth().await.unwrap(), 2);
    }
}
