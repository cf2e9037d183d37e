//! What a silo or a client says of itself and of the members.

use tokio::{net::TcpListener, time};

use crate::support::*;

fn suspects(status: ClusterStatus) -> Vec<u64> {
    status.members().iter().filter(|member| member.is_suspect()).map(|member| member.id()).collect()
}

#[tokio::test]
async fn a_silo_is_ready_once_it_has_started_and_until_it_is_asked_to_shut_down() {
    let world = World::patient();
    let client = world.client().await;
    assert_eq!(client.status().not_ready_reason(), Some("the cluster has no active silo"));
    let mut silos = Vec::new();
    for number in 0..3 {
        silos.push(world.silo(number).await);
        assert_eq!(silos[number].status().not_ready_reason(), None);
    }
    assert!(world.client().await.status().is_ready());
    until(|| client.status().is_ready()).await;

    let _held = tokio::spawn(silos[0].grain::<Counter>(0).hold(0));
    until(|| world.log.tags(0) == [0]).await;
    let mut shutdown = Box::pin(silos[0].shutdown());
    assert!(futures::poll!(&mut shutdown).is_pending());
    assert!(silos[0].status().has_permit());
    assert_eq!(silos[0].status().not_ready_reason(), Some("it is shutting down"));
    world.log.release();
    shutdown.await.unwrap();
}

#[tokio::test]
async fn a_silo_that_advertises_a_wrong_address_stays_out_and_says_why() {
    let world = World::patient();
    let [one, other] = world.silos().await;
    let (closed, _reserved) = free_address();
    let stranger = World::patient().silo(0).await;
    for (address, cause) in [
        (closed.to_string(), "refused"),
        (stranger.address(), "another id"),
        (one.address(), "another id"),
    ] {
        let logs = Logs::capture();
        let cluster = world.cluster(&Switch::default()).advertise(&address);
        let start = tokio::spawn(world.builder(2, cluster).start());
        logs.await_line("cannot reach this one at its advertised address").await;
        assert_eq!(other.status().members().len(), 2);

        time::pause();
        time::advance(ms(30_000)).await;
        time::resume();
        let error = start.await.unwrap().unwrap_err().to_string();
        says(&error, &format!("at its advertised address: cannot connect to {address}"));
        says(&error, cause);
    }
}

#[tokio::test]
async fn a_silo_joins_as_soon_as_its_address_begins_to_work() {
    let (world, relay, logs) = (World::patient(), Relay::new().await, Logs::capture());
    let [_member] = world.silos().await;
    relay.set_cut(true);
    let cluster = relay.before(world.cluster(&Switch::default()));
    let start = tokio::spawn(world.builder(1, cluster).start());
    logs.await_line("this silo cannot join yet").await;
    relay.set_cut(false);
    assert!(ClusterStatus::of(&soon(start).await.unwrap().unwrap()).unwrap().is_ready());
}

#[tokio::test]
async fn a_first_silo_starts_but_is_not_ready_until_it_can_be_reached() {
    let (world, relay) = (World::patient(), Relay::new().await);
    relay.set_cut(true);
    let silo = world.silo_with(0, |cluster| relay.before(cluster), |builder| builder).await;
    says(silo.status().not_ready_reason().unwrap(), "cannot be reached at its advertised address");
    relay.set_cut(false);
    until(|| silo.status().is_ready()).await;
}

#[tokio::test]
async fn a_first_silo_with_a_wrong_port_gives_way_to_a_correct_one() {
    let (world, (closed, _reserved)) = (World::hasty(), free_address());
    let wrong = world.silo_with(0, |cluster| cluster.advertise(closed), |builder| builder).await;
    assert_eq!(wrong.grain::<Counter>(0).note(0).await.unwrap(), 1);
    let correct = soon(world.silo(1)).await;
    let id = correct.status().id();
    until(|| correct.status().is_ready()).await;
    assert_eq!(correct.grain::<Counter>(0).note(0).await.unwrap(), 2);
    unready(&wrong, "cannot reach this one at its advertised address").await;
    assert_eq!((correct.status().id(), correct.status().members().len()), (id, 1));
}

#[tokio::test]
async fn a_first_silo_waits_2_seconds_for_an_answer_from_itself() {
    let (world, silent) = (World::patient(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let cluster = world.cluster(&Switch::default()).advertise(silent.local_addr().unwrap());
    let start = tokio::spawn(world.builder(0, cluster).start());
    let _dialled = silent.accept().await.unwrap();
    world.backend.beats(1).await;
    time::pause();
    time::advance(ms(2000)).await;
    time::resume();
    let status = ClusterStatus::of(&start.await.unwrap().unwrap()).unwrap();
    says(status.not_ready_reason().unwrap(), "there is no answer");
}

#[tokio::test]
async fn a_silo_without_its_store_or_its_backend_is_not_ready_and_recovers() {
    let (world, store, writes) = (World::hasty(), Switch::default(), Switch::default());
    let silo = world
        .silo_with(
            0,
            |cluster| cluster,
            |builder| builder.store(world.store.behind(&store, &writes)),
        )
        .await;
    let client = world.client().await;
    store.cut();
    unready(&silo, "its store fails: cut off").await;
    store.mend();
    until(|| silo.status().is_ready()).await;
    writes.cut();
    assert_eq!(failure(silo.grain::<Counter>(0).note(0).await).0, ErrorKind::Storage);
    unready(&silo, "its store fails: no room").await;
    writes.mend();
    until(|| silo.status().is_ready()).await;

    world.backend.for_all.cut();
    unready(&silo, "it has no permit: cut off").await;
    says(client.status().not_ready_reason().unwrap(), "membership backend: cut off");
    world.backend.for_all.mend();
    until(|| silo.status().is_ready() && client.status().is_ready()).await;
}

#[tokio::test]
async fn a_silo_that_is_cut_off_is_not_ready_and_stays_out_once_it_is_evicted() {
    let (world, relay) = (World::hasty(), Relay::new().await);
    let [one, other] = world.silos().await;
    let hidden = world.silo_with(2, |cluster| relay.before(cluster), |builder| builder).await;
    relay.set_cut(true);
    unready(&hidden, "other silos cannot reach it").await;
    unready(&hidden, "cannot reach this one at its advertised address").await;
    all_know(&[&one, &other]).await;
    assert!(one.status().is_ready() && other.status().is_ready());
}

#[tokio::test]
async fn a_silo_that_has_crashed_or_stopped_beating_is_suspect_and_the_others_stay_ready() {
    let world = World::patient();
    let [watcher, crashed, muted] = world.silos().await;
    let client = world.client().await;
    let [crashed_id, muted_id] = [&crashed, &muted].map(|silo| silo.status().id().unwrap());
    let all_see = async |ids: &[u64]| {
        until(|| [watcher.status(), client.status()].map(suspects) == [ids, ids]).await;
    };
    all_see(&[]).await;
    muted.switch.cut();
    all_see(&[muted_id]).await;
    muted.switch.mend();
    all_see(&[]).await;
    crashed.crash().await;
    all_see(&[crashed_id]).await;
    assert!(watcher.status().is_ready());
    until(|| client.status().is_ready()).await;
}

#[tokio::test]
async fn members_of_protocol_1_are_accepted_with_a_warning_but_not_by_a_silo_with_a_wrong_port() {
    let (world, relay, logs) = (World::patient(), Relay::to_protocol_1().await, Logs::capture());
    let old = world.silo_with(0, |cluster| relay.before(cluster), |builder| builder).await;
    homes(&old, 0..1).await;
    let (closed, _reserved) = free_address();
    let wrong = world.builder(1, world.cluster(&Switch::default()).advertise(closed));
    let _never_joins = tokio::spawn(wrong.start());
    logs.await_line("cannot be reached at its advertised address").await;

    let silo = soon(world.builder(2, world.cluster(&Switch::default())).start()).await.unwrap();
    says(&logs.text(), "a silo of an older release cannot prove");
    assert_eq!(homes(&silo, 0..1).await[0].0, 0);
    assert_eq!(world.client().await.grain::<Counter>(0).count().await.unwrap(), 0);
    until(|| ClusterStatus::of(&silo).unwrap().is_ready()).await;
    assert_eq!(old.status().members().len(), 2);
}

#[tokio::test]
async fn a_failed_dial_back_keeps_a_silo_out_beside_a_member_of_protocol_1() {
    let (world, relay, logs) = (World::patient(), Relay::to_protocol_1().await, Logs::capture());
    let _old = world.silo_with(0, |cluster| relay.before(cluster), |builder| builder).await;
    let new = world.silo(1).await;
    let (closed, _reserved) = free_address();
    let wrong = world.builder(2, world.cluster(&Switch::default()).advertise(closed));
    let _never_joins = tokio::spawn(wrong.start());
    logs.await_line(&format!("the silo at {} cannot reach this one", new.address())).await;
    assert_eq!(new.status().members().len(), 2);
}

#[tokio::test]
async fn a_silo_that_reaches_none_of_its_running_peers_is_not_ready() {
    let (world, relays) = (World::hasty(), [Relay::new().await, Relay::new().await]);
    let [silo] = world.silos().await;
    let _one = world.silo_with(1, |cluster| relays[0].before(cluster), |builder| builder).await;
    let _other = world.silo_with(2, |cluster| relays[1].before(cluster), |builder| builder).await;
    relays.iter().for_each(|relay| relay.set_cut(true));
    unready(&silo, "it cannot reach most other silos").await;
}

#[tokio::test]
async fn a_silo_stays_ready_while_all_its_peers_have_crashed() {
    let world = World::hasty();
    let [survivor, one, other] = world.silos().await;
    one.crash().await;
    other.crash().await;
    until(|| {
        let status = survivor.status();
        assert_ne!(status.not_ready_reason(), Some("it cannot reach most other silos"));
        status.members().len() == 1
    })
    .await;
}
