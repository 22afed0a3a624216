//! What a reader must know to interpret a verdict. `report/diagnostics` turns these into text.

use jiff::Timestamp;

use super::reason::{IncomparableReason, RunAbsence};
use crate::model::{Acceptance, Build, CaseId, Failure, IdGlob, Percent, Warning};

#[derive(Clone, Debug)]
pub enum Diagnostic {
    /// Text from outside the comparison, such as a recording's notes on the files that it was made from.
    Message(String),
    MachineWarning(Warning),
    Mismatch(Mismatch),
    Incomparable(IncomparableReason),
    /// An entry of `[[accept]]` that has expired, or whose bound one of its cases exceeds.
    InsufficientWaiver(Acceptance),
    /// A glob under the configuration's `key` that matches no case.
    UnmatchedGlob {
        key: &'static str,
        glob: IdGlob,
    },
    /// A slowdown that only its threshold keeps from failing the gate.
    ToleratedSlowdown {
        id: CaseId,
        change: Percent,
        threshold: Percent,
    },
    MoreToleratedSlowdowns {
        case_count: usize,
        max_change: Percent,
    },
    SingleRunLimits,
    SingleRunOnOtherNodes {
        base: String,
        head: String,
    },
    TooFewRuns,
    UnnamedMachine,
    AbsentInRuns {
        case_count: usize,
        id: CaseId,
        absence: RunAbsence,
    },
    HeadIsOlder,
    FailuresInBase {
        case_count: usize,
        id: CaseId,
        failure: Failure,
    },
    OutlierRuns {
        case_count: usize,
        tested_count: usize,
        id: CaseId,
        run_count: usize,
    },
    NoCommonCases {
        base: CaseId,
        head: CaseId,
    },
    NoMetricsInBase,
    Interrupted,
    IgnoredCases(usize),
    UnequalControls,
    /// Cases that are new only because the baseline's later recordings lack them. `recording` still had `id`.
    LapsedCases {
        case_count: usize,
        id: CaseId,
        recording: String,
        time: Timestamp,
    },
    /// No combination of a sweep has any effect.
    IneffectiveSweep,
}

impl From<String> for Diagnostic {
    fn from(message: String) -> Self {
        Self::Message(message)
    }
}

/// Why no case of two recordings can be compared.
#[derive(Clone, Debug)]
pub enum Mismatch {
    Hardware {
        difference: String,
        /// Whether a variant does not name its hardware.
        is_unnamed: bool,
        /// Whether the head has fewer GPUs or links, and whether its own machine has lost them.
        has_less: bool,
        is_loss: bool,
    },
    Build {
        base: Build,
        head: Build,
    },
}
