//! One side's recording while it is measured, and which of its cases are still worth running.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow};

use super::{Focus, Lab, Method};
use crate::backend::{HARDWARE_QUEUES, WorkerNeeds};
use crate::model::{
    CaseId, CaseInfo, CaseResult, Control, DeviceId, Library, Metric, Outcome, Overall, Recording, Run,
    Selection, Warning,
};
use crate::suites::{self, Case, Precedence, SetupInfo};
use crate::system;

/// The rank map of the communicators that a case uses. Such cases run together, and share them.
pub type Group = Option<Vec<DeviceId>>;

/// What decides when a case is measured within a round.
pub struct Scheduling {
    pub needs: WorkerNeeds,
    pub group: Group,
    pub precedence: Precedence,
}

/// Where a case lies in the recording.
#[derive(Clone, Copy)]
enum Slot {
    Case(usize),
    Control(usize),
}

pub struct Recorder {
    pub recording: Recording,
    /// The cases and controls that are still worth running.
    live: HashMap<CaseId, (Slot, Scheduling)>,
}

impl Recorder {
    pub fn new(lab: &Lab, method: &Method) -> Result<Self> {
        let mut live = HashMap::new();
        let mut enter = |mut case: Case, slot: Slot| match case.setup {
            Err(reason) => CaseResult::once(case.info, Outcome::Skipped(reason)),
            Ok(_) => {
                live.insert(
                    case.info.id.clone(),
                    (slot, Scheduling { needs: case.needs, group: case.group, precedence: case.precedence }),
                );
                case.info.facts.extend(lab.setup.settings_for(case.needs));
                CaseResult { case: case.info, runs: Vec::new() }
            }
        };
        let (cases, selection) =
            suites::plan_to_record(&lab.platform, &method.selection).map_err(|reason| anyhow!(reason))?;
        let mut recording = Recording {
            selection: Selection {
                smaller_profiles: suites::plan_smaller_profiles(&lab.platform, &method.selection),
                ..selection
            },
            sampling: method.sampling,
            commit: method.commit.clone(),
            metrics: Metric::measured().collect(),
            ..lab.blank_recording()
        };
        for case in cases {
            recording.cases.push(enter(case, Slot::Case(recording.cases.len())));
        }
        let controls =
            suites::controls(&lab.platform, &method.selection).map_err(|reason| anyhow!(reason))?;
        for (kind, case) in controls.into_iter().filter(|_| method.has_controls) {
            recording
                .controls
                .push(Control { kind, result: enter(case, Slot::Control(recording.controls.len())) });
        }
        let mut this = Self { recording, live };
        this.warn_of_too_few_queues(lab);
        Ok(this)
    }

    /// Warns if the user has set fewer hardware queues than some cases need. The setting is not overridden,
    /// since it may be the subject of the comparison.
    fn warn_of_too_few_queues(&mut self, lab: &Lab) {
        let wanted = self.live.values().filter_map(|(_, scheduling)| scheduling.needs.hardware_queues).min();
        let given = lab.setup.setting(HARDWARE_QUEUES).and_then(|text| text.trim().parse::<usize>().ok());
        if let Some(given) = given.filter(|&given| Some(given) < wanted) {
            self.warn(Warning::new(
                format!("with {HARDWARE_QUEUES}={given}, the streams of fan-outs and other parallel cases take turns"),
                "unset it, and each case gets the queues that it needs",
            ));
        }
    }

    /// The live cases of `focus`, followed by the controls if there is any such case.
    pub fn wanted(&self, focus: &Focus) -> Vec<(&CaseInfo, &Scheduling)> {
        let (mut cases, mut controls) = (Vec::new(), Vec::new());
        for (id, (slot, scheduling)) in &self.live {
            match *slot {
                Slot::Case(at) if focus.admits(id) => {
                    cases.push((&self.recording.cases[at].case, scheduling))
                }
                Slot::Case(_) => {}
                Slot::Control(at) => controls.push((&self.recording.controls[at].result.case, scheduling)),
            }
        }
        if !cases.is_empty() {
            cases.append(&mut controls);
        }
        cases
    }

    pub fn is_control(&self, id: &CaseId) -> bool {
        matches!(self.live.get(id), Some((Slot::Control(_), _)))
    }

    /// The group of a case, or `None` for a control and for a case that is no longer worth running.
    pub fn group_of_case(&self, id: &CaseId) -> Option<&Group> {
        self.live
            .get(id)
            .filter(|(slot, _)| matches!(slot, Slot::Case(_)))
            .map(|(_, scheduling)| &scheduling.group)
    }

    /// Adds a run to a case. A case that failed, or was skipped without ever running, is not tried again.
    pub fn record(&mut self, id: &CaseId, run: Run, setup_info: SetupInfo) {
        let result = match self.live[id].0 {
            Slot::Case(at) => &mut self.recording.cases[at],
            Slot::Control(at) => &mut self.recording.controls[at].result,
        };
        result.case.facts.extend(setup_info.facts);
        result.case.route = result.case.route.or(setup_info.route);
        result.runs.push(run);
        if result.overall() != Overall::Measured {
            self.live.remove(id);
        }
    }

    /// Adds a library that a worker had mapped. A file that changes while measuring goes on is listed once
    /// for each content.
    pub fn add_mapped(&mut self, path: &Path) {
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let library = Library {
            name: file_name.split(".so").next().unwrap_or_default().to_owned(),
            path: path.display().to_string(),
            version: String::new(),
            sha256: system::file_hash(path).unwrap_or_default(),
        };
        let mapped = &mut self.recording.environment.mapped;
        mapped.extend((!mapped.contains(&library)).then_some(library));
    }

    pub fn warn(&mut self, warning: Warning) {
        let warnings = &mut self.recording.environment.warnings;
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}
