//! Every frame, against the samples of every version.

mod calls;

use actors_core::ErrorKind::*;
use actors_grains::__private::Op;
use serde::Serialize;

use super::{ABANDONABLE, CallFrame, Checked, ToCaller, ToHost, decode, encode};
use crate::samples;

const TRACE: &str = "00-000102030405060708090a0b0c0d0e0f-00000000000000a1-01 shop=1,bank=x y";

fn encoded(frame: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    encode(frame, &mut bytes);
    bytes
}

fn without_length(sample: &[u8]) -> &[u8] {
    let (length, body) = sample.split_first_chunk().unwrap();
    assert_eq!(u32::from_be_bytes(*length) as usize, body.len());
    body
}

/// Frames have no `PartialEq`, but only equal ones encode alike.
fn to_host(name: &str, frame: &ToHost<'_>) {
    for sample in samples::pinned(&format!("to-host/{name}"), &encoded(frame)) {
        let read: ToHost<'_> = decode(without_length(&sample)).unwrap();
        assert_eq!(encoded(&read), encoded(frame), "{name}");
    }
}

fn to_caller(name: &str, frame: &ToCaller<'_>) {
    for sample in samples::pinned(&format!("to-caller/{name}"), &encoded(frame)) {
        let read: ToCaller<'_> = decode(without_length(&sample)).unwrap();
        assert_eq!(encoded(&read), encoded(frame), "{name}");
    }
}

fn call<'a>(op: Op, handler: &'a str, arguments: &'a [u8]) -> CallFrame<'a> {
    let (grain_type, key) = ("shelf", b"\x92\xa3\xe6\xa3\x9a\x07");
    CallFrame {
        op,
        grain_type,
        key,
        handler,
        arguments,
        timeout_ms: None,
        from_a_turn: false,
        trace: "",
    }
}

#[test]
fn each_frame_to_a_host_matches_its_samples() {
    let arguments = calls::arguments();
    let ask = call(Op::Ask, "stock", &arguments);
    let ask = CallFrame { timeout_ms: Some(600_000), from_a_turn: true, trace: TRACE, ..ask };
    to_host("ask", &ToHost::Call(1, ask));
    to_host("tell", &ToHost::Call(2, call(Op::Tell, "stock", &arguments)));
    to_host("start", &ToHost::Call(3, call(Op::Start, "", &[])));
    to_host("stop", &ToHost::Call(4, call(Op::Stop, "", &[])));
    to_host("kill", &ToHost::Call(5, call(Op::Kill, "", &[])));
    to_host("remind", &ToHost::Call(u64::MAX, call(Op::Remind, "restock", &[])));
    to_host("directory", &ToHost::Directory(b"\x83\xa5epoch\x09\xa2to\x02\xa4body\xa8Outdated"));
    to_host("reminder", &ToHost::Reminder);
    to_host("ping", &ToHost::Ping { epoch: 300 });
    to_host("abandon", &ToHost::Abandon(ABANDONABLE | 7));
    to_host("check", &ToHost::Check { marker: Some(-5), dial_back: Some(("silo-1:7000", 9)) });
    to_host("check-from-client", &ToHost::Check { marker: None, dial_back: None });
}

#[test]
fn each_frame_to_a_caller_matches_its_samples() {
    to_caller("done", &ToCaller::Done(1, b"\x81\xa2Ok\x05"));
    to_caller("done-empty", &ToCaller::Done(2, &[]));
    to_caller("elsewhere", &ToCaller::Elsewhere(3, Some(u64::MAX)));
    to_caller("elsewhere-unknown", &ToCaller::Elsewhere(4, None));
    to_caller("pong", &ToCaller::Pong { epoch: 300, activations: 70_000 });
    to_caller("bye", &ToCaller::Bye);
    for (name, has_marker, unreachable) in
        [("checked", Ok(true), None), ("checked-in-vain", Err("no disk"), Some("no route"))]
    {
        let (has_marker, unchecked) = (Some(has_marker), vec![2, u64::MAX]);
        let checked = Checked { beat: 41, has_marker, unreachable, unchecked };
        to_caller(name, &ToCaller::Checked(checked));
    }
    let not_run = [Full, Dropped, Stopped, StartFailed, Deadlock, WouldBlock, Unsupported];
    for kind in not_run.into_iter().chain([Timeout, Panicked, Aborted, Storage, Unreachable, Codec])
    {
        let may_have_run = !not_run.contains(&kind);
        let cause = may_have_run.then_some("a cause, 原因");
        let failed = ToCaller::Failed { id: 5, kind, may_have_run, cause };
        to_caller(&format!("failed-{kind:?}").to_lowercase(), &failed);
    }
}

#[test]
fn an_error_kind_of_a_later_release_fails_only_its_call() {
    let read = decode(b"\x81\xa6Failed\x94\x07\xa9Throttled\xc3\xa4slow").unwrap();
    assert!(matches!(
        read,
        ToCaller::Failed { id: 7, kind: Unsupported, may_have_run: true, cause: Some("slow") }
    ));
}
