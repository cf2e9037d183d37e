//! The actor that owns the connection to a bank, and the journal that it writes to.

pub mod bank;

use std::{collections::HashMap, error::Error, io, net::SocketAddr};

use actors_core::prelude::*;
use futures::SinkExt;
use tokio::net::{
    TcpStream,
    tcp::{OwnedReadHalf, OwnedWriteHalf},
};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec, LinesCodecError};

use self::bank::codec;

type Line = Option<Result<String, LinesCodecError>>;

/// Sends charges down one connection, and matches the receipts to their callers.
#[derive(Actor, Debug)]
pub struct Gateway {
    requests: FramedWrite<OwnedWriteHalf, LinesCodec>,
    /// Until the start hook attaches it.
    receipts: Option<OwnedReadHalf>,
    /// A restart drops these, which tells each caller that its outcome is unknown.
    in_flight: HashMap<u64, Reply<()>>,
    journal: JournalHandle,
}

#[handlers]
impl Gateway {
    /// Dials the bank. As the factory of a supervised gateway, it dials again after each failure.
    pub async fn connect(bank: SocketAddr, journal: JournalHandle) -> io::Result<Self> {
        let (receipts, requests) = TcpStream::connect(bank).await?.into_split();
        let requests = FramedWrite::new(requests, codec());
        Ok(Self { requests, receipts: Some(receipts), in_flight: HashMap::new(), journal })
    }

    #[on_start]
    async fn start(&mut self, cx: &Context<Self>) -> Result<(), AskError> {
        let receipts = self.receipts.take().expect("a state starts once");
        cx.attach(FramedRead::new(receipts, codec()), |me, line| me.receipt(line));
        self.journal.record("gateway connected").await
    }

    /// The turn ends once the request is written. The caller waits on, for the bank's receipt.
    pub async fn charge(&mut self, order: u64, reply: Reply<()>, cx: &Context<Self>) {
        self.in_flight.insert(order, reply);
        if let Err(error) = self.requests.send(order.to_string()).await {
            cx.fail(error);
        }
    }

    fn receipt(&mut self, line: Line) -> Result<(), Box<dyn Error + Send + Sync>> {
        let order = line.ok_or("the bank hung up")??.parse()?;
        self.in_flight.remove(&order).ok_or("a receipt for no charge")?.send(());
        Ok(())
    }

    /// Whatever went wrong, the connection can no longer be trusted.
    #[on_error]
    fn failed(&mut self, _: &Failure) -> Directive {
        Directive::Restart
    }

    #[on_stop]
    async fn finish(&mut self, reason: &StopReason) -> Result<(), AskError> {
        let unanswered = self.in_flight.len();
        self.journal.record(&format!("gateway closed with {unanswered} in flight, {reason}")).await
    }
}

/// Starts before the gateway, and so stops after it.
#[derive(Actor, Debug)]
pub struct Journal;

#[handlers]
impl Journal {
    fn record(&mut self, line: &str) {
        println!("journal: {line}");
    }

    #[on_stop]
    fn finish(&mut self) {
        self.record("closed");
    }
}
