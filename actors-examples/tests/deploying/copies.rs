//! Real dumps, restored beside the live database and over it.

use actors_cluster::prelude::*;

use crate::rig::{Rig, Visits, block};

const WHOLE_COPY: &str = r#"pg_dump "$DATABASE" | psql -v ON_ERROR_STOP=1 "$STAGING_DATABASE""#;

fn identity(rig: &Rig) -> Identity {
    let [authority, certificate, key] = ["ca.crt", "tls.crt", "tls.key"].map(|it| rig.path(it));
    Identity::from_files(authority, certificate, key).unwrap().server_name("visits")
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run scripts/test"]
async fn a_whole_copy_is_refused_under_the_live_name_and_serves_under_another() {
    let rig = Rig::new();
    let live = rig.three_silos(&rig.live);
    live[0].visit_all(1);
    rig.sh(WHOLE_COPY);

    assert!(rig.try_start(&[("CLUSTER", "visits"), ("DATABASE", &rig.staging)]).is_none());
    assert!(rig.log().contains("membership database is a copy"));
    let cluster = async |url| {
        Cluster::new("visits", PostgresMembership::connect(url).await.unwrap()).tls(identity(&rig))
    };
    let error = Client::connect(cluster(&rig.staging).await).await.unwrap_err();
    assert!(error.to_string().contains("membership database is a copy"), "{error}");
    let silo = Silo::builder().store(PostgresStore::connect(&rig.staging).await.unwrap());
    let silo = silo.cluster(cluster(&rig.live).await.listen(([127, 0, 0, 1], 0)));
    let error = silo.start().await.unwrap_err();
    assert!(error.to_string().contains("store is a copy"), "{error}");

    let staging = rig.silo("staging", &rig.staging);
    (2..5).for_each(|count| staging.visit_all(count));
    live[1].visit_all(2);
    let kinds = rig.sh(r#"psql "$DATABASE" -Atc 'SELECT DISTINCT kind FROM actors_records'"#);
    assert_eq!(kinds, "page\n");
}

#[test]
#[ignore = "needs PostgreSQL: run scripts/test"]
fn the_pages_backup_makes_a_staging_copy_and_is_restored_in_place() {
    let rig = Rig::new();
    let live = rig.three_silos(&rig.live);
    live[0].visit_all(1);
    rig.sh(block("sh backup"));
    rig.sh(block("sh staging"));
    // Even under the live name.
    let staging = rig.silo("visits", &rig.staging);
    (2..5).for_each(|count| staging.visit_all(count));
    live[1].visit_all(2);

    live.into_iter().for_each(Visits::terminate);
    rig.sh(block("sh restore"));
    rig.three_silos(&rig.live)[2].visit_all(2);
}
