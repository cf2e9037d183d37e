//! Connections that break, addresses that differ, and TLS.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use crate::support::*;

/// Each comes from an authority of its own.
fn identity() -> Identity {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let (params, key) =
        (CertificateParams::new(["127.0.0.1".into()]), KeyPair::generate().unwrap());
    let certificate = params.unwrap().signed_by(&key, &authority).unwrap();
    Identity::from_pem(authority.pem(), certificate.pem(), key.serialize_pem()).unwrap()
}

#[tokio::test]
async fn calls_travel_over_tls_and_strangers_get_nowhere() {
    let (world, ours) = (World::patient(), identity());
    let [local, remote] =
        world.silos_with(|cluster| cluster.tls(ours.clone()), |builder| builder).await;
    homes(&remote, 0..1).await;
    let cluster = || world.cluster(&Switch::default());
    for stranger in [cluster().tls(identity()), cluster()] {
        let counter = Client::connect(stranger).await.unwrap().grain::<Counter>(0);
        assert_eq!(failure(counter.note(9).timeout(ms(300)).await).0, ErrorKind::Timeout);
    }
    let client = Client::connect(cluster().tls(ours)).await.unwrap();
    assert_eq!(client.grain::<Counter>(0).note(0).await.unwrap(), 1);
    let long = local.grain::<Counter>(0).repeat("x".repeat(1 << 20), 3).await.unwrap();
    assert_eq!(long.len(), 3 << 20);
}

#[tokio::test]
async fn silos_that_redial_each_other_again_and_again_keep_one_connection_each_way() {
    let (world, relays) = (World::patient(), [Relay::new().await, Relay::new().await]);
    let one = world.silo_with(0, |cluster| relays[0].before(cluster), |builder| builder).await;
    let other = world.silo_with(1, |cluster| relays[1].before(cluster), |builder| builder).await;
    homes(&other, 0..1).await;
    homes(&one, 1..2).await;
    for round in 0..100 {
        relays.iter().for_each(|relay| relay.set_cut(false));
        let ask = async |silo: &Silo, key| {
            let mut tag = round * 100;
            while let Err(error) = silo.grain::<Counter>(key).note(tag).await {
                assert_eq!((error.kind(), error.may_have_run()), (ErrorKind::Unreachable, true));
                tag += 1;
            }
        };
        soon(async { tokio::join!(ask(&one, 0), ask(&other, 1)) }).await;
    }
    until(|| relays.iter().all(|relay| relay.open() == 1)).await;
    for key in 0..2 {
        assert!(world.log.tags(key).is_sorted_by(|one, next| one < next));
        assert_eq!(world.log.activations(key), 1);
    }
}

#[tokio::test]
async fn a_silo_that_beats_but_cannot_be_reached_is_evicted_and_returns_once_it_can() {
    let (world, relay) = (World::hasty(), Relay::new().await);
    let [one, other] = world.silos().await;
    let hidden = world.silo_with(2, |cluster| relay.before(cluster), |builder| builder).await;
    all_know(&[&one, &other, &hidden]).await;
    let ids = [&one, &other, &hidden].map(|silo| silo.status().id());
    hidden.grain::<Counter>(0).note(0).await.unwrap();
    relay.set_cut(true);
    until(|| relay.open() == 0).await;
    until(|| one.status().members().iter().any(|member| member.is_leaving())).await;
    assert_eq!(soon(one.grain::<Counter>(0).note(0)).await.unwrap(), 2);
    assert!(!hidden.status().has_permit());
    relay.set_cut(false);
    all_know(&[&one, &other, &hidden]).await;
    let kept = [&one, &other, &hidden].map(|silo| ids.contains(&silo.status().id()));
    assert_eq!(kept, [true, true, false]);
}
