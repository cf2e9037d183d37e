//! The buffer of encoded frames that wait for a socket, so that one write carries many.
//!
//! Any task may push. One task writes: it swaps the buffer out, and waits on `filled` when that was empty.
//! The push that fills an empty buffer notifies it, and a notification is kept, so none is lost.

use std::io;

use actors_core::__private::host::Mutex;
use serde::Serialize;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::Notify,
    task::unconstrained,
};

use super::frame;

/// From this many bytes on, an outbox is full.
const CAPACITY: usize = 32 << 20;
/// A larger buffer is given back after its write.
const KEPT: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct Outbox {
    queue: Mutex<Queue>,
    filled: Notify,
    emptied: Notify,
}

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    /// How many bytes have ever left `bytes`.
    taken: u64,
    is_finished: bool,
}

impl Outbox {
    /// Appends a frame, and returns its position among all the bytes that were ever appended.
    pub(crate) fn push(&self, frame: &impl Serialize) -> u64 {
        let mut queue = self.queue.lock();
        let earlier = queue.bytes.len();
        frame::encode(frame, &mut queue.bytes);
        let position = queue.taken + earlier as u64;
        drop(queue);
        if earlier == 0 {
            self.filled.notify_one();
        }
        position
    }

    pub(crate) fn is_full(&self) -> bool {
        self.queue.lock().bytes.len() >= CAPACITY
    }

    pub(crate) async fn room(&self) {
        while self.is_full() {
            self.emptied.notified().await;
        }
    }

    /// Drops the frames that wait, and returns the position of the first. None of them reached a socket.
    pub(crate) fn clear(&self) -> u64 {
        let mut queue = self.queue.lock();
        let unsent = queue.taken;
        queue.taken += std::mem::take(&mut queue.bytes).len() as u64;
        unsent
    }

    /// Lets [`Self::write_to`] return once it has written what waits.
    pub(crate) fn finish(&self) {
        self.queue.lock().is_finished = true;
        self.filled.notify_one();
    }

    /// Writes frames as they come. While `is_busy`, it first lets other tasks add theirs.
    pub(crate) async fn write_to(
        &self,
        mut writer: impl AsyncWrite + Unpin,
        is_busy: impl Fn() -> bool,
    ) -> io::Result<()> {
        let mut batch = Vec::new();
        // The reader shares this task, and a flood of frames would leave no budget to reply.
        unconstrained(async {
            loop {
                let is_finished = {
                    let mut queue = self.queue.lock();
                    std::mem::swap(&mut queue.bytes, &mut batch);
                    queue.taken += batch.len() as u64;
                    queue.is_finished
                };
                if batch.is_empty() && is_finished {
                    return writer.shutdown().await;
                } else if batch.is_empty() {
                    self.filled.notified().await;
                    if is_busy() {
                        tokio::task::yield_now().await;
                    }
                    continue;
                } else if batch.len() >= CAPACITY {
                    self.emptied.notify_one();
                }
                writer.write_all(&batch).await?;
                writer.flush().await?;
                batch.clear();
                batch.shrink_to(KEPT);
            }
        })
        .await
    }
}
