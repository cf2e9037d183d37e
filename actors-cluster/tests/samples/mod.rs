//! The bytes that each version of the formats wrote, in the folders here. `scripts/samples` adds one.

use std::{
    env,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

fn path(version: usize, name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/samples/{version}/{name}"))
}

fn latest_version() -> usize {
    (1..).take_while(|version| path(*version, "").is_dir()).count()
}

/// The sample of that name from each version since it first appeared, oldest first.
pub(crate) fn of_every_version(name: &str) -> Vec<Vec<u8>> {
    let paths = (1..=latest_version()).map(|version| path(version, name));
    let samples = paths.skip_while(|path| !path.exists()).map(|path| fs::read(path).unwrap());
    let samples = Vec::from_iter(samples);
    assert!(!samples.is_empty(), "there is no sample {name}");
    samples
}

/// As [`of_every_version`], once this release is seen to write the latest: others must read it too.
pub(crate) fn pinned(name: &str, written: &[u8]) -> Vec<Vec<u8>> {
    if env::var_os("ACTORS_NEW_SAMPLES").is_some() {
        let path = path(latest_version(), name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        File::create_new(path).expect("a sample is never overwritten").write_all(written).unwrap();
    }
    let samples = of_every_version(name);
    let [written, latest] = [written, samples.last().unwrap()].map(<[u8]>::escape_ascii);
    assert_eq!(written.to_string(), latest.to_string(), "{name} has changed: add new samples");
    samples
}
