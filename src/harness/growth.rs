//! Telling a leak from memory that is taken once, given back later, or taken by our own checks.

/// The bytes in use around one sample's operations.
#[derive(Clone, Copy)]
pub struct MemoryUse {
    pub operations: f64,
    pub before: i64,
    pub after: i64,
}

/// An allocator's caches grow and shrink by up to this many bytes.
const ALLOCATOR_CACHE_BYTES: f64 = 32_768.0;
/// With fewer operations than this, the growth of those caches could pass for a leak.
const FEW_OPERATIONS: f64 = 32.0;

/// Whether there are enough operations in each half of `samples` for a small leak to show.
pub fn shows_small_leaks(samples: &[MemoryUse]) -> bool {
    halves(samples).is_some_and(|halves| halves.iter().all(|half| operations(&half[1..]) >= FEW_OPERATIONS))
}

/// The bytes by which each operation raises the memory in use, if there are enough samples to tell.
///
/// The first sample fills caches and pools, and does not count. Of the rest, both halves must show the growth.
pub fn per_operation(samples: &[MemoryUse]) -> Option<f64> {
    let [earlier, later] = halves(samples)?.map(retained_growth);
    Some(earlier.min(later).max(0.0))
}

/// Splits the samples in two halves. Each half starts with the preceding sample, as its reference.
fn halves(samples: &[MemoryUse]) -> Option<[&[MemoryUse]; 2]> {
    let middle = samples.len() / 2;
    (samples.len() >= 3).then(|| [&samples[..=middle], &samples[middle..]])
}

fn operations(samples: &[MemoryUse]) -> f64 {
    samples.iter().map(|sample| sample.operations).sum()
}

/// The growth per operation after the first of `samples`. Only memory that was taken during operations, and
/// was not given back between samples, counts.
fn retained_growth(samples: &[MemoryUse]) -> f64 {
    let (first, later) = (samples[0], &samples[1..]);
    let during: i64 = later.iter().map(|sample| sample.after - sample.before).sum();
    let overall = later[later.len() - 1].after - first.after;
    let (bytes, operations) = (during.min(overall) as f64, operations(later));
    if operations < FEW_OPERATIONS && bytes < ALLOCATOR_CACHE_BYTES { 0.0 } else { bytes / operations }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The growth per operation for samples of 100 operations, given the growth during each sample and
    /// between samples.
    fn growth(during: &[i64], between: i64) -> Option<f64> {
        let sample = |level: &mut i64, growth: &i64| {
            let before = *level;
            *level += growth + between;
            Some(MemoryUse { operations: 100.0, before, after: before + growth })
        };
        per_operation(&during.iter().scan(0, sample).collect::<Vec<_>>())
    }

    #[test]
    fn only_a_leak_is_growth() {
        assert_eq!(growth(&[1600; 5], 0), Some(16.0));
        assert_eq!(growth(&[0, 4000, 0, 0, 4000], 0), Some(20.0), "it comes in chunks");
        assert_eq!(growth(&[9000, 0, 0, 9000, 0], 0), Some(0.0), "a pool grew once");
        assert_eq!(growth(&[1600; 5], -1600), Some(0.0), "it is given back later");
        assert_eq!(growth(&[0; 5], 1600), Some(0.0), "the checks took it");
        assert_eq!(growth(&[1600; 2], 0), None);
    }

    #[test]
    fn a_few_operations_show_only_a_large_leak() {
        let single = |bytes: i64| {
            [0, 1, 2, 3, 4].map(|n| MemoryUse { operations: 1.0, before: n * bytes, after: (n + 1) * bytes })
        };
        assert_eq!([4000, 65_536].map(|bytes| per_operation(&single(bytes))), [Some(0.0), Some(65_536.0)]);
        assert!(!shows_small_leaks(&single(0)));
    }
}
