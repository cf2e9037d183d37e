//! Takes connections, and hands on those that pass the handshake.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    task::{self, AbortHandle, JoinSet},
};
use tokio_rustls::TlsAcceptor;

use super::{
    Connection, HANDSHAKE_LIMIT, Hello, Security, Stream,
    handshake::{self, explain},
};
use crate::sys::{
    clock,
    net::{self, Listener, Socket},
};

/// Well under the usual limit of 1024 open files.
pub(super) const MAX_HANDSHAKES: usize = 256;
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);
const WARNINGS_PER_WINDOW: u32 = 10;
const WARNING_WINDOW: Duration = Duration::from_secs(10);

/// Runs until dropped, which also ends the handshakes under way. `serve` must not block.
pub(crate) async fn accept_all<Admitted: Future<Output = Result<(), String>> + Send + 'static>(
    listener: Listener,
    security: Security,
    cluster: Arc<str>,
    admit: impl Fn(Hello) -> Admitted + Send + Sync + 'static,
    serve: impl Fn(Hello, Connection) + Send + Sync + 'static,
) {
    let acceptor = Arc::new(Acceptor { security, cluster, admit });
    let mut handshakes = JoinSet::new();
    let mut oldest_first = VecDeque::<AbortHandle>::new();
    let mut warnings = Warnings { since: clock::now(), count: 0, left_out: 0 };
    loop {
        tokio::select! {
            biased;
            Some(ended) = handshakes.join_next() => match ended {
                Ok((_, Ok((hello, connection)))) => serve(hello, connection),
                Ok((peer, Err(reason))) => if let Some(left_out) = warnings.allow() {
                    tracing::warn!(%peer, ?reason, left_out, "refused a connection");
                },
                Err(_dropped) => {}
            },
            accepted = listener.accept() => {
                oldest_first.retain(|handshake| !handshake.is_finished());
                match accepted {
                    Ok((tcp, peer)) => {
                        let acceptor = acceptor.clone();
                        let handshake = async move { (peer, acceptor.accept(tcp).await) };
                        oldest_first.push_back(handshakes.spawn(handshake));
                    }
                    Err(error) => {
                        if let Some(left_out) = warnings.allow() {
                            tracing::warn!(%error, left_out, "cannot accept a connection");
                        }
                        // With no file to spare, the listener stays ready and fails again at once.
                        clock::sleep(PAUSE_AFTER_ERROR).await;
                    }
                }
                if oldest_first.len() > MAX_HANDSHAKES && let Some(oldest) = oldest_first.pop_front() {
                    oldest.abort();
                    if let Some(left_out) = warnings.allow() {
                        tracing::warn!(left_out, "too many handshakes at once: dropped the oldest");
                    }
                }
                // Lets handshakes advance before a burst of newer ones can push them out.
                task::yield_now().await;
            }
        }
    }
}

struct Acceptor<Admit> {
    security: Security,
    cluster: Arc<str>,
    admit: Admit,
}

impl<Admit, Admitted> Acceptor<Admit>
where
    Admit: Fn(Hello) -> Admitted,
    Admitted: Future<Output = Result<(), String>>,
{
    async fn accept(&self, tcp: Socket) -> Result<(Hello, Connection), String> {
        let deadline = clock::now() + HANDSHAKE_LIMIT;
        let late = |_| format!("no handshake in {HANDSHAKE_LIMIT:?}");
        net::set_nodelay(&tcp).map_err(explain)?;
        let mut stream = match &self.security {
            Security::Plaintext => Stream::Left(tcp),
            Security::Tls(identity) => {
                let accept = TlsAcceptor::from(identity.server_config()).accept(tcp);
                match clock::timeout_at(deadline, accept.into_fallible()).await.map_err(late)? {
                    Ok(tls) => Stream::Right(Box::new(tls.into())),
                    Err((error, tcp)) => {
                        let _ = clock::timeout_at(deadline, close(Stream::Left(tcp))).await;
                        return Err(explain(error));
                    }
                }
            }
        };
        match clock::timeout_at(deadline, self.greet(&mut stream)).await.map_err(late)? {
            Ok((version, hello)) => Ok((hello, Connection::new(stream, version))),
            Err(reason) => {
                let refuse = async {
                    let _ = handshake::send(&mut stream, &handshake::refusal(&reason)).await;
                    close(stream).await
                };
                let _ = clock::timeout_at(deadline, refuse).await;
                Err(reason)
            }
        }
    }

    async fn greet(&self, stream: &mut Stream) -> Result<(u16, Hello), String> {
        let greeting = handshake::receive(stream).await?;
        let (version, hello) = handshake::read_greeting(&greeting, &self.cluster)?;
        (self.admit)(hello).await?;
        handshake::send(stream, &handshake::welcome(version)).await?;
        Ok((version, hello))
    }
}

/// Closing with bytes unread resets the connection, and the peer could miss why it was refused.
async fn close(mut stream: Stream) -> io::Result<u64> {
    stream.shutdown().await?;
    io::copy(&mut stream.take(64 << 10), &mut io::sink()).await
}

/// Keeps strangers from filling the log.
struct Warnings {
    since: clock::Instant,
    count: u32,
    left_out: u64,
}

impl Warnings {
    /// If another may be logged, how many were left out since the last.
    fn allow(&mut self) -> Option<u64> {
        if self.since.elapsed() >= WARNING_WINDOW {
            (self.since, self.count) = (clock::now(), 0);
        }
        if self.count == WARNINGS_PER_WINDOW {
            self.left_out += 1;
            return None;
        }
        self.count += 1;
        Some(std::mem::take(&mut self.left_out))
    }
}
