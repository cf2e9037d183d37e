//! The arguments of a call, with the errors that can travel as values.

#![no_main]

use actors_core::__private::macros::Wire;
use actors_grains::{
    __private::{Arguments, MessagePack},
    prelude::*,
};

#[derive(Actor, Grain)]
struct Desk;

#[handlers]
impl Desk {
    fn file(&self, _name: &str, _counts: Vec<u64>, _note: Option<bool>) {}

    fn complain(&self, _errors: (AskError, TellError, StartError)) {}
}

fn read(handler: usize, mut bytes: &[u8]) -> Option<DeskMessage> {
    <Desk as Wire<MessagePack>>::read_message(handler, &mut bytes).ok()
}

fn write(message: &DeskMessage) -> Vec<u8> {
    let mut arguments = Arguments::default();
    <Desk as Wire<MessagePack>>::write_arguments(message, &mut arguments).unwrap();
    arguments.bytes
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for handler in 0..2 {
        let Some(message) = read(handler, bytes) else { continue };
        let written = write(&message);
        assert_eq!(write(&read(handler, &written).unwrap()), written);
        if let DeskMessage::Complain { _errors: (ask, tell, start) } = message {
            assert!(format!("{ask} {tell:?} {start}").contains(ask.handler()));
        }
    }
});
