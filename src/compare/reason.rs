//! Why a case has its verdict, where its measurements do not say. `report/reasons` turns these into text.

use crate::model::{Acceptance, CaseId, DeviceId, Failure, Link, MetricKind, Percent};

#[derive(Clone, Debug)]
pub enum Reason {
    Failed(Failure),
    FailedInBase(Failure),
    /// The base failed in a way that its software does not explain: it passed before, or the head has it too.
    UnexplainedBaseFailure(Failure),
    Skipped(String),
    /// The base measured the case, and the head skipped it.
    NowSkipped(String),
    /// The case was selected for the head, which lacks it.
    Removed,
    LogTruncated,
    AbsentInRuns(RunAbsence),
    Incomparable(IncomparableReason),
    HardwareLoss(HardwareLoss),
    TooFewRuns,
    /// The runs vary too much for the t test, but those of the two variants are far apart.
    SeparatedRuns,
    /// The case was tested together with the sizes next to it.
    AdjacentSizes,
    /// The case changed by `change`, but so did the machine.
    Confounded {
        change: Percent,
        source: DriftSource,
    },
    /// The case is unchanged on a machine that has become faster.
    MaskedByDrift(DriftSource),
    /// Other programs' load may have changed the metric.
    ForeignLoad,
    /// The use of a CPU has changed only because the time of an operation has.
    SameCpuTime,
    /// The first runs were slower by this much, and the confirming runs were not.
    NotConfirmed(Percent),
    /// The head was slower than the stored runs by this much, and was not slower than the replayed base.
    RefutedByReplay(Percent),
    /// The replayed base is as slow as the head.
    MachineChanged,
    /// A single run shows a large change of a case that has no size.
    NoOtherSizes,
    /// A single run shows a large change that too few adjacent sizes share.
    NoAdjacentSizes,
    /// A single run cannot show a change below this.
    BelowSingleRunLimit(Percent),
    /// A combination of a sweep makes this metric worse.
    WorseMetric(MetricKind),
    /// A combination of a sweep is suspected of making this metric worse.
    SuspectedMetric(MetricKind),
    Accepted(Box<Acceptance>),
}

/// Why a result that does not fail the gate cannot pass it either.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Suspicion {
    /// The estimate, or the lower end of the interval, is above its limit. This is the estimate.
    LargeSlowdown(Percent),
    /// Many of the head's runs are far slower than the others, and than every run of the base.
    Intermittent { slow_count: usize, run_count: usize, change: Percent },
    /// The replayed base takes this much more time than the stored one, with no load to explain it.
    SlowMachine(Percent),
}

/// Why a case that both variants measured is not compared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IncomparableReason {
    SameRecording,
    OtherWork,
    /// The settings that differ, each with the base's value first.
    OtherSettings(Vec<String>),
    TooFewMachines,
}

/// The runs of a variant that should have measured a case and did not, where others did.
#[derive(Clone, Debug, PartialEq)]
pub struct RunAbsence {
    pub is_in_head: bool,
    pub measured_count: usize,
    pub absent_count: usize,
    pub skip_reason: Option<String>,
    /// Whether one of the runs is a log that ends early.
    pub is_truncated: bool,
}

/// What a machine had when it made the base, and no longer has.
#[derive(Clone, Debug)]
pub enum HardwareLoss {
    Gpus {
        base_count: usize,
        head_count: usize,
    },
    /// Each link as it was, and as it is if it still exists.
    Links(Vec<(Link, Option<Link>)>),
}

/// A change of the machine between a stored recording and the head.
#[derive(Clone, Debug, PartialEq)]
pub enum DriftSource {
    /// A control's time changed by the logarithm `change`.
    Control { component: ControlledComponent, change: f64 },
    /// Other programs' share of the CPUs, in the base and in the head.
    Load([f64; 2]),
}

/// The part of the machine that a control measures.
#[derive(Clone, Debug, PartialEq)]
pub enum ControlledComponent {
    Cpu,
    HostMemory,
    LinkToGpu(DeviceId),
    LinkFromGpu(DeviceId),
    Other(CaseId),
}

impl Suspicion {
    /// The suspected change. For an intermittent slowdown, it is that of the slow runs.
    pub fn get_change(self) -> Percent {
        let (Self::LargeSlowdown(change) | Self::SlowMachine(change) | Self::Intermittent { change, .. }) =
            self;
        change
    }
}
