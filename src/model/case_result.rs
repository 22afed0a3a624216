//! A case with the outcome of each of its runs, and the form that it has in a file.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{CaseInfo, Failure, Figures, MetricName, Nanos, Outcome, Run};

const NEVER_RAN: &str = "measuring was interrupted before this case ran";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "StoredCase", into = "StoredCase")]
pub struct CaseResult {
    pub case: CaseInfo,
    /// In order. A run that was not asked for the case is not among them.
    pub runs: Vec<Run>,
}

/// The outcome of a case over all its runs. A failure outranks measurements, which outrank a skip.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overall<'a> {
    Measured,
    Skipped(&'a str),
    Failed(&'a Failure),
}

impl CaseResult {
    /// A case that has one run.
    pub fn once(case: CaseInfo, outcome: Outcome) -> Self {
        Self { case, runs: vec![Run { index: 0, outcome }] }
    }

    /// The index and the figures of each run that measured the case.
    pub fn measured(&self) -> impl Iterator<Item = (u32, &Figures)> {
        self.runs.iter().filter_map(|run| Some((run.index, run.outcome.figures()?)))
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.runs.iter().find_map(|run| run.outcome.failure())
    }

    pub fn overall(&self) -> Overall<'_> {
        match self.failure() {
            Some(failure) => Overall::Failed(failure),
            None if self.measured().next().is_some() => Overall::Measured,
            None => Overall::Skipped(
                self.runs.iter().find_map(|run| run.outcome.skip_reason()).unwrap_or(NEVER_RAN),
            ),
        }
    }
}

/// A case and its runs.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct StoredCase {
    case: CaseInfo,
    outcome: StoredOutcome,
    /// The runs that `outcome` does not list. It is empty if the only run is run 0 and has that same outcome.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_runs: Vec<Run>,
}

/// The result of a case over all the runs of a recording. One failed run fails it.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
enum StoredOutcome {
    Measured(Vec<MeasuredRun>),
    /// The case was skipped for this reason.
    Skipped(String),
    Failed(Failure),
}

/// What one fresh process measured for one case.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct MeasuredRun {
    /// The run's position in its recording, from 0.
    index: u32,
    // These are the fields of `Figures`. With `serde(flatten)`, reading would buffer every sample.
    /// Time per operation, one figure for each Criterion sample.
    samples: Vec<Nanos>,
    /// Where threads share the work: the slowest thread's own time, for each sample.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    slowest_thread: Vec<Nanos>,
    /// Other figures of the whole run. The recording's `metrics` gives their units.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    metrics: BTreeMap<MetricName, f64>,
}

impl From<CaseResult> for StoredCase {
    fn from(result: CaseResult) -> Self {
        let mut outcome = match result.overall() {
            Overall::Measured => StoredOutcome::Measured(Vec::new()),
            Overall::Skipped(reason) => StoredOutcome::Skipped(reason.to_owned()),
            Overall::Failed(failure) => StoredOutcome::Failed(failure.clone()),
        };
        let (is_only_run_0, mut other_runs) = (matches!(result.runs[..], [Run { index: 0, .. }]), Vec::new());
        for Run { index, outcome: own } in result.runs {
            match (&mut outcome, own) {
                (StoredOutcome::Measured(runs), Outcome::Measured(figures)) => {
                    let Figures { samples, slowest_thread, metrics } = figures;
                    runs.push(MeasuredRun { index, samples, slowest_thread, metrics });
                }
                _ if is_only_run_0 => {}
                (_, own) => other_runs.push(Run { index, outcome: own }),
            }
        }
        Self { case: result.case, outcome, other_runs }
    }
}

impl TryFrom<StoredCase> for CaseResult {
    type Error = String;

    fn try_from(StoredCase { case, outcome, other_runs }: StoredCase) -> Result<Self, String> {
        let mut result = Self { case, runs: other_runs };
        let unlisted = match outcome {
            StoredOutcome::Measured(runs) if runs.is_empty() => {
                return Err(format!("case {} is marked as measured, but lacks samples", result.case.id));
            }
            StoredOutcome::Measured(runs) => {
                result.runs.extend(runs.into_iter().map(|run| {
                    let MeasuredRun { index, samples, slowest_thread, metrics } = run;
                    Run { index, outcome: Outcome::Measured(Figures { samples, slowest_thread, metrics }) }
                }));
                None
            }
            StoredOutcome::Skipped(reason) => result.runs.is_empty().then_some(Outcome::Skipped(reason)),
            StoredOutcome::Failed(failure) => result.failure().is_none().then_some(Outcome::Failed(failure)),
        };
        result.runs.extend(unlisted.map(|outcome| Run { index: 0, outcome }));
        result.runs.sort_by_key(|run| run.index);
        Ok(result)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::{CaseId, FailureKind};

    /// The file's form of a case whose runs had these outcomes, which must read back the same.
    fn stored(outcomes: &[Outcome]) -> Value {
        let runs = (0..).zip(outcomes).map(|(index, outcome)| Run { index, outcome: outcome.clone() });
        let result = CaseResult { case: CaseInfo::named(CaseId::new("a")), runs: runs.collect() };
        let json = serde_json::to_value(&result).unwrap();
        assert_eq!(serde_json::from_value::<CaseResult>(json.clone()).unwrap(), result);
        json
    }

    #[test]
    fn a_file_keeps_every_run_and_sums_them_up_as_format_1_did() {
        let measured = Outcome::measured(vec![Nanos(1.0)]);
        let skipped = Outcome::Skipped("no memory".into());
        let failed = Outcome::failed(FailureKind::Corrupt, "byte 3");

        let partly = stored(&[measured.clone(), skipped.clone(), measured.clone()]);
        assert_eq!(
            partly["outcome"],
            json!({ "measured": [{ "index": 0, "samples": [1.0] }, { "index": 2, "samples": [1.0] }] })
        );
        assert_eq!(partly["other_runs"], json!([{ "index": 1, "outcome": { "skipped": "no memory" } }]));

        let broken = stored(&[measured.clone(), failed, measured]);
        assert_eq!(broken["outcome"], json!({ "failed": { "kind": "corrupt", "message": "byte 3" } }));
        assert_eq!(broken["other_runs"].as_array().unwrap().len(), 3);

        assert_eq!(stored(&[skipped]).get("other_runs"), None);
    }
}
