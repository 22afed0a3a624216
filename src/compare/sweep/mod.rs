//! Which of several combinations of settings beats the default, and at which sizes.
//!
//! Each combination was measured in pairs with runs of the default that are its own. Naming the best
//! of many would turn chance into winners, so one error rate is shared out among all combinations
//! and cases (Bonferroni), and a case's intervals hold for all combinations at once.

mod candidate;
mod result;
mod size_ranges;
mod swept_case;
mod unsupported_settings;

pub use candidate::{Candidate, Combination, MIN_PAIRS_BEFORE_PRUNING};
pub use result::{Sweep, SweptSeries};
pub use size_ranges::SizeBand;
pub use swept_case::{SweepEntry, SweptCase};
pub use unsupported_settings::{CRASH_SUFFIX, Exclusion, is_unsupported_message};
