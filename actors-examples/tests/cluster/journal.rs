//! Reads what the probes have recorded.

use std::{
    collections::{HashMap, HashSet},
    fs,
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) what: String,
    pub(crate) key: u32,
    pub(crate) activation: u64,
    pub(crate) at: SystemTime,
    /// Of a reminder's tick.
    pub(crate) due: SystemTime,
}

pub(crate) fn read(path: &Path) -> Vec<Entry> {
    let text = fs::read_to_string(path).unwrap();
    // The last line may be half written.
    text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')).map(parse).collect()
}

fn parse(line: &str) -> Entry {
    let fields: Vec<_> = line.split(' ').collect();
    let number = |index: usize| fields[index].parse::<u64>().unwrap();
    let [at, due] = [3, 4].map(|index| UNIX_EPOCH + Duration::from_micros(number(index)));
    Entry { what: fields[0].to_owned(), key: number(1) as u32, activation: number(2), at, due }
}

/// The first turn that an activation started after another one of its key had taken over.
pub(crate) fn overlap(entries: &[Entry]) -> Option<&Entry> {
    let (mut serving, mut superseded) = (HashMap::new(), HashSet::new());
    let mut turns = entries.iter().filter(|it| !matches!(&*it.what, "saved" | "refused"));
    turns.find(|turn| {
        let earlier = serving.insert(turn.key, turn.activation);
        superseded.extend(earlier.filter(|earlier| *earlier != turn.activation));
        superseded.contains(&turn.activation)
    })
}

#[test]
fn an_activation_that_serves_after_its_successor_is_an_overlap() {
    let entries = ["turn 1 10 0 0", "turn 2 20 0 0", "turn 1 11 0 0", "tick 1 10 0 0"].map(parse);
    assert!(overlap(&entries[..3]).is_none());
    assert_eq!(overlap(&entries).unwrap().what, "tick");
}
