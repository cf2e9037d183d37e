//! Silos and clients whose databases are copies of a running cluster's.

use actors_grains::Store;

use crate::support::*;

async fn copy_of(live: &World) -> World {
    let copy = World::hasty();
    copy.backend.restore(live.backend.dump().await);
    copy
}

fn ids(silo: &Host) -> Vec<u64> {
    silo.status().members().iter().map(|member| member.id()).collect()
}

#[tokio::test]
async fn a_copy_of_the_membership_is_refused_however_fresh_it_is() {
    let live = World::patient();
    let _silos: [_; 2] = live.silos().await;
    for _ in 0..3 {
        let copy = copy_of(&live).await;
        let error = Client::connect(copy.cluster(&Switch::default())).await.unwrap_err();
        says(&error.to_string(), "membership database is a copy");
        says(&error.to_string(), "use a cluster name other than \"test\"");

        // Even with the live store.
        let copy = copy_of(&live).await;
        let silo = live.builder(9, copy.cluster(&Switch::default())).start();
        says(&soon(silo).await.unwrap_err().to_string(), "membership database is a copy");
    }
}

#[tokio::test]
async fn a_silo_with_another_store_never_enters_the_view() {
    let (live, other) = (World::patient(), World::patient());
    let [_one, _other] = live.silos().await;
    let before = live.backend.dump().await;
    let silo = other.builder(9, live.cluster(&Switch::default())).start();
    says(&soon(silo).await.unwrap_err().to_string(), "store is a copy");
    let views = [before, live.backend.dump().await];
    let views =
        join_all(views.iter().map(|backend| actors_cluster::Membership::read(backend, "test")))
            .await;
    assert_eq!(views[0].as_ref().unwrap().view(), views[1].as_ref().unwrap().view());
    for store in [&live.store, &other.store] {
        assert!(store.keys("actors.marker", None, 1).await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn a_member_without_a_store_does_not_vouch_for_one() {
    let (live, other) = (World::patient(), World::patient());
    let bare = || Silo::builder().cluster(live.cluster(&Switch::default())).start();
    let _bare = join_all((0..4).map(|_| async { bare().await.unwrap() })).await;
    let _with_store = live.silo(0).await;
    let silo = other.builder(9, live.cluster(&Switch::default())).start();
    says(&soon(silo).await.unwrap_err().to_string(), "store is a copy");
}

#[tokio::test]
async fn of_two_silos_with_different_stores_that_start_together_only_one_joins() {
    for _ in 0..5 {
        let worlds = [World::patient(), World::patient()];
        let start = |world: &World| world.builder(0, worlds[0].cluster(&Switch::default())).start();
        let silos = soon(join_all(worlds.iter().map(start))).await;
        assert_eq!(silos.iter().filter(|silo| silo.is_ok()).count(), 1);
    }
}

#[tokio::test]
async fn a_running_client_whose_database_is_overwritten_with_a_copy_calls_no_live_silo() {
    let (live, staging) = (World::patient(), World::patient());
    let ([_silo], client) = (live.silos().await, staging.client().await);
    staging.backend.restore(live.backend.dump().await);
    until(|| client.status().not_ready_reason().is_some_and(|reason| reason.contains("is a copy")))
        .await;
    let call = client.grain::<Counter>(0).note(0).timeout(ms(300));
    assert_eq!(failure(call.await), (ErrorKind::Timeout, false));
    assert_eq!(live.log.activations(0), 0);
}

#[tokio::test]
async fn a_copy_whose_live_silo_comes_into_reach_after_the_join_calls_nothing_there() {
    let (live, relay) = (World::patient(), Relay::new().await);
    let live_silo = live.silo_with(0, |cluster| relay.before(cluster), |builder| builder).await;
    homes(&live_silo, 0..20).await;
    relay.set_cut(true);
    let (copy, logs) = (copy_of(&live).await, Logs::capture());
    let silo = soon(copy.builder(1, copy.cluster(&Switch::default())).start()).await.unwrap();
    unready(&silo, "to answer or be evicted").await;
    relay.set_cut(false);
    logs.await_line("is a copy").await;
    let calls = (0..20).map(|key| silo.grain::<Counter>(key).note(0).timeout(ms(300)));
    assert!(join_all(calls).await.iter().all(Result::is_err));
    assert!((0..20).all(|key| live.log.tags(key).is_empty()));
    assert_eq!(ids(&live_silo).len(), 1);
}

#[tokio::test]
async fn a_dump_that_is_restored_in_place_serves_whether_or_not_the_silos_were_stopped() {
    let world = World::hasty();
    let [one, other] = world.silos().await;
    let dumps = [world.backend.dump().await, world.backend.dump().await];
    let [while_running, after_stopping] = dumps;
    world.backend.beats(10).await;

    world.backend.restore(while_running);
    let (third, client) = (soon(world.silo(2)).await, world.client().await);
    all_know(&[&one, &other, &third]).await;
    assert_eq!(soon(client.grain::<Counter>(0).note(0)).await.unwrap(), 1);

    join_all([&one, &other, &third].map(|silo| silo.shutdown())).await;
    world.backend.restore(after_stopping);
    let silo = soon(world.silo(3)).await;
    until(|| silo.status().is_ready()).await;
    assert_eq!(ids(&silo).len(), 1);
    assert_eq!(soon(client.grain::<Counter>(0).note(0)).await.unwrap(), 2);
}
