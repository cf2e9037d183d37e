//! Certificates that expire, and are renewed, while silos run.

use std::{
    fs,
    time::{Duration, SystemTime},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::support::*;

const DAY: Duration = Duration::from_secs(86_400);
/// Long enough for silos to start on a busy machine.
const BRIEFLY: Duration = Duration::from_secs(4);

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// Writes a certificate that is an hour old, and has `left` to live.
    fn renew(&self, folder: &TempDir, left: Duration) {
        self.renew_until(folder, SystemTime::now() + left);
    }

    fn renew_until(&self, folder: &TempDir, expiry: SystemTime) {
        let mut params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
        params.not_before = (SystemTime::now() - DAY / 24).into();
        params.not_after = expiry.into();
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &self.0).unwrap().pem();
        for (name, text) in
            [("ca", self.0.pem()), ("crt", certificate), ("key", key.serialize_pem())]
        {
            fs::write(folder.path().join(name), text).unwrap();
        }
    }

    fn issue(&self, left: Duration) -> (TempDir, Identity) {
        let folder = tempfile::tempdir().unwrap();
        self.renew(&folder, left);
        let [authority, certificate, key] =
            ["ca", "crt", "key"].map(|name| folder.path().join(name));
        let identity = Identity::from_files(authority, certificate, key).unwrap();
        (folder, identity)
    }
}

/// On the test's own thread, so that its log is captured.
async fn start(world: &World, number: usize, identity: &Identity) -> Silo {
    let cluster = world.cluster(&Switch::default()).tls(identity.clone());
    soon(world.builder(number, cluster).start()).await.unwrap()
}

fn status(silo: &Silo) -> ClusterStatus {
    ClusterStatus::of(silo).unwrap()
}

#[tokio::test]
async fn a_renewal_that_keeps_the_expiry_is_logged_too() {
    let (world, authority, logs) = (World::patient(), Authority::new(), Logs::capture());
    let (folder, expiry) = (tempfile::tempdir().unwrap(), SystemTime::now() + DAY);
    authority.renew_until(&folder, expiry);
    let [ca, certificate, key] = ["ca", "crt", "key"].map(|name| folder.path().join(name));
    let silo = start(&world, 0, &Identity::from_files(ca, certificate, key).unwrap()).await;
    until(|| status(&silo).is_ready()).await;
    authority.renew_until(&folder, expiry);
    logs.await_line("took a renewed certificate").await;
}

#[tokio::test]
async fn a_silo_warns_and_takes_a_renewed_certificate_without_a_restart() {
    let (world, authority, logs) = (World::patient(), Authority::new(), Logs::capture());
    let (folder, identity) = authority.issue(BRIEFLY);
    let (silo, expiry) = (start(&world, 0, &identity).await, SystemTime::now() + BRIEFLY);
    let id = status(&silo).id();
    logs.await_line("the certificate expires soon").await;
    fs::write(folder.path().join("key"), "half a key").unwrap();
    logs.await_line("the certificate's files cannot be used").await;
    authority.renew(&folder, DAY);
    logs.await_line("took a renewed certificate").await;

    until(|| SystemTime::now() > expiry + ms(1000)).await;
    let _newcomer = start(&world, 1, &authority.issue(DAY).1).await;
    assert_eq!((status(&silo).id(), status(&silo).is_ready()), (id, true));
    assert_eq!(logs.text().matches("files cannot be used").count(), 1);
}

#[tokio::test]
async fn an_expired_silo_hands_its_grains_on_without_a_failed_call_and_returns_when_renewed() {
    let (world, authority) = (World::patient(), Authority::new());
    let ((folder, brief), (_folder, lasting)) = (authority.issue(BRIEFLY), authority.issue(DAY));
    let (expiring, other) = (start(&world, 0, &brief).await, start(&world, 1, &lasting).await);
    assert!(homes(&expiring, 0..8).await.iter().all(|(silo, _)| *silo == 0));
    let stop = CancellationToken::new();
    let caller = async |key| {
        let mut count = 0;
        while !stop.is_cancelled() {
            count += 1;
            assert_eq!(other.grain::<Counter>(key).note(0).await.unwrap(), count);
        }
    };
    let script = async {
        unready(&expiring, "its certificate has expired").await;
        until(|| status(&other).members().len() == 1 && status(&expiring).id().is_none()).await;
        assert!(homes(&other, 0..8).await.iter().all(|(silo, _)| *silo == 1));
        authority.renew(&folder, DAY);
        until(|| status(&expiring).is_ready()).await;
        stop.cancel();
    };
    tokio::join!(join_all((0..4).map(caller)), script);
    assert_eq!(homes(&expiring, 100..101).await[0].0, 0);
    world.log.assert_no_turn_after_a_successors();
    soon(expiring.shutdown()).await.unwrap();
}

#[derive(Actor, Grain)]
#[grain(key = u32, durability = checkpoint, checkpoint_interval = "1h")]
struct Draft {
    #[state]
    words: Stored<u32>,
    readers: Vec<Reply<()>>,
}

#[handlers]
impl Draft {
    fn write(&mut self) -> u32 {
        *self.words += 1;
        *self.words
    }

    fn watch(&mut self, reply: Reply<()>) {
        self.readers.push(reply);
    }

    #[on_stop]
    async fn count_stop(&mut self, cx: &Context<Self>) {
        cx.grain::<Counter>(*cx.key()).note(0).await.unwrap();
    }
}

#[tokio::test]
async fn silos_that_expire_together_save_their_state_and_make_way_for_a_fresh_one() {
    let (world, authority) = (World::patient(), Authority::new());
    let start = async |identity: &Identity| {
        let silo = world.builder(0, world.cluster(&Switch::default()).tls(identity.clone()));
        let silo = silo.grain::<Draft>(|words, _| Draft { words, readers: Vec::new() });
        soon(silo.shutdown_timeout(ms(6000)).start()).await.unwrap()
    };
    let (_folder, brief) = authority.issue(BRIEFLY);
    let old = [start(&brief).await, start(&brief).await];
    for (key, silo) in (0..).zip(&old) {
        assert_eq!(silo.grain::<Draft>(key).write().await.unwrap(), 1);
    }
    // This one is passivating when the hook asks it. The other is not active.
    old[0].grain::<Counter>(2).count().await.unwrap();
    old[0].grain::<Draft>(2).write().await.unwrap();
    let watcher = tokio::spawn(old[0].grain::<Draft>(0).watch().no_timeout());
    unready(&old[0], "its certificate has expired").await;
    let (_folder, lasting) = authority.issue(DAY);
    let fresh = start(&lasting).await;
    for key in 0..2 {
        assert_eq!(soon(fresh.grain::<Draft>(key).write()).await.unwrap(), 2);
    }
    for key in 1..3 {
        assert_eq!(fresh.grain::<Counter>(key).count().await.unwrap(), 1);
    }
    watcher.await.unwrap().unwrap_err();
    until(|| status(&fresh).is_ready() && status(&fresh).members().len() == 1).await;
    for silo in old {
        soon(silo.shutdown()).await.unwrap();
    }
}

#[tokio::test]
async fn work_that_no_other_silo_can_take_goes_on_after_the_renewal() {
    let (world, authority) = (World::patient(), Authority::new());
    let (folder, brief) = authority.issue(BRIEFLY);
    let silo = start(&world, 0, &brief).await;
    silo.grain::<Counter>(0).step(u64::MAX).tell().await.unwrap();
    silo.grain::<Counter>(1).start_ticking().await.unwrap();
    until(|| status(&silo).id().is_none()).await;
    let ticks = || world.log.ticks.lock().unwrap().get(&1).map_or(0, Vec::len);
    let (steps, ticked) = (world.log.tags(0).len(), ticks());
    assert_eq!(silo.peek::<Counter>(0).await.unwrap(), Some(steps as u64));

    authority.renew(&folder, DAY);
    until(|| world.log.tags(0).len() > steps + 3 && ticks() > ticked).await;
}

#[tokio::test]
async fn a_busy_grain_has_the_shutdown_timeout_whether_or_not_a_shutdown_follows_the_expiry() {
    let scene = async |shuts_down| {
        let (world, (_folder, brief)) = (World::hasty(), Authority::new().issue(BRIEFLY));
        let silo = start(&world, 0, &brief).await;
        let counter = silo.grain::<Counter>(0);
        counter.hold(0).tell().await.unwrap();
        counter.note(1).tell().await.unwrap();
        unready(&silo, "its certificate has expired").await;
        world.backend.beats(2).await;
        let shutdown = async {
            if shuts_down {
                silo.shutdown().await.unwrap()
            }
        };
        let release = async {
            // Longer than a permit.
            world.backend.beats(20).await;
            world.log.release();
        };
        tokio::join!(shutdown, release);
        until(|| status(&silo).id().is_none()).await;
        let client_of_store = Silo::builder().store(world.store.clone());
        let reader = client_of_store.grain::<Counter>(|_, _| unreachable!()).start().await.unwrap();
        assert_eq!(reader.peek::<Counter>(0).await.unwrap(), Some(2));
    };
    tokio::join!(scene(false), scene(true));
}

#[tokio::test]
async fn a_gauge_has_the_seconds_that_are_left() {
    use actors_core::__private::telemetry::{Gauge, gauges};

    let (_folder, identity) = Authority::new().issue(DAY);
    let cluster = Cluster::new("gauged", MemoryMembership::new()).tls(identity);
    let _client = Client::connect(cluster).await.unwrap();
    let is_ours = |(gauge, name, _): &(_, std::sync::Arc<str>, _)| {
        (*gauge, &**name) == (Gauge::CertificateRemaining, "gauged")
    };
    let (.., seconds) = gauges().into_iter().find(is_ours).unwrap();
    assert!((86_300..=86_400).contains(&seconds), "{seconds}");
}

#[tokio::test]
async fn a_join_and_a_clean_leave_log_no_trouble() {
    let (world, logs) = (World::patient(), Logs::capture());
    let (_folder, identity) = Authority::new().issue(DAY);
    let stays = start(&world, 0, &identity).await;
    for _ in 0..3 {
        let leaves = start(&world, 1, &identity).await;
        let cluster = world.cluster(&Switch::default()).tls(identity.clone());
        let client = Client::connect(cluster).await.unwrap();
        homes(&leaves, 0..10).await;
        homes(&stays, 0..10).await;
        client.grain::<Counter>(0).note(0).await.unwrap();
        client.close().await;
        leaves.shutdown().await.unwrap();
        until(|| status(&stays).members().len() == 1).await;
    }
    let text = logs.text();
    for problem in ["TLS", "connection dropped", "ERROR"] {
        assert!(!text.contains(problem), "{text}");
    }
}
