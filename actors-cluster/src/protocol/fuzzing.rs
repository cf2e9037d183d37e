//! The decoders of views and directory messages, and the code that trusts them, for `fuzz/`.

use std::sync::{Arc, LazyLock};

use actors_grains::store::GrainId;
use serde::{Deserialize, de::IgnoredAny};

use super::{Directory, Message, Output, View};

static VIEW: LazyLock<Arc<View>> =
    LazyLock::new(|| View::decode(1, include_bytes!("../../tests/samples/1/view")).unwrap().into());

/// The directory of a member that wants one grain.
fn directory_in(view: &Arc<View>, out: &mut Vec<Output>) -> Directory {
    let me = view.members.first().map_or(0, |member| member.id);
    let mut directory = Directory::new(me, Arc::clone(view), out);
    directory.register(GrainId::new("account", *b"\xa5alice"), out);
    directory
}

/// A stored view.
pub fn view(bytes: &[u8]) {
    let Ok(view) = View::decode(1, bytes).map(Arc::new) else { return };
    assert_eq!(View::decode(1, &view.encode().unwrap()).as_ref(), Ok(&*view));
    let next = view.successor(view.members.to_vec(), 2, 0);
    assert!(next.follows(&view));
    // It fails at the last epoch.
    if let Ok(written) = next.encode() {
        assert_eq!(View::decode(2, &written).as_ref(), Ok(&next));
    }
    let out = &mut Vec::new();
    directory_in(&view, out).on_view(next.into(), out);
}

/// Directory messages, one after another, which a member gets from each of its peers.
pub fn directory(mut bytes: &[u8]) {
    let mut messages = Vec::new();
    while let Ok(message) = Message::decode(bytes) {
        assert_eq!(Message::decode(&message.encode()).as_ref(), Ok(&message));
        messages.push(message);
        IgnoredAny::deserialize(&mut rmp_serde::Deserializer::new(&mut bytes)).unwrap();
    }
    if messages.is_empty() {
        return;
    }
    let (out, [me, peers @ ..]) = (&mut Vec::new(), &VIEW.members[..]) else { unreachable!() };
    let mut directory = directory_in(&VIEW, out);
    for message in messages {
        for peer in peers {
            directory.on_message(peer.id, Message { to: me.id, ..message.clone() }, out);
        }
    }
    directory.tick(out);
    for output in out {
        if let Output::Send { message, .. } = output {
            assert_eq!(Message::decode(&message.encode()).as_ref(), Ok(&*message));
        }
    }
}
