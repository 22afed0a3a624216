//! Everything that one invocation measured.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    CaseId, CaseResult, Control, ControlKind, Environment, Failure, FailureKind, Hardware, IdGlob, Machine,
    Metric, MetricName, Overall, Selection, choice, digest,
};

/// Twelve hex digits that name a recording, and are safe in a file name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct RecordingId(String);

impl RecordingId {
    pub fn random() -> Self {
        Self::of_content(format!("{} {} {}", Timestamp::now(), std::process::id(), fastrand::u64(..)))
    }

    pub fn of_content(content: impl AsRef<[u8]>) -> Self {
        Self(digest(content, 12))
    }
}

impl TryFrom<String> for RecordingId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if (1..=64).contains(&text.len()) && text.bytes().all(|b| b.is_ascii_alphanumeric()) {
            Ok(Self(text))
        } else {
            Err("a recording's id is 1 to 64 letters and digits".into())
        }
    }
}

impl fmt::Display for RecordingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

choice! {
    /// How the measuring binary was compiled.
    pub enum Build {
        Debug = "debug",
        Release = "release",
    }
}

impl Build {
    pub const THIS: Self = if cfg!(debug_assertions) { Self::Debug } else { Self::Release };
}

/// How Criterion was set up, and the seed behind the order of cases and their data.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Sampling {
    pub seed: u32,
    pub samples: usize,
    pub warm_up_seconds: f64,
    pub measurement_seconds: f64,
    /// A case ends early with this many samples or more, once they are precise enough or, where the
    /// sides swap after every sample, once its time is up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub least_samples: Option<usize>,
    #[serde(default)]
    pub turn: Turn,
}

/// How much of a case one side measures in lockstep before the other has its turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Turn {
    /// One sample. This cancels the most noise, but each side evicts the other's data from the caches.
    Sample,
    /// The whole case. This gives the same times as a run that is made alone.
    #[default]
    Case,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum FollowUp {
    /// Undecided cases got more runs, at this many interim analyses that were fixed beforehand.
    Looks(u32),
    /// Cases got more runs, at up to this many interim analyses. A case that had changed stopped early only
    /// on overwhelming evidence.
    UntilClear(u32),
    /// Cases that looked slower were measured again, from the run with this index on.
    ConfirmedFrom(u32),
}

/// Cases that were measured once more, in lockstep with the software that made a baseline's
/// recording. Runs with the same index are a pair.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Replay {
    /// The id of the baseline's recording whose software was replayed.
    pub baseline: RecordingId,
    pub follow_up: Option<FollowUp>,
    pub base: Vec<CaseResult>,
    pub head: Vec<CaseResult>,
}

/// The facts about a run that hold for all its cases.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RunInfo {
    pub index: u32,
    /// The number of the run's pair. The other side's run with the same number was made together with it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pair: Option<u32>,
    /// How long the run took or, if it is one of a pair, how long the pair took.
    pub seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Recording {
    /// The version of the file format.
    pub schema: u32,
    pub id: RecordingId,
    #[cfg_attr(test, schemars(with = "String", extend("format" = "date-time")))]
    pub time: Timestamp,
    /// The program that wrote the recording.
    pub tool: String,
    /// How the measuring binary was compiled. Imports lack this.
    pub build: Option<Build>,
    /// The commit of the code under test.
    pub commit: Option<String>,
    pub hardware: Hardware,
    pub machine: Machine,
    pub environment: Environment,
    pub selection: Selection,
    /// How the cases were sampled. Imports lack this.
    pub sampling: Option<Sampling>,
    /// The recording whose runs alternated with this one's.
    pub interleaved_with: Option<RecordingId>,
    /// How runs were added after an interim analysis of the results, which judging has to allow for.
    pub follow_up: Option<FollowUp>,
    /// Whether measuring was cut short.
    pub interrupted: bool,
    /// What a reader must know about the files that the recording was made from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The runs whose logs end before their tests do.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub cut_runs: BTreeSet<u32>,
    /// The facts about each run. Imports have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<RunInfo>,
    /// The unit and the direction of each metric that a run has.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<MetricName, Metric>,
    pub cases: Vec<CaseResult>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub controls: Vec<Control>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replays: Vec<Replay>,
}

impl AsMut<Self> for Recording {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl Recording {
    /// The format that this release writes.
    pub const SCHEMA: u32 = 3;

    /// A recording that starts now and holds no case yet.
    pub fn begin(hardware: Hardware, machine: Machine) -> Self {
        Self {
            schema: Self::SCHEMA,
            id: RecordingId::random(),
            time: Timestamp::now(),
            tool: concat!("hiplab ", env!("CARGO_PKG_VERSION")).to_owned(),
            build: None,
            commit: None,
            hardware,
            machine,
            environment: Environment::default(),
            selection: Selection::default(),
            sampling: None,
            interleaved_with: None,
            follow_up: None,
            interrupted: false,
            notes: Vec::new(),
            cut_runs: BTreeSet::new(),
            runs: Vec::new(),
            metrics: BTreeMap::new(),
            cases: Vec::new(),
            controls: Vec::new(),
            replays: Vec::new(),
        }
    }

    /// The cases, and then the controls.
    pub fn results(&self) -> impl Iterator<Item = &CaseResult> {
        self.cases.iter().chain(self.controls.iter().map(|control| &control.result))
    }

    /// Makes controls of the cases that match `glob`.
    pub fn mark_controls(&mut self, glob: &IdGlob) {
        let marked = self.cases.extract_if(.., |result| glob.matches(&result.case.id));
        self.controls
            .extend(marked.map(|result| Control { kind: ControlKind::of_imported(&result.case), result }));
    }

    /// How many runs were made, whatever they found.
    pub fn run_count(&self) -> u32 {
        self.results().flat_map(|result| &result.runs).map(|run| run.index + 1).max().unwrap_or(0)
    }

    /// The most runs that measured any one case.
    pub fn most_runs(&self) -> usize {
        self.cases.iter().map(|result| result.measured().count()).max().unwrap_or(0)
    }

    /// Every failure, including those of the controls and of the head's side of a replay, and corruption on its
    /// other side.
    pub fn failed(&self) -> impl Iterator<Item = (&CaseId, &Failure)> {
        let is_corrupt =
            |result: &&CaseResult| result.failure().is_some_and(|it| it.kind == FailureKind::Corrupt);
        self.results()
            .chain(
                self.replays
                    .iter()
                    .flat_map(move |it| it.head.iter().chain(it.base.iter().filter(is_corrupt))),
            )
            .filter_map(|result| Some((&result.case.id, result.failure()?)))
    }

    /// Whether this is a side of an `ab`, whose libraries and settings were on trial. The two measurements of a
    /// first `check` are interleaved too, but take turns by the case, as runs that are made alone do.
    pub fn is_experiment(&self) -> bool {
        self.interleaved_with.is_some() && self.sampling.is_none_or(|sampling| sampling.turn == Turn::Sample)
    }

    /// Counts that add up: "118 measured, 9 skipped, 1 failed".
    pub fn tally(&self, done: &str) -> String {
        let measured = self.cases.iter().filter(|result| result.overall() == Overall::Measured).count();
        let skipped =
            self.cases.iter().filter(|result| matches!(result.overall(), Overall::Skipped(_))).count();
        format!("{measured} {done}, {skipped} skipped, {} failed", self.failed().count())
    }

    /// The commit as people quote it, or else the recording's id.
    pub fn label(&self) -> String {
        match &self.commit {
            Some(hash) if hash.len() >= 40 && hash.bytes().all(|b| b.is_ascii_hexdigit()) => {
                hash[..7].to_owned()
            }
            Some(name) => name.clone(),
            None => self.id.to_string(),
        }
    }
}
