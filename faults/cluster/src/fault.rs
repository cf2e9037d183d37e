//! The faults: how each is made and ended, and whom it should cost its membership.

use crate::{
    archive::{self, ArchiveHandle},
    etcd,
    network::{self, packets},
    rig::{ALL, Rig},
    setup::{SILO_PORT, silo_address, silo_host},
    verdict::Result,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Two silos and etcd's leader are parted from the other silos and members. Both keep the store.
    Minority,
    /// A silo's packets reach its peers, but theirs do not reach it.
    DeafToPeers,
    /// A silo can call its peers, but they cannot call it.
    ClosedPort,
    /// The packets from one silo to one other are lost.
    OneWayLink,
    NoEtcd,
    /// A silo's packets reach etcd, but nothing comes back.
    DeafToEtcd,
    NoStore,
    /// A silo loses its whole network in the middle of loading a large state.
    Unplugged,
    Freeze,
    LeaderKilled,
}

impl Kind {
    /// The quick form has only one of the one-way cuts.
    pub(crate) fn all(is_quick: bool) -> Vec<Self> {
        use Kind::*;
        let quick = [Minority, DeafToPeers, NoEtcd, NoStore, Unplugged, Freeze, LeaderKilled];
        let others: &[_] = if is_quick { &[] } else { &[ClosedPort, OneWayLink, DeafToEtcd] };
        [&quick, others].concat()
    }
}

pub(crate) struct Fault {
    pub(crate) kind: Kind,
    /// The one that is struck.
    pub(crate) silo: usize,
    /// The second silo, for a fault that needs two.
    partner: usize,
    leader: usize,
    /// The grain whose load was cut off.
    pub(crate) loading: Option<ArchiveHandle>,
}

impl Fault {
    /// Picks the silos, and does what has to come before the fault.
    pub(crate) async fn aim(kind: Kind, rig: &Rig, random: &mut fastrand::Rng) -> Result<Self> {
        let (status, mut pair) = (rig.client.status(), random.choose_multiple(ALL, 2));
        let members = status.members();
        pair.sort_by_key(|silo| members.iter().position(|it| it.address() == silo_address(*silo)));
        // Of the two ends of a broken link, it is the younger that must go.
        if kind != Kind::OneWayLink {
            random.shuffle(&mut pair);
        }
        let leader = etcd::leader(None).await?;
        let loading = match kind {
            Kind::Unplugged => Some(archive::stall_load(rig, pair[1]).await?),
            _ => None,
        };
        Ok(Self { kind, partner: pair[0], silo: pair[1], leader, loading })
    }

    /// The silos that must be evicted. No other may be.
    pub(crate) fn victims(&self) -> Vec<usize> {
        match self.kind {
            Kind::Minority => vec![self.silo, self.partner],
            Kind::NoStore | Kind::LeaderKilled => Vec::new(),
            _ => vec![self.silo],
        }
    }

    pub(crate) fn bystanders(&self) -> Vec<usize> {
        ALL.into_iter().filter(|silo| !self.victims().contains(silo)).collect()
    }

    pub(crate) async fn strike(&self, rig: &mut Rig) -> Result {
        let (silo, peers) = ([silo_host(self.silo)], hosts(self.bystanders()));
        let mut etcd = Vec::from_iter((0..etcd::MEMBERS).map(etcd::host));
        let both_ways = |one: &[_], other: &[_]| vec![packets(one, other), packets(other, one)];
        network::cut(&match self.kind {
            Kind::Minority => {
                let minority = [hosts(self.victims()), vec![etcd.remove(self.leader)]].concat();
                both_ways(&minority, &[peers, etcd].concat())
            }
            Kind::DeafToPeers => vec![packets(&peers, &silo)],
            Kind::ClosedPort => vec![format!("{} tcp dport {SILO_PORT}", packets(&peers, &silo))],
            Kind::OneWayLink => vec![packets(&silo, &[silo_host(self.partner)])],
            Kind::NoEtcd => both_ways(&silo, &etcd),
            Kind::DeafToEtcd => vec![packets(&etcd, &silo)],
            Kind::NoStore => both_ways(&silo, &["store".to_owned()]),
            Kind::Unplugged => {
                vec![format!("iifname {}", silo[0]), format!("oifname {}", silo[0])]
            }
            Kind::Freeze => return rig.silos[self.silo].freeze(),
            Kind::LeaderKilled => {
                rig.etcd.kill(self.leader).await?;
                return etcd::leader(Some(self.leader)).await.map(drop);
            }
        })
    }

    /// Takes the cause away, and does nothing for the silos: they must recover by themselves.
    pub(crate) fn end(&self, rig: &mut Rig) -> Result {
        match self.kind {
            Kind::Freeze => rig.silos[self.silo].thaw(),
            Kind::LeaderKilled => rig.etcd.restart(self.leader),
            _ if network::dropped()? == 0 => Err("the cut dropped no packet".into()),
            _ => network::mend(),
        }
    }
}

fn hosts(silos: Vec<usize>) -> Vec<String> {
    silos.into_iter().map(silo_host).collect()
}
