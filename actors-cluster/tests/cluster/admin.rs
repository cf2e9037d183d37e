//! The admin API, from a client and from a silo that does not have the grain.

use crate::support::*;

#[tokio::test]
async fn a_client_finds_and_repairs_a_grain_wherever_it_is() {
    let world = World::patient();
    let silos = world.silos::<3>().await;
    let client = world.client().await;
    let admin = client.admin();
    for (key, silo) in (0..).zip(&silos) {
        silo.grain::<Counter>(key).note(0).await.unwrap();
    }
    assert_eq!(admin.grain_types().await.unwrap()[0].active, 3);
    assert_eq!(admin.keys("counter", "", None).await.unwrap().keys, ["0", "1", "2"]);

    for (key, silo) in (0..).zip(&silos) {
        let text = &key.to_string();
        let found = admin.locate("counter", text).await.unwrap();
        assert_eq!(Vec::from_iter(found.into_iter().map(|it| it.silo)), [Some(silo.address())]);
        admin.replace_state("counter", text, "40").await.unwrap();
        assert_eq!(silo.grain::<Counter>(key).note(0).await.unwrap(), 41);
        silos[0].admin().delete("counter", text).await.unwrap();
        assert_eq!(silo.grain::<Counter>(key).count().await.unwrap(), 0);
        assert!(admin.passivate("counter", text).await.unwrap());
        assert!(admin.locate("counter", text).await.unwrap().is_empty());
    }
    assert_eq!(
        failure(admin.replace_state("counter", "1", "\"a\"").await),
        (ErrorKind::Codec, false)
    );
}

#[tokio::test]
async fn no_call_sees_the_old_state_after_a_replacement_even_while_a_silo_leaves() {
    let world = World::patient();
    let [first, second, third] = world.silos().await;
    let client = world.client().await;
    homes(&third, 0..1).await;
    let mut callers = tokio::task::JoinSet::new();
    for counter in [&first, &second].map(|silo| silo.grain::<Counter>(0)) {
        callers.spawn(async move { while counter.note(0).await.is_ok() {} });
    }
    let leaving = third.shutdown();
    for million in 1..=30_u64 {
        let state = (million * 1_000_000).to_string();
        client.admin().replace_state("counter", "0", &state).await.unwrap();
        assert_eq!(second.grain::<Counter>(0).count().await.unwrap() / 1_000_000, million);
    }
    leaving.await.unwrap();
    assert!(callers.try_join_next().is_none(), "a call has failed");
}

#[tokio::test]
async fn a_stuck_grain_and_a_silo_that_does_not_answer_are_both_reported() {
    let world = World::patient();
    let [first, second, stalled] = world.silos().await;
    let admin = first.admin();
    second.grain::<Counter>(5).linger(1).tell().await.unwrap();
    let _stall = stalled.stall().await;

    let silos = admin.silos().await.unwrap();
    let problem =
        |silo: &Host| &silos.iter().find(|it| it.address == Some(silo.address())).unwrap().problem;
    says(problem(&stalled).as_ref().unwrap(), "did not answer");
    let (activity, missing) = tokio::join!(admin.activity(), admin.locate("counter", "6"));
    let activity = activity.unwrap();
    let stuck = activity.stuck.iter().find(|it| it.grain_type.is_some()).unwrap();
    assert_eq!(
        (stuck.key.as_deref(), &stuck.silo, activity.unanswered.len()),
        (Some("5"), &Some(second.address()), 1)
    );
    assert_eq!(missing.unwrap_err().kind(), ErrorKind::Timeout);
}
