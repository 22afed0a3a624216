//! What a fleet's result says of one node: its figures, its findings, and why it was not judged.

use std::sync::Arc;

use jiff::Timestamp;

use crate::compare::case_comparison::CaseComparison;
use crate::compare::compact_summary::{CaseInterner, CaseLevel};
use crate::compare::comparison::{Comparison, Confounding};
use crate::compare::diagnostic::Diagnostic;
use crate::compare::drift::Drift;
use crate::compare::findings::Explanation;
use crate::compare::log_times::LogTimes;
use crate::compare::repro_command::ReproCommand;
use crate::compare::variant::Difference;
use crate::compare::verdict::CaseVerdict;
use crate::model::{Bound, CaseInfo, Limit, Machine, Nanos, Percent, Recording};

/// One case on one node.
#[derive(Clone, Debug)]
pub struct NodeCaseResult {
    pub info: Arc<CaseInfo>,
    /// The verdict is `NotComparable` if there was nothing to compare the case with.
    pub verdict: CaseVerdict,
    pub time: Option<Nanos>,
    pub runs: usize,
    /// The time that the case took before or, in a survey, would take on a healthy node.
    pub base: Option<Nanos>,
    /// The 95% interval of its change from before.
    pub interval: Option<[Percent; 2]>,
    /// The smallest slowdown from `base` that would have shown.
    pub detectable: Option<Percent>,
    /// The strictest of its limits.
    pub limit: Option<Bound>,
}

impl NodeCaseResult {
    pub(super) fn from_unevaluated(info: &Arc<CaseInfo>, level_or_status: &CaseLevel) -> Self {
        let (verdict, level) = match level_or_status {
            CaseLevel::Measured(level) => (CaseVerdict::NotComparable, Some(level)),
            CaseLevel::Skipped(_) => (CaseVerdict::Skipped, None),
            CaseLevel::Failed(_) => (CaseVerdict::Failed, None),
        };
        Self {
            time: level.map(|it| it.time()),
            runs: level.map_or(0, |it| it.runs),
            ..Self::from_verdict(info, verdict)
        }
    }

    pub fn from_verdict(info: &Arc<CaseInfo>, verdict: CaseVerdict) -> Self {
        let info = Arc::clone(info);
        Self { info, verdict, time: None, runs: 0, base: None, interval: None, detectable: None, limit: None }
    }

    pub fn from_comparison(case: &CaseComparison, interner: &CaseInterner) -> Self {
        Self {
            time: case.head_time(),
            runs: case.time.head.as_ref().map_or(0, LogTimes::runs),
            base: case.base_time(),
            interval: case.time.interval,
            detectable: case.time.detectable,
            ..Self::from_verdict(&interner.intern(&case.info), case.time.verdict)
        }
    }

    /// The rate in GB/s. For a collective, it is algbw.
    pub fn rate(&self) -> Option<f64> {
        Some(self.info.work.bytes?.per(self.time?))
    }

    pub fn bus_rate(&self) -> Option<f64> {
        Some(self.rate()? * self.info.work.bus_factor?)
    }

    /// Its time over its base, minus 1.
    pub fn change(&self) -> Option<Percent> {
        Some(Percent(self.time?.0 / self.base?.0 - 1.0))
    }

    /// Its time over the longest time that its limit allows, minus 1.
    pub fn excess(&self) -> Option<Percent> {
        Some(Percent(self.time?.0 / self.limit?.most_time(&self.info)?.0 - 1.0))
    }

    pub(super) fn is_long(&self) -> bool {
        self.base.or(self.time).is_some_and(|time| self.info.is_long(time))
    }
}

/// One limit on one node.
#[derive(Clone, Debug)]
pub struct LimitCheck {
    pub limit: Arc<Limit>,
    /// Unchanged for a pass, slower for a miss, inconclusive for neither, and missing with no measured case.
    pub verdict: CaseVerdict,
    /// How many measured cases the limit applies to, and how many of them miss it.
    pub cases: usize,
    pub misses: usize,
    /// The worst case, and its figure in the limit's unit.
    pub worst: Option<(Arc<CaseInfo>, Bound)>,
}

/// What a result says of a node beside its measurements.
#[derive(Clone, Debug)]
pub enum NodeDiagnostic {
    Diagnostic(Diagnostic),
    Explanation(Explanation),
    Drift(Drift),
    Confounding(Confounding),
    /// The node's comparison with its own past has too little evidence for a pass.
    Undecided(Arc<Comparison>),
    /// A finding about this subject is accepted, for the reason that its explanation gives.
    Accepted {
        subject: String,
        is_metric: bool,
        explanation: Explanation,
    },
    /// A diagnostic of the multi-node job with this name.
    InJob(String, Box<Self>),
    List(Vec<Self>),
}

impl<T: Into<Diagnostic>> From<T> for NodeDiagnostic {
    fn from(diagnostic: T) -> Self {
        Self::Diagnostic(diagnostic.into())
    }
}

/// What a finding's cases fall short of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReferenceKind {
    /// Like links, or other nodes.
    Peers,
    Before,
    Limit,
}

impl ReferenceKind {
    /// How much more time `case_result` takes than this standard.
    pub(super) fn relative_slowdown(self, case_result: &NodeCaseResult) -> f64 {
        if self == Self::Limit { case_result.excess() } else { case_result.change() }
            .map_or(0.0, |change| change.0)
    }
}

#[derive(Clone, Debug)]
pub struct NodeFinding {
    /// Failed, missing or slower.
    pub verdict: CaseVerdict,
    pub subject: String,
    pub explanation: Option<NodeDiagnostic>,
    /// What it is slower than, if it is.
    pub standard: Option<ReferenceKind>,
    /// The worst is first.
    pub cases: Vec<NodeCaseResult>,
    /// The command that measures the cases again, to be run on the node itself.
    pub repro_command: Option<ReproCommand>,
}

impl NodeFinding {
    pub(super) fn new(verdict: CaseVerdict, subject: impl Into<String>) -> Self {
        Self {
            verdict,
            subject: subject.into(),
            explanation: None,
            standard: None,
            cases: Vec::new(),
            repro_command: None,
        }
    }

    pub(super) fn from_slowdown(
        subject: String,
        standard: ReferenceKind,
        mut cases: Vec<NodeCaseResult>,
    ) -> Self {
        // Long work sorts first, since it shows a link's rate, while short work shows the cost of the calls.
        cases.sort_by(|a, b| {
            b.is_long()
                .cmp(&a.is_long())
                .then(standard.relative_slowdown(b).total_cmp(&standard.relative_slowdown(a)))
        });
        Self { standard: Some(standard), cases, ..Self::new(CaseVerdict::Slower, subject) }
    }

    /// How much more time its worst case takes than it should.
    pub fn relative_slowdown(&self) -> f64 {
        self.standard
            .zip(self.cases.first())
            .map_or(0.0, |(standard, worst)| standard.relative_slowdown(worst))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Node,
    /// Nodes that ran one job, such as a pair. Each of them is a node of the result too.
    Group,
    /// All nodes of one hardware.
    Fleet,
}

/// A file that cannot be read, and may come from a faulty node.
#[derive(Clone, Debug)]
pub struct LostFile {
    pub path: String,
    pub host: Option<String>,
    pub why: String,
}

#[derive(Clone, Debug)]
pub struct NodeResult {
    pub name: String,
    pub scope: Scope,
    /// The hosts that its findings are about.
    pub hosts: Vec<String>,
    pub hardware: String,
    /// When it was measured.
    pub time: Option<Timestamp>,
    pub commit: Option<String>,
    pub figures: Vec<NodeCaseResult>,
    /// How it stands against each limit.
    pub checks: Vec<LimitCheck>,
    /// Worst first.
    pub findings: Vec<NodeFinding>,
    /// Whether the node is slower, but no more so than the whole fleet, whose finding covers it.
    pub is_slower_with_fleet: bool,
    /// Why it cannot be called fine, even if it has no finding.
    pub inconclusive_reasons: Vec<NodeDiagnostic>,
    /// How its environment differs from its peers', or from its own before.
    pub differences: Vec<Difference>,
    pub warnings: Vec<NodeDiagnostic>,
}

impl NodeResult {
    /// A node of which only the name is known.
    pub(super) fn from_name(name: &str) -> Self {
        let hosts: Vec<_> =
            name.split(Machine::JOINER).filter(|&host| host != Machine::UNNAMED).map(str::to_owned).collect();
        Self {
            name: name.to_owned(),
            scope: if hosts.len() > 1 { Scope::Group } else { Scope::Node },
            hosts,
            hardware: String::new(),
            time: None,
            commit: None,
            figures: Vec::new(),
            checks: Vec::new(),
            findings: Vec::new(),
            is_slower_with_fleet: false,
            inconclusive_reasons: Vec::new(),
            differences: Vec::new(),
            warnings: Vec::new(),
        }
    }

    pub(super) fn new(metadata: &Recording) -> Self {
        Self {
            hardware: metadata.hardware.to_string(),
            time: Some(metadata.time),
            commit: metadata.commit.clone(),
            warnings: metadata
                .environment
                .warnings
                .iter()
                .map(|it| Diagnostic::MachineWarning(it.clone()).into())
                .collect(),
            ..Self::from_name(&metadata.machine.name)
        }
    }

    pub(super) fn with_missing(mut self, why: impl Into<String>) -> Self {
        self.findings.push(NodeFinding::new(CaseVerdict::Missing, why));
        self
    }

    pub fn verdict(&self) -> CaseVerdict {
        let quiet = match (self.is_slower_with_fleet, self.inconclusive_reasons.is_empty()) {
            (true, _) => CaseVerdict::Slower,
            (false, false) => CaseVerdict::NotComparable,
            (false, true) => CaseVerdict::Unchanged,
        };
        self.findings.iter().map(|finding| finding.verdict).min().unwrap_or(quiet)
    }
}
