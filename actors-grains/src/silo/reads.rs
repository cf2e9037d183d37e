//! Reading keys and records for `peek`, `keys` and `scan`. A node without a store asks a member that has one.

use std::time::Duration;

use actors_core::{__private::host::CallError, ErrorKind};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::{
    codec::{self, LARGEST},
    error::{is_transient, storage_error, unsupported},
    persistence::Storage,
    remote::member::READ,
    runtime::SiloShared,
    store::{GrainId, Record, groups::is_valid_name},
};

const PAGE: usize = 1000;
/// For each member that is tried.
const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_TRIES: usize = 3;

/// The arguments of `$read`.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Read {
    pub(super) what: Wanted,
    pub(super) kind: String,
    /// The grain's key, or the one that a page starts after.
    pub(super) key: Option<ByteBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Wanted {
    Record,
    Keys,
    Records,
}

/// A key, with its record's version and data unless only keys are wanted. The reply is a list of these.
#[derive(Serialize, Deserialize)]
pub(super) struct Found(pub(super) ByteBuf, pub(super) u32, pub(super) ByteBuf);

type Page = Vec<(Vec<u8>, Record)>;

impl Read {
    pub(super) fn new(what: Wanted, kind: &str, key: Option<&[u8]>) -> Self {
        Self { what, kind: kind.into(), key: key.map(ByteBuf::from) }
    }

    /// For `Keys`, the records are empty.
    pub(super) async fn run(&self, silo: &SiloShared) -> Result<Page, CallError> {
        let Some(cluster) = silo.cluster.get().filter(|_| silo.storage.is_none()) else {
            return self.run_on(silo.storage()?).await;
        };
        silo.shutdown.admit()?;
        let mut members = cluster.members();
        let mut error = match members.is_empty() {
            true => {
                CallError::not_run(ErrorKind::Unreachable).because("the cluster has no members")
            }
            false => unsupported("no silo of the cluster has a store"),
        };
        members.retain(|member| member.has_store);
        fastrand::shuffle(&mut members);
        members.sort_by_key(|member| member.preference());
        let mut tries = 0;
        for member in &members {
            error = match member.ask::<Vec<Found>>(cluster, READ, self, TIMEOUT).await {
                Ok(page) => return Ok(page.into_iter().map(Found::into_record).collect()),
                Err(error) => error,
            };
            // A silo of an older release says so at once, which is no try.
            if error.kind() == ErrorKind::Unsupported {
                continue;
            }
            tries += 1;
            if tries == MOST_TRIES
                || !(is_transient(error.kind()) || error.kind() == ErrorKind::Timeout)
            {
                break;
            }
        }
        Err(error)
    }

    async fn run_on(&self, storage: &Storage) -> Result<Page, CallError> {
        let (kind, key) = (&*self.kind, self.key.as_ref().map(|key| &key[..]));
        let page = storage.call(|store| async move {
            Ok(match self.what {
                Wanted::Record => {
                    let grain = GrainId::new(kind, key.unwrap_or_default());
                    Vec::from_iter(
                        store.read(&grain).await?.map(|record| (grain.key().to_vec(), record)),
                    )
                }
                Wanted::Keys => {
                    let (keys, empty) = (store.keys(kind, key, PAGE).await?, Record::new(0, 0, []));
                    keys.into_iter().map(|key| (key, empty.clone())).collect()
                }
                Wanted::Records => store.records(kind, key, PAGE).await?,
            })
        });
        page.await.map_err(storage_error)
    }

    /// The host's end. The page is cut so that it fits in a frame.
    pub(super) async fn serve(&self, silo: &SiloShared) -> Result<Vec<Found>, CallError> {
        if !is_valid_name(&self.kind)
            || self.key.as_ref().is_some_and(|key| key.len() > codec::LARGEST_KEY)
        {
            return Err(unsupported("no grain has such a type or key"));
        }
        let (page, mut bytes) = (self.run_on(silo.storage()?).await?, 0);
        let fits = page.into_iter().take_while(|(key, record)| {
            let is_first = bytes == 0;
            bytes += key.len() + record.data().len();
            is_first || bytes <= LARGEST
        });
        Ok(fits
            .map(|(key, record)| Found(key.into(), record.version(), ByteBuf::from(record.data())))
            .collect())
    }
}

impl Found {
    fn into_record(self) -> (Vec<u8>, Record) {
        (self.0.into_vec(), Record::new(0, self.1, self.2.into_vec()))
    }
}
