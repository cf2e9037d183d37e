//! Both sides of the limits on membership and the directory, with the default timings.

use std::{sync::Arc, time::Duration};

use actors_grains::store::{GrainId, PARTITIONS};
use serde::de::IgnoredAny;

use super::{
    message::{Body, Claim},
    tests::{members, profile},
    *,
};
use crate::{Timings, membership::Snapshot};

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A silo that joins members who never beat, on a backend that answers at once.
struct Newcomer {
    agent: Agent,
    view: View,
    events: Vec<Event>,
}

impl Newcomer {
    fn after(time: Duration, others: u64, profile: Profile) -> Self {
        let mut view = View::default().successor(members(1..=others), 1, 0);
        let mut agent = Agent::new(Timings::default(), Some(profile), 1);
        agent.approval = JoinApproval::Sponsored(1);
        let (mut now, mut events) = (Duration::ZERO, Vec::new());
        while now <= time {
            let reply = match agent.poll(now) {
                Step::Sleep(until) => {
                    now = until;
                    continue;
                }
                Step::Call(BackendRequest::Read) => {
                    let stored = view.tag.zip(view.encode().ok());
                    BackendReply::Read(Snapshot::new(stored, <_>::default()))
                }
                Step::Call(BackendRequest::Beat { .. }) => BackendReply::Written(true),
                Step::Call(BackendRequest::Change(change)) => {
                    view = View::decode(change.tag(), change.view()).unwrap();
                    BackendReply::Written(true)
                }
                Step::Done => unreachable!("it was not told to quit"),
            };
            agent.on_reply(now, Ok(reply), &mut events);
        }
        Self { agent, view, events }
    }
}

#[test]
fn a_view_takes_256_silos_512_types_and_addresses_of_300_bytes() {
    for past in [0, 1] {
        // The others host one more type.
        let grain_types = (0..511 + past).map(|grain_type| grain_type.to_string()).collect();
        for (others, profile, cause) in [
            (255 + past as u64, profile(), "257 silos"),
            (1, Profile { grain_types, ..profile() }, "513 grain types"),
            (1, Profile { address: "a".repeat(300 + past), ..profile() }, "301 bytes"),
        ] {
            let Newcomer { agent, view, .. } = Newcomer::after(ms(0), others, profile);
            assert_eq!(view.members.len() as u64 > others, past == 0, "{cause}");
            assert_eq!(agent.last_error().is_some_and(|error| error.contains(cause)), past == 1);
        }
    }
}

#[test]
fn a_heartbeat_gives_a_permit_of_8_seconds_and_10_of_silence_evict() {
    for (time, members, permit) in [(9999, 2, 16_000), (10_000, 1, 18_000)] {
        let Newcomer { view, events, .. } = Newcomer::after(ms(time), 1, profile());
        let last_permit = events.iter().rev().find_map(|event| match event {
            Event::Permit { until } => Some(*until),
            _ => None,
        });
        assert_eq!((view.members.len(), last_permit), (members, Some(ms(permit))));
    }
}

#[test]
fn heartbeats_on_request_come_4_at_once_and_then_8_a_heartbeat() {
    let Newcomer { mut agent, view, .. } = Newcomer::after(ms(999), 0, profile());
    let (mut now, mut beats) = (ms(1000), Vec::new());
    while now < ms(2000) {
        agent.beat_soon();
        let reply = match agent.poll(now) {
            Step::Call(BackendRequest::Beat { .. }) => {
                beats.push(now.as_millis());
                BackendReply::Written(true)
            }
            Step::Call(_) => {
                BackendReply::Read(Snapshot::new(view.tag.zip(view.encode().ok()), <_>::default()))
            }
            _ => {
                now += ms(1);
                continue;
            }
        };
        agent.on_reply(now, Ok(reply), &mut Vec::new());
    }
    assert_eq!(beats, [1000, 1000, 1000, 1000, 1250, 1500, 1750]);
}

#[test]
fn timings_are_taken_up_to_their_bounds() {
    for (timings, fits) in [
        ([10, 20, 22], true),
        ([9, 20, 22], false),
        ([10, 19, 22], false),
        ([10, 20, 21], false),
        ([60_000, 200_000, 3_600_000], true),
        ([60_001, 200_000, 3_600_000], false),
        ([60_000, 200_000, 3_600_001], false),
    ] {
        let [heartbeat, permit, eviction] = timings.map(ms);
        assert_eq!(Timings::new(heartbeat, permit, eviction).check().is_ok(), fits, "{timings:?}");
    }
}

#[test]
fn a_view_or_a_message_has_1_mib_and_16_levels() {
    for (past, fits) in [(0, true), (1, false)] {
        let long = rmp_serde::to_vec(&"x".repeat((1 << 20) - 5 + past)).unwrap();
        let deep = [vec![0x91; 16 + past], vec![0]].concat();
        assert_eq!([&long, &deep].map(|bytes| decode::<IgnoredAny>(bytes).is_ok()), [fits; 2]);
    }
}

/// Silo 2, which waits for silo 1 to report on the partitions that it has gained.
fn rebuilding() -> (Directory, Arc<View>) {
    let view = Arc::new(View::default().successor(members([1, 2]), 1, 0));
    (Directory::new(2, view.clone(), &mut Vec::new()), view)
}

fn sent(out: &[Output], is_wanted: fn(&Body) -> bool) -> usize {
    let counts = |output: &&Output| matches!(output, Output::Send { message, .. } if is_wanted(&message.body));
    out.iter().filter(counts).count()
}

#[test]
fn a_rebuild_keeps_256_requests_for_a_partition() {
    let ((mut directory, view), mut out) = (rebuilding(), Vec::new());
    let mut grains = (0..=u8::MAX).map(|key| GrainId::new("account", [key]));
    let grain = grains.find(|grain| view.owner(grain.partition()) == Some(2)).unwrap();
    let register =
        |serial| Body::Register { claim: Claim { grain: grain.clone(), serial }, term: 1 };
    let report = Body::Holdings { round: 1, page: 0, claims: Vec::new(), is_last: true };
    for (bodies, grants) in
        [((0..257).map(register).chain([report]).collect(), 256), (vec![register(256)], 257)]
    {
        for body in bodies {
            directory.on_message(1, Message { epoch: 1, to: 2, body }, &mut out);
        }
        assert_eq!(sent(&out, |body| matches!(body, Body::Grant { .. })), grants);
    }
}

/// There are four ticks to a heartbeat.
#[test]
fn messages_wait_for_a_newer_view_up_to_8_mib_and_two_heartbeats() {
    const HALF: usize = 4 << 20;
    for (second, ticks, answered) in [(HALF, 8, 2), (HALF + 2, 0, 1), (HALF, 9, 0)] {
        let ((mut directory, view), mut out) = (rebuilding(), Vec::new());
        for weight in [HALF, second] {
            let partitions = vec![PARTITIONS; (weight - size_of::<Message>()) / 2];
            let body = Body::Survey { round: 2, page: 0, partitions, after: None };
            directory.on_message(1, Message { epoch: 2, to: 2, body }, &mut out);
        }
        (0..ticks).for_each(|_| directory.tick(&mut out));
        directory.on_view(Arc::new(view.successor(members([1, 2]), 2, 0)), &mut out);
        assert_eq!(sent(&out, |body| matches!(body, Body::Holdings { .. })), answered);
    }
}
