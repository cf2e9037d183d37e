//! The hashes of keys that are never stored. For the stored one, see `GrainId::partition`.

/// Turns a key into the `ActorId` of its handles.
pub(crate) type IdHasher = std::hash::RandomState;

/// Spreads keys over locks. The maps under those hash them properly.
#[inline]
pub fn shard_of(key: &[u8], shards: usize) -> usize {
    key.iter().fold(0_usize, |sum, byte| sum.wrapping_mul(31) ^ usize::from(*byte)) % shards
}
