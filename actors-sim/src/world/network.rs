//! Connections that behave as TCP does: bytes arrive whole and in order, or the connection fails.
//!
//! A cut link loses nothing, and holds its packets until it is mended. A closed end answers data with a reset.

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, ErrorKind},
    task::{Poll, Waker},
};

use tokio::io::ReadBuf;

use super::{Ending, RETRANSMISSION, State, Target};
use crate::history::Millis;

/// The most bytes that have been written and not read, in one direction.
const WINDOW: usize = 256 << 10;

#[derive(Default)]
pub(super) struct Network {
    /// The end that dialled comes first.
    connections: BTreeMap<u64, [Socket; 2]>,
    opened: u64,
    ports: BTreeMap<usize, Port>,
}

#[derive(Default)]
struct Port {
    backlog: VecDeque<End>,
    acceptor: Option<Waker>,
}

/// Names one end of a connection.
#[derive(Clone, Copy, Debug)]
pub(crate) struct End {
    connection: u64,
    side: usize,
}

/// One end, with what is on its way there.
#[derive(Default)]
struct Socket {
    host: usize,
    is_closed: bool,
    in_flight: VecDeque<Packet>,
    received: VecDeque<u8>,
    unread: usize,
    /// The packet that ended what it receives.
    last: Option<Packet>,
    reader: Option<Waker>,
    /// The other end's, while the window is full.
    writer: Option<Waker>,
}

#[derive(PartialEq)]
enum Packet {
    Data(Vec<u8>),
    Finish,
    Reset,
}

pub(crate) enum Dialled {
    Open(End),
    Refused,
    NoAnswer,
}

impl End {
    fn other(self) -> Self {
        Self { side: 1 - self.side, ..self }
    }
}

fn reset<T>() -> Poll<io::Result<T>> {
    Poll::Ready(Err(ErrorKind::ConnectionReset.into()))
}

impl State {
    fn socket(&mut self, end: End) -> Option<&mut Socket> {
        Some(&mut self.network.connections.get_mut(&end.connection)?[end.side])
    }

    fn open_socket(&mut self, end: End) -> Option<&mut Socket> {
        self.socket(end).filter(|socket| !socket.is_closed)
    }

    pub(crate) fn open_port(&mut self, host: usize) {
        self.network.ports.insert(host, Port::default());
    }

    pub(crate) fn close_port(&mut self, host: usize) {
        for end in self.network.ports.remove(&host).unwrap_or_default().backlog {
            self.close(end);
        }
    }

    pub(crate) fn poll_accept(&mut self, host: usize, waker: &Waker) -> Poll<End> {
        let Some(port) = self.network.ports.get_mut(&host) else { return Poll::Pending };
        port.acceptor = Some(waker.clone());
        port.backlog.pop_front().map_or(Poll::Pending, Poll::Ready)
    }

    pub(crate) fn dial(&mut self, from: usize, to: usize) -> Dialled {
        if self.is_cut(from, Target::Host(to)) {
            return Dialled::NoAnswer;
        }
        let Some(port) = self.network.ports.get_mut(&to) else { return Dialled::Refused };
        self.network.opened += 1;
        let end = End { connection: self.network.opened, side: 0 };
        port.backlog.push_back(end.other());
        port.acceptor.take().into_iter().for_each(Waker::wake);
        self.hosts[to].has_input = true;
        let sockets = [from, to].map(|host| Socket { host, ..Socket::default() });
        self.network.connections.insert(end.connection, sockets);
        Dialled::Open(end)
    }

    pub(crate) fn poll_read(
        &mut self,
        end: End,
        buffer: &mut ReadBuf<'_>,
        waker: &Waker,
    ) -> Poll<io::Result<()>> {
        let Some(socket) = self.open_socket(end) else { return reset() };
        let count = io::Read::read(&mut socket.received, buffer.initialize_unfilled())?;
        buffer.advance(count);
        socket.unread -= count;
        socket.writer.take().into_iter().for_each(Waker::wake);
        match socket.last {
            _ if count > 0 => Poll::Ready(Ok(())),
            Some(Packet::Reset) => reset(),
            Some(_) => Poll::Ready(Ok(())),
            None => {
                socket.reader = Some(waker.clone());
                Poll::Pending
            }
        }
    }

    pub(crate) fn poll_write(
        &mut self,
        end: End,
        bytes: &[u8],
        waker: &Waker,
    ) -> Poll<io::Result<usize>> {
        let is_usable = self.open_socket(end).is_some_and(|own| own.last != Some(Packet::Reset));
        let Some(other) = self.socket(end.other()).filter(|_| is_usable) else { return reset() };
        let count = bytes.len().min(WINDOW - other.unread);
        if count == 0 && !bytes.is_empty() {
            other.writer = Some(waker.clone());
            return Poll::Pending;
        }
        other.unread += count;
        self.transmit(end.other(), Packet::Data(bytes[..count].to_vec()));
        Poll::Ready(Ok(count))
    }

    /// Sends the end of the stream.
    pub(crate) fn finish(&mut self, end: End) {
        if self.open_socket(end).is_some() {
            self.transmit(end.other(), Packet::Finish);
        }
    }

    pub(crate) fn close(&mut self, end: End) {
        let Some(socket) = self.open_socket(end) else { return };
        socket.is_closed = true;
        let last = if socket.received.is_empty() { Packet::Finish } else { Packet::Reset };
        if self.open_socket(end.other()).is_some() {
            self.transmit(end.other(), last);
        } else {
            self.network.connections.remove(&end.connection);
        }
    }

    fn ends_on(&self, host: usize) -> Vec<End> {
        let ends = self.network.connections.iter().flat_map(|(connection, sockets)| {
            let sides = (0..2).filter(|side| sockets[*side].host == host);
            sides.map(|side| End { connection: *connection, side })
        });
        ends.collect()
    }

    pub(super) fn close_sockets(&mut self, host: usize, ending: Ending) {
        self.close_port(host);
        for end in self.ends_on(host) {
            if ending == Ending::Crash {
                self.break_off(end.other());
            }
            self.close(end);
        }
    }

    /// Breaks a host's connections, as a router that has forgotten them would.
    pub(super) fn reset_connections(&mut self, host: usize) {
        for end in self.ends_on(host) {
            self.break_off(end);
            self.break_off(end.other());
        }
    }

    /// Loses the last of what is on its way to `end`, and resets it.
    fn break_off(&mut self, end: End) {
        let share = self.random.f64();
        let Some(socket) = self.socket(end) else { return };
        let kept = (share * (socket.in_flight.len() + 1) as f64) as usize;
        socket.in_flight.truncate(kept);
        self.transmit(end, Packet::Reset);
    }

    fn transmit(&mut self, to: End, packet: Packet) {
        let latency = self.latency();
        let Some(socket) = self.socket(to) else { return };
        socket.in_flight.push_back(packet);
        if socket.in_flight.len() == 1 {
            self.deliver_after(latency, to);
        }
    }

    fn deliver_after(&mut self, delay: Millis, to: End) {
        self.after(delay, move |state| state.deliver(to));
    }

    fn deliver(&mut self, to: End) {
        let Some([dialler, acceptor]) = self.network.connections.get(&to.connection) else {
            return;
        };
        if self.is_cut(dialler.host, Target::Host(acceptor.host)) {
            return self.deliver_after(RETRANSMISSION, to);
        }
        let socket = self.socket(to).expect("its connection was just found");
        let mut must_reset = false;
        while let Some(packet) = socket.in_flight.pop_front() {
            match packet {
                Packet::Reset => socket.last = Some(packet),
                _ if socket.last.is_some() => {}
                Packet::Finish => socket.last = Some(packet),
                Packet::Data(_) if socket.is_closed => must_reset = true,
                Packet::Data(bytes) => socket.received.extend(bytes),
            }
        }
        socket.reader.take().into_iter().for_each(Waker::wake);
        let (host, is_reset) = (socket.host, socket.last == Some(Packet::Reset));
        self.hosts[host].has_input = true;
        if is_reset && let Some(other) = self.socket(to.other()) {
            other.writer.take().into_iter().for_each(Waker::wake);
        } else if must_reset {
            self.transmit(to.other(), Packet::Reset);
        }
    }
}
