//! Times in buckets, each about 19% wider than the last.

const BUCKETS_PER_DOUBLING: f64 = 4.0;
/// In seconds. Shorter times count as this.
const SHORTEST: f64 = 1e-7;

/// The buckets that are not empty, in order, each with its count. One handler's times fall in few.
#[derive(Clone, Default)]
pub(crate) struct Histogram(Vec<(u8, u32)>);

impl Histogram {
    pub(crate) fn record(&mut self, seconds: f64) {
        self.add(((seconds / SHORTEST).log2() * BUCKETS_PER_DOUBLING).round() as u8, 1);
    }

    fn add(&mut self, bucket: u8, count: u32) {
        match self.0.binary_search_by_key(&bucket, |(bucket, _)| *bucket) {
            Ok(index) => self.0[index].1 = self.0[index].1.saturating_add(count),
            Err(index) => self.0.insert(index, (bucket, count)),
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (bucket, count) in &other.0 {
            self.add(*bucket, *count);
        }
    }

    /// The time in seconds that this share of the samples does not exceed. `None` if there are none.
    pub(crate) fn quantile(&self, share: f64) -> Option<f64> {
        let total: f64 = self.0.iter().map(|(_, count)| f64::from(*count)).sum();
        let mut passed = 0.0;
        let (bucket, _) = self.0.iter().find(|(_, count)| {
            passed += f64::from(*count);
            passed >= total * share
        })?;
        Some(SHORTEST * (f64::from(*bucket) / BUCKETS_PER_DOUBLING).exp2())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_a_tenth() {
        let (mut odd, mut even) = (Histogram::default(), Histogram::default());
        assert_eq!(odd.quantile(0.5), None);
        for millis in 1..=1000 {
            (if millis % 2 == 1 { &mut odd } else { &mut even }).record(f64::from(millis) / 1e3);
        }
        odd.record(0.0);
        odd.merge(&even);
        for share in [0.5, 0.99] {
            assert!((odd.quantile(share).unwrap() / share - 1.0).abs() < 0.1);
        }
    }
}
