//! The verdicts of a case and of a whole comparison, and what a case's verdict rests on.

use crate::model::choice;

choice! {
    pub enum Verdict {
        Pass = "pass",
        Regressed = "regressed",
        /// A case failed or went missing. This outranks a regression.
        Broken = "broken",
        /// Measuring ended with a large slowdown that is neither proven nor ruled out.
        Suspected = "suspected",
        /// No case could be decided, or fewer than `--min-decided` asks for.
        NotComparable = "not_comparable",
    }
}

choice! {
    /// Worst first.
    pub enum CaseVerdict {
        Failed = "failed",
        /// Selected and in the baseline, but now absent or skipped.
        Missing = "missing",
        Slower = "slower",
        /// Slower, within a bound that the configuration accepts.
        Accepted = "accepted",
        Faster = "faster",
        Inconclusive = "inconclusive",
        NotComparable = "not_comparable",
        New = "new",
        Unchanged = "unchanged",
        Skipped = "skipped",
    }
}

impl CaseVerdict {
    /// Whether the case is known not to be slower.
    pub fn is_cleared(self) -> bool {
        matches!(self, Self::Unchanged | Self::Faster)
    }

    /// Whether a case with this verdict counts as evidence for passing the gate.
    pub fn is_passing(self) -> bool {
        self.is_cleared() || self == Self::Accepted
    }

    /// Whether the time is known to have changed.
    pub fn is_change(self) -> bool {
        matches!(self, Self::Slower | Self::Accepted | Self::Faster)
    }

    pub fn fails_gate(self) -> bool {
        self <= Self::Slower
    }

    pub fn label(self) -> &'static str {
        if self == Self::NotComparable { "not comparable" } else { self.name() }
    }

    /// The label for a metric, which need not be a time.
    pub fn metric_label(self) -> &'static str {
        match self {
            Self::Slower => "worse",
            Self::Faster => "better",
            _ => self.label(),
        }
    }
}

choice! {
    /// What a case's verdict rests on.
    pub enum Basis {
        /// The two recordings' runs.
        Runs = "runs",
        /// The runs are slower, but so is a control that the case depends on.
        Confounded = "excused",
        /// Pairs of runs from a replay of the baseline's own software.
        Replayed = "replayed",
        /// The replay shows that the machine has slowed the case, in a way that fails the gate.
        Machine = "machine",
        /// There are too few runs for a test, so the verdict rests on the changes at neighbouring sizes.
        SingleRun = "one_log",
        /// There are too few runs for a test, and the neighbouring sizes neither confirm nor rule out a large
        /// slowdown.
        Unconfirmed = "unconfirmed",
    }
}

/// The alternative hypothesis of a one-sided test.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Slower = 0,
    Faster = 1,
}

impl Direction {
    /// In the order of the discriminants, which index arrays that have an entry for each direction.
    pub const BOTH: [Self; 2] = [Self::Slower, Self::Faster];

    /// The sign of a log ratio in this direction.
    pub fn sign(self) -> f64 {
        if self == Self::Slower { 1.0 } else { -1.0 }
    }

    pub fn verdict(self) -> CaseVerdict {
        if self == Self::Slower { CaseVerdict::Slower } else { CaseVerdict::Faster }
    }
}
