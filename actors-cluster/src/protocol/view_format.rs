//! A view as the backend holds it: MessagePack with field names.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use actors_grains::store::PARTITIONS;
use serde::{Deserialize, Serialize};

use super::{
    Timings,
    view::{HISTORY, Member, Profile, SiloId, Status, View},
};

const FORMAT: u32 = 1;
// Together these keep a view under 1 MiB.
pub(super) const MAX_MEMBERS: usize = 256;
pub(super) const MAX_GRAIN_TYPES: usize = 512;
pub(super) const MAX_COMPLAINTS: usize = 32;
const MAX_GRAIN_TYPE_BYTES: usize = 128;
const MAX_ADDRESS_BYTES: usize = 300;

/// The part that every format shares.
#[derive(Deserialize)]
struct Header {
    format: u32,
}

#[derive(Serialize, Deserialize)]
struct StoredView {
    format: u32,
    lineage: u64,
    epoch: u64,
    history: Vec<(u64, i64)>,
    streak: u8,
    #[serde(rename = "kinds")]
    grain_types: Vec<String>,
    members: Vec<StoredMember>,
    /// Positions in `members`.
    owners: Vec<u16>,
    terms: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
struct StoredMember {
    id: SiloId,
    status: Status,
    address: String,
    /// Positions in the view's `grain_types`.
    #[serde(rename = "kinds")]
    grain_types: Vec<u16>,
    has_store: bool,
    /// Heartbeat, permit and eviction, in nanoseconds.
    timings: [u64; 3],
    complaints: Vec<SiloId>,
}

impl View {
    /// Fails if the view is over a limit.
    pub(super) fn encode(&self) -> Result<Vec<u8>, String> {
        let names = self.members.iter().flat_map(|member| &member.profile.grain_types);
        let grain_types: Vec<_> = names.collect::<BTreeSet<_>>().into_iter().cloned().collect();
        let store = |member: &Member| {
            let Timings { heartbeat, permit, eviction } = member.timings;
            let position = |name| grain_types.partition_point(|other| other < name) as u16;
            StoredMember {
                id: member.id,
                status: member.status,
                address: member.profile.address.clone(),
                grain_types: member.profile.grain_types.iter().map(position).collect(),
                has_store: member.profile.has_store,
                timings: [heartbeat, permit, eviction].map(|time| time.as_nanos() as u64),
                complaints: member.complaints.clone(),
            }
        };
        let positions: BTreeMap<_, u16> = self.member_ids().zip(0..).collect();
        let stored = StoredView {
            format: FORMAT,
            lineage: self.lineage,
            epoch: self.epoch,
            history: self.history.clone(),
            streak: self.streak,
            members: self.members.iter().map(store).collect(),
            grain_types,
            owners: self.partitions.iter().map(|(owner, _)| positions[owner]).collect(),
            terms: self.partitions.iter().map(|(_, term)| *term).collect(),
        };
        stored.check()?;
        rmp_serde::to_vec_named(&stored).map_err(|error| error.to_string())
    }

    pub(super) fn decode(tag: i64, bytes: &[u8]) -> Result<Self, String> {
        let damaged =
            |why| format!("the cluster's stored view is unreadable, and is left as it is: {why}");
        let Header { format } = super::decode(bytes).map_err(damaged)?;
        if format != FORMAT {
            return Err(format!(
                "the cluster's stored view has format {format}, and this program knows only \
                 format {FORMAT}: upgrade it"
            ));
        }
        let stored: StoredView = super::decode(bytes).map_err(damaged)?;
        stored.check().map_err(damaged)?;
        let StoredView { lineage, epoch, history, streak, members, owners, terms, .. } = stored;
        let owners = owners.into_iter().map(|position| members[usize::from(position)].id);
        let partitions = owners.zip(terms).collect();
        let members = members.into_iter().map(|member| member.load(&stored.grain_types)).collect();
        Ok(Self { tag: Some(tag), lineage, epoch, history, streak, members, partitions })
    }
}

fn at_most(limit: usize, count: usize, what: &str) -> Result<(), String> {
    if count > limit {
        return Err(format!("{count} {what} are over the limit of {limit}"));
    }
    Ok(())
}

impl StoredView {
    fn check(&self) -> Result<(), String> {
        at_most(MAX_MEMBERS, self.members.len(), "silos in a cluster")?;
        at_most(MAX_GRAIN_TYPES, self.grain_types.len(), "grain types in a cluster")?;
        at_most(HISTORY, self.history.len(), "earlier views")?;
        for grain_type in &self.grain_types {
            at_most(MAX_GRAIN_TYPE_BYTES, grain_type.len(), "bytes in a grain type's name")?;
        }
        for member in &self.members {
            at_most(MAX_ADDRESS_BYTES, member.address.len(), "bytes in an address")?;
            at_most(MAX_GRAIN_TYPES, member.grain_types.len(), "grain types on a silo")?;
            at_most(MAX_COMPLAINTS, member.complaints.len(), "complaints")?;
            member.timings().check()?;
        }
        let ids: BTreeSet<_> = self.members.iter().map(|member| member.id).collect();
        let mut grain_types = self.members.iter().flat_map(|member| &member.grain_types);
        let is_sound = ids.len() == self.members.len()
            && self.epoch < u64::MAX / 2
            && [0, usize::from(PARTITIONS)].contains(&self.owners.len())
            && self.owners.len() == self.terms.len()
            && self.owners.iter().all(|owner| usize::from(*owner) < ids.len())
            && self.terms.iter().all(|term| *term <= self.epoch)
            && grain_types.all(|grain_type| usize::from(*grain_type) < self.grain_types.len());
        if is_sound { Ok(()) } else { Err("its parts contradict each other".into()) }
    }
}

impl StoredMember {
    fn timings(&self) -> Timings {
        let [heartbeat, permit, eviction] = self.timings.map(Duration::from_nanos);
        Timings::new(heartbeat, permit, eviction)
    }

    fn load(self, grain_types: &[String]) -> Member {
        let timings = self.timings();
        let name = |position: &u16| grain_types[usize::from(*position)].clone();
        let grain_types = self.grain_types.iter().map(name).collect();
        let profile = Profile { address: self.address, grain_types, has_store: self.has_store };
        Member { id: self.id, status: self.status, profile, timings, complaints: self.complaints }
    }
}
