//! What an importer fills in for one test, and the one place where imported figures are checked.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;

use super::log::{Line, figure};
use crate::model::{Bytes, CaseId, CaseInfo, CaseResult, DeviceId, FailureKind, Nanos, Outcome, Run, Via};

pub const MOST_CASES: usize = 250_000;
/// The limit on the number of cases times the number of runs.
const MOST_RESULTS: usize = 5_000_000;

pub fn check_limits(cases: usize, results: usize) -> Result<()> {
    ensure!(cases <= MOST_CASES, "it has more than the limit of {MOST_CASES} cases");
    ensure!(results <= MOST_RESULTS, "its cases times its runs are more than the limit of {MOST_RESULTS}");
    Ok(())
}

pub struct Sheet {
    pub tool: &'static str,
    /// Where the test starts in its file.
    pub first_line: usize,
    /// The test that is being read, which is what fails if the job does.
    pub test: CaseId,
    /// Versions and the like, for the environment diff.
    pub facts: BTreeMap<String, String>,
    pub models: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
    pub date: Option<Timestamp>,
    /// The run that figures are added to.
    pub run: u32,
    /// Whether the tool says that it repeats a measurement, so that a case that recurs in a run has
    /// more samples. Otherwise it is listed again, and kept apart later.
    pub repeats_are_samples: bool,
    /// Whether routes are to be read off the ids, once all the runs are there.
    pub has_routes_in_ids: bool,
    /// Whether the output ends before the test does.
    pub is_cut: bool,
    pub notes: Vec<String>,
    /// The lines that hold figures and were not read.
    pub unread: Vec<usize>,
    pub cases: Vec<CaseResult>,
    positions: HashMap<CaseId, usize>,
    results: usize,
}

/// A case whose axes are read off its id: `src`, `dst`, `threads`, and a size at the end.
pub fn described(id: CaseId) -> CaseInfo {
    let last = id.segments().skip(1).last().unwrap_or_default();
    let size = last.strip_prefix("size=").unwrap_or(last).parse::<Bytes>().ok();
    let number = |key| id.get(key).and_then(|value| value.parse().ok());
    let mut info = CaseInfo::named(id.clone());
    (info.axes.size, info.work.bytes) = (size, size);
    (info.axes.source, info.axes.destination) = (number("src").map(DeviceId), number("dst").map(DeviceId));
    info.axes.threads = number("threads");
    info
}

/// The case that stands for a whole job, when that fails or measures nothing.
pub fn job(test: &CaseId) -> CaseInfo {
    CaseInfo::named(CaseId::new(format!("{test}/job")))
}

impl Sheet {
    pub fn new(tool: &'static str, first_line: usize) -> Self {
        Self {
            tool,
            first_line,
            test: CaseId::new(tool),
            facts: BTreeMap::new(),
            models: BTreeSet::new(),
            hosts: BTreeSet::new(),
            date: None,
            run: 0,
            repeats_are_samples: false,
            has_routes_in_ids: false,
            is_cut: false,
            notes: Vec::new(),
            unread: Vec::new(),
            cases: Vec::new(),
            positions: HashMap::new(),
            results: 0,
        }
    }

    pub fn fact(&mut self, name: &str, value: impl ToString) {
        self.facts.insert(name.to_owned(), value.to_string().trim().to_owned());
    }

    /// Call this for each line that an importer has no use for, so that no figure is dropped unseen.
    pub fn pass_over(&mut self, line: &Line) {
        if line.holds_figures() {
            self.unread.push(line.number);
        }
    }

    /// Adds samples to the current run. A time that was rounded to zero is left out.
    pub fn times(&mut self, case: CaseInfo, nanoseconds: impl IntoIterator<Item = f64>) -> Result<()> {
        let samples: Vec<_> = nanoseconds.into_iter().map(Nanos).filter(|time| time.0 != 0.0).collect();
        if let Some(time) = samples.iter().find(|time| !time.is_plausible()) {
            bail!("case {} has a time of {:?} ns; times must be positive and finite", case.id, time.0);
        }
        let outcome = if samples.is_empty() {
            Outcome::Skipped("the tool gave a time of zero".into())
        } else {
            Outcome::measured(samples)
        };
        self.add(case, outcome)
    }

    /// Adds one time, which was worked out from another unit.
    pub fn time(&mut self, case: CaseInfo, nanoseconds: f64) -> Result<()> {
        self.times(case, [Nanos(nanoseconds).stored().0])
    }

    /// Adds a rate in GB/s, for tools that give no time. A rate of zero means that nothing was copied. Some
    /// print that for a device and itself, but over a link it is a dead link.
    pub fn rate(&mut self, mut case: CaseInfo, rate: f64) -> Result<()> {
        let bytes = *case.work.bytes.get_or_insert(CaseInfo::NOMINAL_BYTES);
        if rate == 0.0
            && case.route.is_some_and(|route| matches!(route.via, Via::PeerLink | Via::HostLink))
            && bytes >= Bytes::mib(1)
        {
            return self.fail(case, FailureKind::DeviceError, "the link carried 0 GB/s");
        }
        self.time(case, if rate == 0.0 { 0.0 } else { bytes.0 as f64 / rate })
    }

    /// Adds a table's cell in GB/s, which may be N/A.
    pub fn rate_cell(&mut self, case: CaseInfo, cell: &str) -> Result<()> {
        figure(cell)?.map_or(Ok(()), |rate| self.rate(case, rate))
    }

    /// Adds a table's cell in microseconds, which may be N/A.
    pub fn microseconds_cell(&mut self, case: CaseInfo, cell: &str) -> Result<()> {
        figure(cell)?.map_or(Ok(()), |time| self.time(case, time * 1e3))
    }

    pub fn fail(&mut self, case: CaseInfo, kind: FailureKind, message: impl Into<String>) -> Result<()> {
        self.add(case, Outcome::failed(kind, message))
    }

    /// Notes that the job of the current test failed. The first cause is the one that is kept.
    pub fn fail_job(&mut self, kind: FailureKind, why: impl Into<String>) -> Result<()> {
        if self.has_failed_job() { Ok(()) } else { self.fail(job(&self.test), kind, why) }
    }

    pub fn has_failed_job(&self) -> bool {
        let job = self.positions.get(&job(&self.test).id).map(|&position| &self.cases[position]);
        job.and_then(|job| job.runs.last())
            .is_some_and(|run| run.index == self.run && run.outcome.failure().is_some())
    }

    pub fn add(&mut self, case: CaseInfo, outcome: Outcome) -> Result<()> {
        let known = self.positions.get(&case.id).map(|&position| &mut self.cases[position].runs);
        let run = Run { index: self.run, outcome };
        match known {
            Some(runs) if runs.last().is_none_or(|last| last.index != run.index) => runs.push(run),
            Some(runs) if self.repeats_are_samples => {
                if let Some(last) = runs.last_mut() {
                    pool(&mut last.outcome, run.outcome);
                }
                return Ok(());
            }
            _ => {
                self.positions.insert(case.id.clone(), self.cases.len());
                self.cases.push(CaseResult { case, runs: vec![run] });
            }
        }
        self.results += 1;
        check_limits(self.cases.len(), self.results)
    }
}

/// Merges `more` into `known`. A failure outranks samples, which outrank a skip.
fn pool(known: &mut Outcome, more: Outcome) {
    match (known, more) {
        (Outcome::Measured(known), Outcome::Measured(more)) => known.samples.extend(more.samples),
        (Outcome::Failed(_), _) | (Outcome::Measured(_), Outcome::Skipped(_)) => {}
        (known, more) => *known = more,
    }
}
