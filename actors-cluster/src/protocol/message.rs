//! What directories say to each other. Any message may be lost, duplicated or overtaken.

use actors_grains::store::GrainId;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};
use serde_bytes::Bytes;

use super::SiloId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Message {
    pub(super) epoch: u64,
    /// An address outlives an id, and the next id there must not take this for its own.
    pub(super) to: SiloId,
    pub(super) body: Body,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Body {
    /// A host wants to activate a grain. `term` is the epoch since which it takes the receiver to own
    /// the partition.
    Register {
        claim: Claim,
        term: u64,
    },
    Grant {
        claim: Claim,
        term: u64,
    },
    /// `winner` already has the grain.
    Refuse {
        claim: Claim,
        term: u64,
        winner: SiloId,
    },
    /// The activation has ended.
    Release {
        claim: Claim,
        term: u64,
    },
    Released {
        claim: Claim,
    },
    /// Asks for a host's activations in these partitions, in order of partition and grain.
    Survey {
        round: u64,
        page: u32,
        partitions: Vec<u16>,
        after: Option<Claim>,
    },
    /// One page of the reply to a survey.
    Holdings {
        round: u64,
        page: u32,
        claims: Vec<Claim>,
        is_last: bool,
    },
    /// Only tells the receiver that its view is old.
    Outdated,
}

/// One attempt of a host to activate a grain. Each of a host's attempts has a higher serial.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    pub(super) grain: GrainId,
    pub(super) serial: u64,
}

impl Message {
    pub(crate) fn encode(&self) -> Vec<u8> {
        rmp_serde::to_vec_named(self).expect("a message has nothing that MessagePack lacks")
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, String> {
        super::decode(bytes).map_err(|why| format!("a directory message is unreadable: {why}"))
    }

    /// About how much memory it takes.
    pub(super) fn weight(&self) -> usize {
        let claims = match &self.body {
            Body::Register { claim, .. }
            | Body::Grant { claim, .. }
            | Body::Refuse { claim, .. }
            | Body::Release { claim, .. }
            | Body::Released { claim } => claim.weight(),
            Body::Survey { partitions, after, .. } => {
                2 * partitions.len() + after.as_ref().map_or(0, Claim::weight)
            }
            Body::Holdings { claims, .. } => claims.iter().map(Claim::weight).sum(),
            Body::Outdated => 0,
        };
        size_of::<Self>() + claims
    }
}

impl Claim {
    /// About how much memory it takes, which is more than its encoding does.
    pub(super) fn weight(&self) -> usize {
        size_of::<Self>() + self.grain.kind().len() + self.grain.key().len()
    }
}

impl Serialize for Claim {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.grain.kind(), Bytes::new(self.grain.key()), self.serial).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Claim {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (grain_type, key, serial) = <(&str, &[u8], u64)>::deserialize(deserializer)?;
        if grain_type.len() > 128 || key.len() > 1024 {
            return Err(D::Error::custom("a grain's type is over 128 bytes, or its key over 1024"));
        }
        Ok(Self { grain: GrainId::new(grain_type, key), serial })
    }
}
