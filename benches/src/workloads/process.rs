//! What Linux reports of this process.

use std::fs;

pub(super) fn peak_resident_bytes() -> f64 {
    let status = fs::read_to_string("/proc/self/status").expect("this workload needs Linux");
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    1024.0 * peak.and_then(|peak| peak.trim().parse::<f64>().ok()).expect("Linux reports a peak")
}
