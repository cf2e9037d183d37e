//! A node's process, as the drill controls it.

use std::{
    collections::{HashMap, HashSet},
    env,
    process::Stdio,
    sync::{Arc, Mutex},
};

use actors_faults_transactions::Outcome;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    process::{Child, ChildStdout, Command},
    sync::{mpsc, oneshot, watch},
};

use crate::{
    node::{Order, Report},
    verdict::Result,
};

/// The ids of the operations that have stopped at a gate, in any process.
pub(crate) type Stopped = watch::Sender<HashSet<u64>>;
/// By the numbers of their orders. `None` once the process has ended.
type Waiting = Arc<Mutex<Option<HashMap<u64, oneshot::Sender<Option<Outcome>>>>>>;

/// Dropping it kills the process.
pub(crate) struct Process {
    child: Child,
    lines: mpsc::UnboundedSender<String>,
    waiting: Waiting,
    orders: u64,
}

impl Process {
    pub(crate) fn start(number: usize, url: &str, stopped: &Stopped) -> Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["node", &number.to_string(), url]).kill_on_drop(true);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut input, output) =
            child.stdin.take().zip(child.stdout.take()).expect("both are piped");
        let ((lines, mut unwritten), waiting) =
            (mpsc::unbounded_channel::<String>(), Waiting::new(Mutex::new(Some(HashMap::new()))));
        tokio::spawn(async move {
            while let Some(line) = unwritten.recv().await
                && input.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        tokio::spawn(read_reports(output, Arc::clone(&waiting), stopped.clone()));
        Ok(Self { child, lines, waiting, orders: 0 })
    }

    /// Gives an order at once. The answer fails if the process ends first, or is not ready.
    pub(crate) fn order(&mut self, order: &Order) -> oneshot::Receiver<Option<Outcome>> {
        let (answer, answered) = oneshot::channel();
        self.orders += 1;
        self.waiting.lock().unwrap().as_mut().map(|waiting| waiting.insert(self.orders, answer));
        let line = serde_json::to_string(&(self.orders, order)).expect("it is plain data");
        let _has_ended = self.lines.send(line + "\n");
        answered
    }

    pub(crate) fn signal(&self, signal: Signal) -> Result {
        let pid = self.child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(kill_process(pid.ok_or("the process has ended")?, signal)?)
    }
}

async fn read_reports(output: ChildStdout, waiting: Waiting, stopped: Stopped) {
    let mut lines = BufReader::new(output).lines();
    let take =
        |number| waiting.lock().unwrap().as_mut().and_then(|waiting| waiting.remove(&number));
    // A kill may cut the last line short.
    while let Ok(Some(line)) = lines.next_line().await
        && let Ok(report) = serde_json::from_str(&line)
    {
        match report {
            Report::Done(number, outcome) => _ = take(number).map(|answer| answer.send(outcome)),
            Report::NotReady(number) => drop(take(number)),
            Report::Stopped(id) => stopped.send_modify(|stopped| _ = stopped.insert(id)),
        }
    }
    waiting.lock().unwrap().take();
}
