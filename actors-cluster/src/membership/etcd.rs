//! Membership in etcd: the keys, and the transactions on them.

pub(super) mod builder;
mod connect;
mod credentials;
mod endpoints;

use std::{collections::BTreeMap, fmt, sync::Arc};

use async_trait::async_trait;
use etcd_client::{Compare, CompareOp::Equal, GetOptions, Txn, TxnOp};

use self::{builder::EtcdBuilder, endpoints::Endpoints};
use super::{Change, Membership, MembershipError, Snapshot};

/// Keeps membership in etcd 3.4 or later. 3.4 and 3.5 are tested.
///
/// Turn on compaction, with `--auto-compaction-mode=periodic --auto-compaction-retention=1h`. Each heartbeat
/// adds to etcd's history, and etcd stops taking writes when that fills its quota.
///
/// Requests go to one endpoint. If that fails or is silent for 250 ms, the next is tried. A write that is
/// under way at that moment fails, and is never sent twice.
///
/// ```no_run
/// # async fn example() -> Result<(), actors_cluster::MembershipError> {
/// let membership = actors_cluster::EtcdMembership::connect(["etcd-1:2379", "etcd-2:2379"]).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct EtcdMembership {
    endpoints: Arc<Endpoints>,
    /// Ends with a slash.
    prefix: String,
}

impl EtcdMembership {
    /// Connects with the default settings. [`builder`](Self::builder) says how to write endpoints.
    ///
    /// # Errors
    ///
    /// If an endpoint is invalid, or none replies.
    ///
    /// # Cancel safety
    ///
    /// It writes nothing.
    pub async fn connect(
        endpoints: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, MembershipError> {
        Self::builder(endpoints).connect().await
    }

    /// Starts the settings for TLS, a user or a key prefix.
    ///
    /// An endpoint is `host:port`, or `host` for port 2379, with or without `http://` or `https://`.
    /// One string may hold several, between commas or spaces. All must belong to one etcd cluster.
    pub fn builder(endpoints: impl IntoIterator<Item: AsRef<str>>) -> EtcdBuilder {
        EtcdBuilder::new(endpoints.into_iter().map(|text| text.as_ref().to_owned()).collect())
    }

    /// What the cluster's keys begin with. Without slashes, no name can reach into another's keys.
    fn folder(&self, cluster: &str) -> String {
        format!("{}{}/", self.prefix, cluster.replace('%', "%25").replace('/', "%2F"))
    }
}

impl fmt::Debug for EtcdMembership {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EtcdMembership")
            .field("endpoints", &self.endpoints.urls())
            .field("prefix", &self.prefix)
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Membership for EtcdMembership {
    async fn read(&self, cluster: &str) -> Result<Snapshot, MembershipError> {
        let folder = self.folder(cluster);
        let found = self.endpoints.get(folder.clone(), GetOptions::new().with_prefix()).await?;
        let damaged = |what| MembershipError::new(format!("etcd holds {what} under {folder:?}"));
        let (mut tag, mut view, mut beats) = (None, None, BTreeMap::new());
        for pair in found.kvs() {
            let number = || {
                let parsed = pair.value_str().ok().and_then(|text| text.parse::<i64>().ok());
                parsed.ok_or_else(|| damaged("a tag or heartbeat that is not a number"))
            };
            // Other keys are a later release's, or lie under a longer prefix.
            match pair.key_str().ok().and_then(|key| key.strip_prefix(&folder)).unwrap_or_default()
            {
                "tag" => tag = Some(number()?),
                "view" => view = Some(pair.value().to_vec()),
                name => {
                    if let Some(Ok(member)) = name.strip_prefix("beat-").map(str::parse) {
                        beats.insert(member, number()?);
                    }
                }
            }
        }
        if tag.is_some() != view.is_some() {
            return Err(damaged("only one of the keys \"tag\" and \"view\""));
        }
        Ok(Snapshot::new(tag.zip(view), beats))
    }

    async fn beat(
        &self,
        cluster: &str,
        tag: i64,
        member: u64,
        beat: i64,
    ) -> Result<bool, MembershipError> {
        let folder = self.folder(cluster);
        let transaction = Txn::new()
            .when([holds(format!("{folder}tag"), Some(tag))])
            .and_then([TxnOp::put(format!("{folder}beat-{member}"), beat.to_string(), None)]);
        self.endpoints.write(self.prefix.clone(), transaction).await
    }

    async fn change(&self, cluster: &str, change: &Change) -> Result<bool, MembershipError> {
        let folder = self.folder(cluster);
        let mut conditions = vec![holds(format!("{folder}tag"), change.expected())];
        let mut writes = vec![
            TxnOp::put(format!("{folder}tag"), change.tag().to_string(), None),
            TxnOp::put(format!("{folder}view"), change.view(), None),
        ];
        for &(member, beat) in change.removed() {
            let key = format!("{folder}beat-{member}");
            conditions.push(holds(key.clone(), beat));
            writes.push(TxnOp::delete(key, None));
        }
        self.endpoints
            .write(self.prefix.clone(), Txn::new().when(conditions).and_then(writes))
            .await
    }
}

/// That `key` holds `number`, or is absent.
fn holds(key: String, number: Option<i64>) -> Compare {
    match number {
        Some(number) => Compare::value(key, Equal, number.to_string()),
        None => Compare::version(key, Equal, 0),
    }
}
