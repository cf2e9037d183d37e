//! Finds an endpoint of etcd that replies. The driver's own balancer would keep using a frozen one.

use std::{
    error::Error,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use actors_grains::__private::first_to_succeed;
use etcd_client::{GetOptions, GetResponse, KvClient, Txn};
use tokio::sync::Mutex;

use super::{connect::connect, credentials::Credentials};
use crate::{
    membership::{MembershipError, on_control_thread::on_control_thread},
    sys::{clock, control_thread},
};

/// A connection that has been silent for this long is replaced.
const OLD_CONNECTION_LIMIT: Duration = Duration::from_secs(2);
const LIMIT: Duration = Duration::from_secs(5);

/// The index of the endpoint that replied to a read, its client, and its reply.
type Found = Result<(usize, KvClient, GetResponse), MembershipError>;

pub(super) struct Endpoints {
    all: Vec<Endpoint>,
    last_to_reply: AtomicUsize,
}

struct Endpoint {
    url: String,
    credentials: Arc<Credentials>,
    client: Mutex<Option<KvClient>>,
}

impl Endpoints {
    pub(super) fn new(urls: Vec<String>, credentials: &Arc<Credentials>) -> Self {
        let endpoint =
            |url| Endpoint { url, credentials: credentials.clone(), client: Mutex::default() };
        Self { all: urls.into_iter().map(endpoint).collect(), last_to_reply: AtomicUsize::new(0) }
    }

    pub(super) fn urls(&self) -> Vec<&str> {
        self.all.iter().map(|endpoint| &*endpoint.url).collect()
    }

    /// A linearizable read.
    pub(super) async fn get(
        self: &Arc<Self>,
        key: String,
        options: GetOptions,
    ) -> Result<GetResponse, MembershipError> {
        Ok(self.find(key, options).await?.2)
    }

    /// Says whether the transaction's conditions held.
    ///
    /// It is sent once, since a duplicate held up in a frozen endpoint could later turn a heartbeat back to
    /// a value that a peer has seen. So a read of `probe` first finds a connection that works.
    pub(super) async fn write(
        self: &Arc<Self>,
        probe: String,
        transaction: Txn,
    ) -> Result<bool, MembershipError> {
        let (index, mut client, _) = self.find(probe, GetOptions::new()).await?;
        let url = self.all[index].url.clone();
        on_control_thread(async move {
            let reply = within(LIMIT, client.txn(transaction)).await;
            Ok(reply.map_err(|cause| format!("etcd at {url}: {cause}"))?.succeeded())
        })
        .await
    }

    /// The search goes on if its caller gives up, so that the next call finds a working endpoint.
    async fn find(self: &Arc<Self>, key: String, options: GetOptions) -> Found {
        let endpoints = self.clone();
        let search = async move { endpoints.try_in_order(&key, &options).await };
        control_thread::runtime().spawn(search).await.map_err(MembershipError::new)?
    }

    async fn try_in_order(&self, key: &str, options: &GetOptions) -> Found {
        let first = self.last_to_reply.load(Relaxed);
        let ask = async |index: usize| match self.all[index].get(key, options).await {
            Ok((client, found)) => Ok((index, client, found)),
            Err(cause) => Err(format!("etcd at {}: {cause}", self.all[index].url)),
        };
        let attempts = (first..self.all.len()).chain(0..first).map(ask).collect();
        let outcome = first_to_succeed(attempts).await;
        let reply = outcome.map_err(|failures| MembershipError::new(failures.join("; ")))?;
        self.last_to_reply.store(reply.0, Relaxed);
        Ok(reply)
    }
}

impl Endpoint {
    /// A failure is tried again on a new connection, which has the latest certificates and password.
    async fn get(
        &self,
        key: &str,
        options: &GetOptions,
    ) -> Result<(KvClient, GetResponse), String> {
        let old = self.client.try_lock().ok().and_then(|client| client.clone());
        if let Some(mut client) = old {
            match within(OLD_CONNECTION_LIMIT, client.get(key, Some(options.clone()))).await {
                Ok(found) => return Ok((client, found)),
                // If it is locked, another call is already replacing it.
                Err(_) => drop(self.client.try_lock().map(|mut client| client.take())),
            }
        }
        within(LIMIT, async {
            let mut client = self.connected().await?;
            let found = client.get(key, Some(options.clone())).await?;
            Ok((client, found))
        })
        .await
    }

    /// Calls wait for each other here, since etcd is slow to check a password.
    async fn connected(&self) -> Result<KvClient, etcd_client::Error> {
        let mut cached = self.client.lock().await;
        if let Some(client) = &*cached {
            return Ok(client.clone());
        }
        let client = connect(&self.url, self.credentials.current().await).await?;
        Ok(cached.insert(client).clone())
    }
}

async fn within<T>(
    limit: Duration,
    call: impl Future<Output = Result<T, etcd_client::Error>>,
) -> Result<T, String> {
    clock::timeout(limit, call)
        .await
        .map_err(|_| format!("no answer in {limit:?}"))?
        .map_err(explain)
}

/// The driver's own text is either a dump with headers, or as short as "transport error".
fn explain(error: etcd_client::Error) -> String {
    let (text, source) = match &error {
        etcd_client::Error::GRpcStatus(status) => (status.message().into(), status.source()),
        etcd_client::Error::TransportError(error) => (error.to_string(), error.source()),
        other => (other.to_string(), None),
    };
    match std::iter::successors(source, |&cause| cause.source()).last() {
        Some(root) => format!("{text}: {root}"),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use tokio::{net::TcpListener, time::Instant};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn silent_endpoints_are_asked_250_ms_apart_and_each_is_given_5_seconds() {
        let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", silent.local_addr().unwrap());
        let credentials = Credentials::new(Default::default(), false).unwrap();
        for (count, is_old, millis) in [(1, false, 5000), (2, false, 5250), (1, true, 7000)] {
            let endpoints = Endpoints::new(vec![url.clone(); count], &credentials);
            if is_old {
                endpoints.all[0].connected().await.unwrap();
            }
            let began = Instant::now();
            assert!(endpoints.try_in_order("key", &GetOptions::new()).await.is_err());
            assert_eq!(began.elapsed(), Duration::from_millis(millis));
        }
    }
}
