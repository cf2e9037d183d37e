//! Growing from one process to three, rolling them, and renewing their certificate.

use std::{
    fs,
    sync::RwLock,
    thread,
    time::{Duration, SystemTime},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::{
    pgbouncer::PgBouncer,
    rig::{Rig, Visits, block, until},
};

#[test]
#[ignore = "needs PostgreSQL and sqlite3: run scripts/test"]
fn one_process_on_sqlite_becomes_three_silos_with_its_data() {
    let rig = Rig::new();
    for count in 1..=2 {
        let alone = rig.try_start(&[("DATABASE", "visits.db")]).unwrap();
        assert_eq!((alone.get("/ready").0, alone.get("/live").0), (200, 200));
        alone.visit_all(count);
        alone.terminate();
    }
    rig.sh(r#"sqlite3 visits.db "INSERT INTO actors_reminders VALUES ('a,\"b', x'01', x'', 2, -3, 4, 5, NULL)""#);

    rig.sh(block("sh move"));
    let reminders =
        rig.sh(r#"psql "$DATABASE" -Atc 'SELECT kind, due, wake FROM actors_reminders'"#);
    assert_eq!(reminders, "a,\"b|4|5\n");
    for (silo, count) in rig.three_silos(&rig.live).iter().zip(3..) {
        silo.visit_all(count);
    }
}

#[test]
#[ignore = "needs PostgreSQL and sqlite3: run scripts/test"]
fn the_move_takes_messages_receipts_and_tables_along() {
    let rig = Rig::new();
    let sample =
        concat!(env!("CARGO_MANIFEST_DIR"), "/../actors-grains/tests/samples/3/store.sqlite");
    rig.sh(&format!("cp '{sample}' visits.db"));
    rig.silo("visits", &rig.live).terminate();
    rig.sh(block("sh move"));
    for table in ["messages", "delayed", "receipts", "tables"] {
        let count = format!("'SELECT count(*) FROM actors_{table}'");
        let before = rig.sh(&format!("sqlite3 visits.db {count}"));
        assert_ne!(before, "0\n", "the sample has no {table}");
        assert_eq!(rig.sh(&format!(r#"psql "$DATABASE" -Atc {count}"#)), before, "{table}");
    }
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer: run scripts/test"]
fn a_rollout_through_a_pooler_with_a_renewed_certificate_fails_no_call() {
    let rig = Rig::new();
    let pooler = PgBouncer::start(&rig.live, "default_pool_size = 4");
    // What a load balancer would hold.
    let silos = RwLock::new(Vec::from(rig.three_silos(&pooler.url)));
    thread::scope(|scope| {
        let rollout = scope.spawn(|| {
            rig.sh(block("sh certificates"));
            until("the renewal", || rig.log().matches("took a renewed certificate").count() == 3);
            for _ in 0..3 {
                let new = rig.silo("visits", &pooler.url);
                let mut silos = silos.write().unwrap();
                silos.push(new);
                let old = silos.remove(0);
                drop(silos);
                old.terminate();
            }
        });
        for count in 1.. {
            let is_last = rollout.is_finished();
            silos.read().unwrap()[count as usize % 3].visit_all(count);
            if is_last {
                break;
            }
        }
    });
    let log = rig.log();
    assert!(!log.contains("ERROR") && !log.contains("TLS") && !log.contains("evicted"), "{log}");
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn silos_whose_certificate_expires_stay_live_and_are_ready_again_once_it_is_renewed() {
    let (rig, mut params) = (Rig::new(), CertificateParams::default());
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    fs::write(rig.path("ca.crt"), authority.pem()).unwrap();
    fs::write(rig.path("ca.key"), authority.key().serialize_pem()).unwrap();
    rig.sh(block("sh certificates"));
    let silos = rig.three_silos(&rig.live);
    silos[0].visit_all(1);

    let (mut params, key) =
        (CertificateParams::new(["visits".into()]).unwrap(), KeyPair::generate().unwrap());
    params.not_after = (SystemTime::now() + Duration::from_secs(7)).into();
    fs::write(rig.path("tls.key"), key.serialize_pem()).unwrap();
    fs::write(rig.path("tls.crt"), params.signed_by(&key, &authority).unwrap().pem()).unwrap();
    for silo in &silos {
        silo.await_readiness("its certificate has expired");
        assert_eq!(silo.get("/live").0, 200);
    }
    rig.sh(block("sh certificates"));
    silos.iter().for_each(|silo| silo.await_readiness("ready"));
    silos.iter().zip(2..).for_each(|(silo, count)| silo.visit_all(count));
    silos.into_iter().for_each(Visits::terminate);
}
