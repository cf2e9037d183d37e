//! The promises that the simulation's small, well-formed runs do not reach.

use std::{sync::Arc, time::Duration};

use actors_grains::store::{GrainId, PARTITIONS};

use super::{view_format::*, *};
use crate::{MemoryMembership, Timings, membership::Snapshot, state::MembershipDriver};

pub(super) fn profile() -> Profile {
    Profile { address: "silo:1".into(), grain_types: vec!["account".into()], has_store: true }
}

pub(super) fn members(ids: impl IntoIterator<Item = SiloId>) -> Vec<Member> {
    let (status, timings) = (Status::Active, Timings::default());
    let member = |id| Member { id, status, profile: profile(), timings, complaints: Vec::new() };
    ids.into_iter().map(member).collect()
}

#[test]
fn partitions_move_only_as_far_as_balance_needs() {
    let mut view = View::default().successor(members([1]), 1, 0);
    for count in 2..20 {
        let next = view.successor(members(1..=count), 1, 0);
        let moved: Vec<_> = (0..PARTITIONS)
            .filter(|partition| view.ownership(*partition) != next.ownership(*partition))
            .collect();
        assert_eq!(moved.len() as u64, u64::from(PARTITIONS) / count);
        assert!(
            moved.iter().all(|partition| next.ownership(*partition) == Some((count, next.epoch)))
        );
        view = next;
    }
    let mut staying = view.members.clone();
    staying[0].status = Status::Leaving;
    let next = view.successor(staying, 1, 0);
    assert!((0..PARTITIONS).all(|partition| (view.owner(partition) == Some(1))
        == (view.ownership(partition) != next.ownership(partition))));
}

#[test]
fn a_view_at_every_limit_fits_and_one_past_them_is_refused() {
    let mut all = members((0..MAX_MEMBERS as u64).map(|id| u64::MAX - id));
    let grain_types: Vec<_> =
        (0..MAX_GRAIN_TYPES).map(|grain_type| format!("{grain_type:0128}")).collect();
    for member in &mut all {
        member.profile =
            Profile { address: "a".repeat(300), grain_types: grain_types.clone(), has_store: true };
        member.complaints = (0..MAX_COMPLAINTS as u64).map(|id| u64::MAX - id).collect();
    }
    let mut view = View::default().successor(all, 5, 1 << 60);
    assert!(View::decode(5, &view.encode().unwrap()).unwrap() == view);
    view.members.extend(members([1]));
    assert!(view.encode().unwrap_err().contains("257 silos"));
}

#[test]
fn decoders_survive_damaged_bytes() {
    let view = Arc::new(View::default().successor(members([1, 2]), 1, 0));
    let mut out = Vec::new();
    let mut directory = Directory::new(1, view.clone(), &mut out);
    let Some(Output::Send { message, .. }) = out.pop() else { panic!("no survey") };
    let mut random = fastrand::Rng::with_seed(1);
    for bytes in [view.encode().unwrap(), Message { to: 1, ..message }.encode()] {
        for _ in 0..300 {
            let (mut bytes, at) = (bytes.clone(), random.usize(..bytes.len().min(400)));
            assert!(
                View::decode(1, &bytes[..at]).is_err() && Message::decode(&bytes[..at]).is_err()
            );
            bytes[at] = random.u8(..);
            _ = View::decode(1, &bytes).map(|view| view.encode().unwrap());
            _ = Message::decode(&bytes).map(|message| directory.on_message(2, message, &mut out));
        }
    }
    let deep = [b"\x81\xa1x".as_slice(), &[0x91; 100_000]].concat();
    assert!(View::decode(1, &deep).is_err() && Message::decode(&deep).is_err());
}

#[test]
fn a_newer_or_damaged_view_is_reported_and_never_overwritten() {
    for (bytes, cause) in [(b"\x81\xa6format\x02".as_slice(), "format 2"), (b"junk", "unreadable")]
    {
        let mut agent = Agent::new(Timings::default(), Some(profile()), 1);
        for now in (0..30).map(Duration::from_secs) {
            assert!(matches!(agent.poll(now), Step::Call(BackendRequest::Read)));
            let snapshot = Snapshot::new(Some((1, bytes.to_vec())), <_>::default());
            agent.on_reply(now, Ok(BackendReply::Read(snapshot)), &mut Vec::new());
            assert!(agent.last_error().unwrap().contains(cause));
        }
    }
}

#[test]
fn a_rebuild_too_large_for_one_message_misses_nothing() {
    let first = Arc::new(View::default().successor(members([1]), 1, 0));
    let second = Arc::new(first.successor(members([1, 2]), 2, 0));
    let grains = (0..3000).map(|key| GrainId::new("big", format!("{key:01024}").into_bytes()));
    let mut out = Vec::new();
    let mut old = Directory::new(1, first, &mut out);
    grains.clone().for_each(|grain| old.register(grain, &mut out));
    out.clear();
    old.on_view(second.clone(), &mut out);
    let mut new = Directory::new(2, second.clone(), &mut out);
    let moved: Vec<_> = grains.filter(|grain| second.owner(grain.partition()) == Some(2)).collect();
    moved.iter().for_each(|grain| new.register(grain.clone(), &mut out));
    let mut refused = 0;
    while let Some(output) = out.pop() {
        match output {
            Output::Send { to, message } => {
                let (directory, from) = if to == 1 { (&mut old, 2) } else { (&mut new, 1) };
                directory.on_message(from, Message::decode(&message.encode()).unwrap(), &mut out);
            }
            Output::Refused { winner: 1, .. } => refused += 1,
            other => panic!("{other:?}"),
        }
    }
    assert!(refused == moved.len() && refused * 1024 > MAX_BYTES);
}

#[tokio::test]
async fn the_driver_joins_leaves_and_quits() {
    let (sender, mut events) = tokio::sync::mpsc::unbounded_channel();
    let (backend, on_event) =
        (Arc::new(MemoryMembership::default()), move |event, _| _ = sender.send(event));
    let driver = MembershipDriver::start(
        "shop".into(),
        backend,
        Timings::default(),
        Some(profile()),
        on_event,
    );
    assert!(matches!(events.recv().await, Some(Event::View(view)) if view.epoch == 0));
    let Some(Event::Joined { id, .. }) = events.recv().await else { panic!("it did not join") };
    assert!(matches!(events.recv().await, Some(Event::Permit { .. })));
    driver.leave().await;
    driver.quit().await;
    let mut statuses = Vec::new();
    while let Some(event) = events.recv().await {
        if let Event::View(view) = event {
            statuses.push(view.member(id).map(|member| member.status));
        }
    }
    assert_eq!((statuses, driver.last_error()), (vec![Some(Status::Leaving), None], None));
}
