//! An etcd of three members, each on a host of its own.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};

use crate::{network::command_on, verdict::Result};

pub(crate) const MEMBERS: usize = 3;
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) fn host(member: usize) -> String {
    format!("etcd-{member}")
}

pub(crate) fn endpoint(member: usize) -> String {
    format!("http://{}:2379", host(member))
}

fn peer_url(member: usize) -> String {
    format!("http://{}:2380", host(member))
}

pub(crate) struct Etcd {
    folder: PathBuf,
    members: Vec<Child>,
}

impl Etcd {
    pub(crate) async fn start(folder: &Path) -> Result<Self> {
        let members = (0..MEMBERS).map(|member| spawn(folder, member)).collect::<Result<_>>()?;
        leader(None).await?;
        Ok(Self { folder: folder.to_owned(), members })
    }

    pub(crate) async fn kill(&mut self, member: usize) -> Result {
        Ok(self.members[member].kill().await?)
    }

    pub(crate) fn restart(&mut self, member: usize) -> Result {
        self.members[member] = spawn(&self.folder, member)?;
        Ok(())
    }
}

fn spawn(folder: &Path, member: usize) -> Result<Child> {
    let name = host(member);
    let all = Vec::from_iter((0..MEMBERS).map(|it| format!("{}={}", host(it), peer_url(it))));
    let child = Command::from(command_on(&name, "etcd"))
        .args(["--name", &name, "--initial-cluster", &all.join(",")])
        .args(["--listen-client-urls", "http://0.0.0.0:2379"])
        .args(["--advertise-client-urls", &endpoint(member)])
        .args(["--listen-peer-urls", "http://0.0.0.0:2380"])
        .args(["--initial-advertise-peer-urls", &peer_url(member)])
        .args(["--logger", "zap", "--log-level", "error", "--data-dir"])
        .arg(folder.join(&name))
        // etcd 3.4 starts on arm64 only if this names it.
        .envs(cfg!(target_arch = "aarch64").then_some(("ETCD_UNSUPPORTED_ARCH", "arm64")))
        .kill_on_drop(true)
        .spawn()?;
    Ok(child)
}

/// Waits until all members but `absent` follow one of their number, and gives that one.
pub(crate) async fn leader(absent: Option<usize>) -> Result<usize> {
    let election = async {
        loop {
            if let Ok(Some(leader)) = timeout(PATIENCE / 10, agreed_leader(absent)).await {
                return leader;
            }
            sleep(Duration::from_millis(100)).await;
        }
    };
    Ok(timeout(PATIENCE, election).await.map_err(|_| "etcd has elected no leader")?)
}

async fn agreed_leader(absent: Option<usize>) -> Option<usize> {
    let (mut followed, mut leader) = (Vec::new(), None);
    for member in (0..MEMBERS).filter(|member| Some(*member) != absent) {
        let mut client = etcd_client::Client::connect([endpoint(member)], None).await.ok()?;
        let status = client.status().await.ok()?;
        followed.push(status.leader());
        leader = leader.or((status.header()?.member_id() == status.leader()).then_some(member));
    }
    leader.filter(|_| followed.iter().all(|id| *id == followed[0]))
}
