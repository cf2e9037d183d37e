//! Runs of the fault campaign.

fn main() {}
