//! Every directory message, and a view, against the samples of every version.

use std::time::Duration;

use actors_grains::store::{GrainId, PARTITIONS};

use super::{
    Member, Message, Profile, Status, View,
    message::{Body, Claim},
};
use crate::{Timings, samples};

#[test]
fn each_directory_message_matches_its_samples() {
    let claim = || Claim { grain: GrainId::new("account", *b"\xa5alice"), serial: 70_000 };
    let other = Claim { grain: GrainId::new("棚", [0xcc, 0xff]), serial: 1 };
    let survey = |page, after| Body::Survey { round: 8, page, partitions: vec![0, 1023], after };
    let claims = vec![claim(), other];
    for (name, body) in [
        ("register", Body::Register { claim: claim(), term: 7 }),
        ("grant", Body::Grant { claim: claim(), term: 7 }),
        ("refuse", Body::Refuse { claim: claim(), term: 7, winner: u64::MAX }),
        ("release", Body::Release { claim: claim(), term: 7 }),
        ("released", Body::Released { claim: claim() }),
        ("survey", survey(0, None)),
        ("survey-after", survey(1, Some(claim()))),
        ("holdings", Body::Holdings { round: 8, page: 1, claims, is_last: true }),
        ("outdated", Body::Outdated),
    ] {
        let message = Message { epoch: 9, to: 2, body };
        for sample in samples::pinned(&format!("directory/{name}"), &message.encode()) {
            assert_eq!(Message::decode(&sample).as_ref(), Ok(&message));
        }
    }
}

/// The tests of the backends join this view. So nothing can listen at its addresses, and its
/// members are slow to be evicted.
fn view() -> View {
    let [heartbeat, permit, eviction] = [2, 3000, 3600].map(Duration::from_secs);
    let member = |id, status, address: &str, grain_types: &[&str], complaints| {
        let grain_types = Vec::from_iter(grain_types.iter().map(|name| (*name).to_owned()));
        let profile = Profile {
            address: address.to_owned(),
            has_store: !grain_types.is_empty(),
            grain_types,
        };
        Member {
            id,
            status,
            profile,
            timings: Timings::new(heartbeat, permit, eviction),
            complaints,
        }
    };
    let ownership = |partition| if partition % 3 == 0 { (u64::MAX, 7) } else { (2, 9) };
    View {
        tag: Some(-5),
        lineage: 0x0102_0304_0506_0708,
        epoch: 9,
        history: vec![(7, i64::MAX), (8, i64::MIN)],
        streak: 2,
        members: vec![
            member(u64::MAX, Status::Active, "127.0.0.1:0", &["account", "棚"], vec![3]),
            member(2, Status::Active, "[::1]:0", &["棚"], vec![]),
            member(3, Status::Leaving, "127.0.0.3:0", &["account"], vec![]),
            member(4, Status::Condemned, "127.0.0.4:0", &[], vec![]),
        ],
        partitions: (0..PARTITIONS).map(ownership).collect(),
    }
}

#[test]
fn a_view_matches_its_samples() {
    for sample in samples::pinned("view", &view().encode().unwrap()) {
        assert_eq!(View::decode(-5, &sample), Ok(view()));
    }
}
