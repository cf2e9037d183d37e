//! Order statistics of raw samples.

use std::{cmp::Ordering, fmt};

/// The smallest sample that at least `percent` of the samples do not exceed.
pub(crate) fn percentile<T: Ord + Copy>(mut samples: Vec<T>, percent: usize) -> T {
    percentile_by(&mut samples, percent, T::cmp)
}

pub(crate) fn percentile_by<T: Copy>(
    samples: &mut [T],
    percent: usize,
    order: impl FnMut(&T, &T) -> Ordering,
) -> T {
    let rank = (samples.len() * percent).div_ceil(100);
    *samples.select_nth_unstable_by(rank - 1, order).1
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Quartiles {
    pub(crate) lower: f64,
    pub(crate) median: f64,
    pub(crate) upper: f64,
    samples: usize,
}

impl Quartiles {
    pub(crate) fn of(samples: impl Iterator<Item = f64>) -> Self {
        let mut samples: Vec<_> = samples.collect();
        let [lower, median, upper] =
            [25, 50, 75].map(|percent| percentile_by(&mut samples, percent, f64::total_cmp));
        Self { lower, median, upper, samples: samples.len() }
    }

    /// `median`, followed by half the interquartile range as a share of the median, if there is one.
    pub(crate) fn with_spread(self, median: impl fmt::Display) -> String {
        let percent = 50.0 * (self.upper - self.lower) / self.median;
        if self.samples > 1 && percent.is_finite() {
            format!("{median} ±{percent:.0}%")
        } else {
            median.to_string()
        }
    }
}

/// As a ratio.
impl fmt::Display for Quartiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.median < 0.01 { 4 } else { 2 };
        f.write_str(&self.with_spread(format_args!("{:.decimals$}×", self.median)))
    }
}

#[cfg(test)]
mod tests {
    use super::{Quartiles, percentile};

    #[test]
    fn a_percentile_is_the_sample_at_the_nearest_rank() {
        assert_eq!(percentile((1..=500).rev().collect(), 99), 495);
        assert_eq!(percentile(vec![9, 1, 5], 50), 5);
        assert_eq!(percentile(vec![7], 99), 7);
    }

    #[test]
    fn the_spread_leaves_out_outliers_and_needs_two_samples() {
        let shown = |samples: &[f64]| Quartiles::of(samples.iter().copied()).to_string();
        assert_eq!(shown(&[90.0, 2.2, 0.1, 2.0, 1.8]), "2.00× ±10%");
        assert_eq!(shown(&[2.0]), "2.00×");
    }
}
