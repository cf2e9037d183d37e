//! Running the program, and reading the books that it leaves.

use std::{
    collections::BTreeMap,
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Child, Command},
    time::Duration,
};

use actors_examples::bank::{self, ACCOUNTS, Account, Entry};
use actors_grains::{Silo, SqliteStore};

pub(crate) const SEED: u64 = 0xBA2C;
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
const SIGKILL: i32 = 9;

pub(crate) fn program(file: &Path, duration: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bank"));
    command.arg("--file").arg(file).args(["--for", duration]);
    command
}

#[track_caller]
pub(crate) fn run(command: &mut Command, exit_code: i32) -> String {
    let output = command.output().unwrap();
    let printed = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    assert_eq!(output.status.code(), Some(exit_code), "{printed}");
    printed
}

#[track_caller]
pub(crate) fn kill_after(delay: Duration, mut child: Child) {
    std::thread::sleep(delay);
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(SIGKILL), "it ended by itself");
}

/// With no grain type, it delivers nothing and so shows the file as it was left.
pub(crate) async fn inspector(file: &Path) -> Silo {
    Silo::builder().store(SqliteStore::open(file).await.unwrap()).start().await.unwrap()
}

pub(crate) async fn open_bank(file: &Path) -> Silo {
    let store = SqliteStore::open(file).await.unwrap();
    bank::register(Silo::builder().store(store)).start().await.unwrap()
}

/// Audits the bank, checks that each payee got just what each payer paid, in order, and gives the histories.
pub(crate) async fn audited_histories(silo: &Silo) -> Vec<Vec<Entry>> {
    bank::audit(silo, PATIENCE).await.unwrap();
    let [mut paid, mut received] = [(); 2].map(|()| BTreeMap::<_, Vec<_>>::new());
    let mut histories = Vec::new();
    for id in 0..ACCOUNTS {
        let (account, mut history) = (silo.grain::<Account>(id), Vec::new());
        while let page @ [_, ..] =
            &account.entries(history.len() as u64).await.unwrap().unwrap()[..]
        {
            history.extend(page.iter().map(|&(_, entry)| entry));
        }
        for &entry in &history {
            match entry {
                Entry::Paid { payee, cents } => paid.entry((id, payee)).or_default().push(cents),
                Entry::Received { payer, cents } => {
                    received.entry((payer, id)).or_default().push(cents)
                }
            }
        }
        histories.push(history);
    }
    assert_eq!(paid, received);
    histories
}
