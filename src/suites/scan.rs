//! The scan: many sizes, measured briefly, so that a large change in a narrow band is not missed.

use super::planner::{Case, Planner};
use super::timer::Timer;
use crate::model::{Bytes, CaseId, Clock, SizeRange};

const SMALLEST: Bytes = Bytes::kib(4);
const LARGEST: Bytes = Bytes::mib(64);
/// The host backend's memory is far slower, and has no engines or protocols to switch between.
const LARGEST_ON_HOST: Bytes = Bytes::kib(512);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scan {
    Aligned {
        per_doubling: u64,
    },
    /// Each size is one byte more than a power of two.
    OddSizes,
    OddAddresses,
}

impl Scan {
    pub const OF_COPIES: [Self; 3] = [Self::Aligned { per_doubling: 4 }, Self::OddSizes, Self::OddAddresses];
    pub const OF_COLLECTIVES: Self = Self::Aligned { per_doubling: 2 };

    /// The start of the scan's ids. The two odd scans share a segment, so that one finding can name both.
    pub fn id(self, suite: &str) -> CaseId {
        let suite = CaseId::new(suite);
        match self {
            Self::Aligned { .. } => suite.with("scan", "aligned"),
            Self::OddSizes => suite.with("scan", "unaligned").with("odd", "size"),
            Self::OddAddresses => suite.with("scan", "unaligned").with("odd", "address"),
        }
    }

    fn sizes(self, last: Bytes) -> Vec<Bytes> {
        let per_doubling = if let Self::Aligned { per_doubling } = self { per_doubling } else { 1 };
        let sizes = SizeRange { first: SMALLEST, last, per_doubling }.sizes().into_iter();
        sizes.map(|size| Bytes(size.0 + u64::from(self == Self::OddSizes))).collect()
    }
}

impl Planner<'_> {
    /// Adds the case that `case` makes for each size of `scan`, unless the user has chosen the sizes.
    pub fn scan(&mut self, scan: Scan, crosses_the_host: bool, case: impl Fn(&Self, Timer, Bytes) -> Case) {
        if !self.overrides.sizes.is_empty() {
            return;
        }
        let is_host = self.platform.is_host();
        let bytes_in_a_batch = if crosses_the_host || is_host { Bytes::mib(2) } else { Bytes::mib(64) };
        for size in scan.sizes(if is_host { LARGEST_ON_HOST } else { LARGEST }) {
            let batch = (bytes_in_a_batch.0 / size.0).clamp(1, 8) as u32;
            let mut case = case(self, Timer::new(Clock::Host, batch), size).with_probes(&[]);
            (case.info.is_scan, case.has_odd_addresses) = (true, scan == Scan::OddAddresses);
            self.add(case);
        }
    }
}
