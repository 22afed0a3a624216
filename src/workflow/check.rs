//! Measuring against a stored baseline, and settling whatever that leaves in doubt.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;

use super::{Replayer, Schedule, note_software};
use crate::compare::{self, Base, CaseComparison, MIN_MACHINE_COUNT, Options, StoppingRule};
use crate::harness::{Focus, Lab, Measurement, Method, Observer, Target};
use crate::model::{Build, FollowUp, Recording, count};

/// Whether `base` holds a recording from this machine, or from enough others like it.
pub fn can_gate(base: &Base, lab: &Lab) -> bool {
    let all = base.recordings.iter().map(|summary| &summary.metadata);
    let alike = all.filter(|about| about.hardware == *lab.hardware() && about.build == Some(Build::THIS));
    let machines: HashSet<_> = alike.map(|about| &about.machine.id).collect();
    machines.contains(&lab.machine().id) || machines.len() >= MIN_MACHINE_COUNT
}

/// Whether `old` is of this machine when it had GPUs or links that it lacks now. A new baseline must not hide
/// that loss. A choice of devices or of a backend is no loss.
pub fn has_lost_hardware(old: &Recording, lab: &Lab, asked_for: &Target) -> bool {
    let (then, now, machine) = (&old.hardware, lab.hardware(), lab.machine());
    if old.machine.id != machine.id && old.machine.name != machine.name || then == now {
        return false;
    }
    let has_fewer = asked_for.devices.is_empty() && then.physical_count() > now.physical_count();
    (then.backend, &then.model) == (now.backend, &now.model) && (then.devices == now.devices || has_fewer)
}

pub struct Check<'a> {
    pub lab: &'a Lab,
    pub method: Method,
    /// The schedule of the first runs.
    pub schedule: Schedule,
    pub base: &'a Base,
    pub options: &'a Options,
    /// How to replay the baseline. `None` turns replay off.
    pub replayer: Option<Replayer<'a>>,
}

pub struct Checked {
    pub recording: Recording,
    /// Why the baseline could not be replayed, where it was called for.
    pub obstacles: Vec<String>,
}

impl Check<'_> {
    pub fn run(&self, observer: &mut dyn Observer) -> Result<Checked> {
        let mut measurement = Measurement::new([self.lab], self.method.clone(), observer)?;
        self.schedule.run_all(&mut measurement, observer)?;
        let [mut recording] = measurement.recordings();
        let obstacles = self.replay(&mut recording, observer);
        if !crate::system::interrupted() {
            recording = self.confirm(&mut measurement, recording, observer)?;
        }
        recording.interrupted |= crate::system::interrupted();
        note_software(self.lab, &recording);
        Ok(Checked { recording, obstacles })
    }

    fn cases(&self, recording: &Recording) -> Vec<CaseComparison> {
        compare::compare_cases(self.base, &recording.clone().into(), self.options).cases
    }

    /// Adds a replay for each of the baseline's recordings that has a case in doubt.
    fn replay(&self, recording: &mut Recording, observer: &mut dyn Observer) -> Vec<String> {
        let Some(replayer) = self.replayer.as_ref().filter(|_| !recording.interrupted) else {
            return Vec::new();
        };
        let mut undecided = BTreeMap::<_, HashSet<_>>::new();
        for case in
            self.cases(recording).into_iter().filter(|case| StoppingRule::StartReplay.needs_more_runs(case))
        {
            if let Some(source) = case.source {
                undecided.entry(source).or_default().insert(case.info.id.clone());
            }
        }
        let obstacle = |(source, cases)| replayer.replay(recording, &source, cases, observer).err();
        let note = |why| {
            format!(
                "the baseline's software could not be replayed, so a drift of the machine is harder to tell from a change: {why:#}"
            )
        };
        undecided.into_iter().filter_map(obstacle).map(note).collect()
    }

    /// A passing disturbance rarely comes twice, so a case that no replay has settled fails the gate
    /// only if fresh runs of it are slower too. Those runs join the recording, which says where they start.
    fn confirm(
        &self,
        measurement: &mut Measurement<1>,
        first: Recording,
        observer: &mut dyn Observer,
    ) -> Result<Recording> {
        let candidates = StoppingRule::StartConfirmation.select_pending(&self.cases(&first)).cases;
        if candidates.is_empty() {
            return Ok(first);
        }
        observer.note(&format!("measuring {} again that seemed slower", count(candidates.len(), "case")));
        let runs = self.schedule.most_rounds();
        let collect_results = |measurement: &Measurement<1>| {
            let [all] = measurement.recordings();
            Recording {
                follow_up: Some(FollowUp::ConfirmedFrom(runs as u32)),
                replays: first.replays.clone(),
                ..all
            }
        };
        let open = |measurement: &Measurement<1>| {
            StoppingRule::ContinueConfirmation
                .select_pending(&self.cases(&collect_results(measurement)))
                .with_all_as_candidates()
        };
        Schedule::in_steps(runs, 5 * runs).run(measurement, &Focus::Only(candidates), open, observer)?;
        let all = collect_results(measurement);
        Ok(if all.interrupted && all.failed().next().is_none() { first } else { all })
    }
}
