//! The sandbox's network: running programs on its hosts, and dropping packets between them.

use std::{ffi::OsStr, process::Command};

use crate::verdict::Result;

/// The program takes the place of `ip`, so signals reach it.
pub(crate) fn command_on(host: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("ip");
    command.args(["netns", "exec", host]).arg(program);
    command
}

/// An nftables match for the packets from some hosts to others.
pub(crate) fn packets(from: &[String], to: &[String]) -> String {
    // The hub's interface to each host has that host's name.
    format!("iifname {{ {} }} oifname {{ {} }}", from.join(", "), to.join(", "))
}

/// Drops what matches, without a word to either side, and on top of any earlier cut.
pub(crate) fn cut(matches: &[String]) -> Result {
    let rules: String = matches.iter().map(|it| format!("{it} counter name lost drop; ")).collect();
    let chain = format!("chain cut {{ type filter hook forward priority 0; {rules} }}");
    nft(&["table ip faults { counter lost { }; ", &chain, "; }"]).map(drop)
}

pub(crate) fn mend() -> Result {
    nft(&["delete table ip faults"]).map(drop)
}

/// How many packets the cut has dropped so far.
pub(crate) fn dropped() -> Result<u64> {
    let listed: serde_json::Value =
        serde_json::from_slice(&nft(&["--json", "list counter ip faults lost"])?)?;
    let dropped = listed["nftables"][1]["counter"]["packets"].as_u64();
    Ok(dropped.ok_or_else(|| format!("no count of packets in {listed}"))?)
}

fn nft(arguments: &[&str]) -> Result<Vec<u8>> {
    let output = command_on("hub", "nft").args(arguments).output()?;
    if !output.status.success() {
        return Err(format!("nft: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(output.stdout)
}
