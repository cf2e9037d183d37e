//! Order statistics of raw samples.

/// The smallest sample that at least `percent` of the samples do not exceed.
pub(super) fn percentile<T: Ord + Copy>(mut samples: Vec<T>, percent: usize) -> T {
    let rank = (samples.len() * percent).div_ceil(100);
    *samples.select_nth_unstable(rank - 1).1
}

#[cfg(test)]
mod tests {
    use super::percentile;

    #[test]
    fn a_percentile_is_the_sample_at_the_nearest_rank() {
        assert_eq!(percentile((1..=500).rev().collect(), 99), 495);
        assert_eq!(percentile(vec![9, 1, 5], 50), 5);
        assert_eq!(percentile(vec![7], 99), 7);
    }
}
