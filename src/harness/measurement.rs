//! Recordings that are being measured, of one side or of two in lockstep. Each round adds a run to each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::protocol::RunPlan;
use super::recorder::{Group, Recorder};
use super::round::{Coexistence, Round, Sides, Task};
use super::runner::{Halt, Runner};
use super::sampler::{CriterionOutput, CriterionSampler, OneBatch, Sampler};
use super::{Lab, Observer};
use crate::backend::WorkerNeeds;
use crate::model::{
    Bytes, CaseId, CaseInfo, MetricName, Outcome, Percent, Recording, Run, RunInfo, Sampling, Selection,
    Warning,
};
use crate::suites::SetupInfo;
use crate::system::{self, LoadMeter};

/// If other programs use more than this share of the CPUs, they affect times by the host clock.
const BUSY_CPU_SHARE: f64 = 0.25;
/// Two sides together hold no more than this many times a case's bytes in host memory.
const MOST_COPIES_OF_THE_DATA: u64 = 16;

/// What to measure, and how.
#[derive(Clone, Debug)]
pub struct Method {
    pub selection: Selection,
    /// If this is `None`, each case does one batch and is checked.
    pub sampling: Option<Sampling>,
    pub commit: Option<String>,
    /// Criterion's own output, which is given for the first run only.
    pub criterion_output: Option<CriterionOutput>,
    pub has_controls: bool,
}

/// The cases that a round is to measure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Focus {
    All,
    Only(HashSet<CaseId>),
    AllBut(HashSet<CaseId>),
}

impl Focus {
    pub fn admits(&self, id: &CaseId) -> bool {
        match self {
            Self::All => true,
            Self::Only(cases) => cases.contains(id),
            Self::AllBut(cases) => !cases.contains(id),
        }
    }

    pub fn without(&self, others: &HashSet<CaseId>) -> Self {
        match self {
            _ if others.is_empty() => self.clone(),
            Self::All => Self::AllBut(others.clone()),
            Self::Only(cases) => Self::Only(cases - others),
            Self::AllBut(cases) => Self::AllBut(cases | others),
        }
    }
}

/// How long a round took, and how much of that went to each case.
#[derive(Clone, Debug)]
pub struct Cost {
    pub total: Duration,
    pub cases: HashMap<CaseId, CaseCost>,
}

#[derive(Clone, Debug)]
pub struct CaseCost {
    /// For the first case of a group, this includes making the communicators.
    pub time: Duration,
    pub group: Group,
}

pub struct Measurement<'a, const SIDES: usize> {
    labs: [&'a Lab; SIDES],
    recorders: [Recorder; SIDES],
    method: Method,
    coexistence: Coexistence,
    random: fastrand::Rng,
    /// Decides, with a case's id, which side goes first in its first round.
    order_seed: u64,
    /// How many rounds each case has been in.
    rounds_of_case: HashMap<CaseId, u64>,
    rounds: u32,
    load: LoadMeter,
}

impl<'a, const SIDES: usize> Measurement<'a, SIDES> {
    /// Waits until no other job is measuring on the GPUs, which all `labs` share.
    pub fn new(labs: [&'a Lab; SIDES], method: Method, observer: &mut dyn Observer) -> Result<Self> {
        labs.iter().try_for_each(|lab| lab.plan(&method.selection).map(drop))?;
        labs[0].lock_gpus(observer)?;
        let recorders: Vec<_> = labs.iter().map(|lab| Recorder::new(lab, &method)).collect::<Result<_>>()?;
        let uses_the_library =
            recorders[0].wanted(&Focus::All).iter().any(|(_, scheduling)| scheduling.group.is_some());
        if let Some(note) = labs[0].note_on_collectives().filter(|_| uses_the_library && method.has_controls)
        {
            observer.note(&format!("note: {note}"));
        }
        let mut random = method
            .sampling
            .map_or_else(fastrand::Rng::new, |sampling| fastrand::Rng::with_seed(sampling.seed.into()));
        system::catch_interrupts()?;
        Ok(Self {
            labs,
            recorders: recorders.try_into().ok().expect("there is one for each lab"),
            method,
            coexistence: Coexistence::default(),
            order_seed: random.u64(..),
            rounds_of_case: HashMap::new(),
            random,
            rounds: 0,
            load: LoadMeter::default(),
        })
    }

    /// How many results a round would give, counting each side's.
    pub fn steps(&self, focus: &Focus) -> usize {
        self.recorders.iter().map(|recorder| recorder.wanted(focus).len()).sum()
    }

    pub fn brief_cases(&self) -> HashSet<CaseId> {
        let cases = self.recorders.iter().flat_map(|recorder| &recorder.recording.cases);
        cases.filter(|result| result.case.is_brief()).map(|result| result.case.id.clone()).collect()
    }

    /// Each side's recording of the rounds so far.
    pub fn recordings(&self) -> [Recording; SIDES] {
        let load = self.load.foreign_share();
        let warning = load.filter(|&share| share > BUSY_CPU_SHARE).map(|share| {
            let cause = format!("other programs used {} of the CPUs", Percent(share));
            Warning::new(cause, "the host clock is steadier on an idle machine")
        });
        self.recorders.each_ref().map(|recorder| {
            let mut recording = recorder.recording.clone();
            recording.environment.foreign_load = load;
            recording.environment.warnings.extend(warning.clone());
            recording
        })
    }

    /// Measures each live case of `focus` once on each side. Returns `None` once measuring is cut short.
    pub fn round(&mut self, focus: &Focus, observer: &mut dyn Observer) -> Option<Cost> {
        if self.recorders[0].recording.interrupted {
            return None;
        }
        let (began, index, tasks) = (Instant::now(), self.rounds, self.tasks(focus));
        let output = self.method.criterion_output.clone().filter(|_| index == 0);
        let observer = &std::cell::RefCell::new(observer);
        let mut sides = LiveSides {
            labs: &self.labs,
            recorders: &mut self.recorders,
            method: &self.method,
            observer,
            index,
            data_seed: self.random.u64(..),
            free_memory: system::available_memory(),
            costs: HashMap::new(),
        };
        // The other side's worker is one of our children, so it is not foreign load.
        let ran = self.load.during(|| {
            let mut sampler: Box<dyn Sampler> = match self.method.sampling {
                Some(sampling) => {
                    let show = |line: &str| observer.borrow_mut().output(line);
                    Box::new(CriterionSampler::new(sampling, output, Box::new(show)))
                }
                None => Box::new(OneBatch),
            };
            Round { sides: &mut sides, sampler: &mut *sampler, coexistence: &mut self.coexistence }
                .run(&tasks)
        });
        let cases = sides.costs;
        for (lab, Recorder { recording, .. }) in self.labs.iter().zip(&mut self.recorders) {
            let environment = &mut recording.environment;
            lab.telemetry.read_into(&environment.gpus, &mut environment.system, &mut environment.warnings);
            let seconds = (began.elapsed().as_secs_f64() * 1e3).round() / 1e3;
            recording.runs.push(RunInfo { index, pair: (SIDES > 1).then_some(index), seconds });
            recording.interrupted = ran.is_err();
        }
        self.rounds += 1;
        ran.ok().map(|()| Cost { total: began.elapsed(), cases })
    }

    /// Puts a round's cases in order. The cases of each group are shuffled unless some have precedence, and
    /// so are each worker's groups. Cases without communicators come first, which saves destroying the last
    /// ones. A group's scan comes last, and starts with its largest sizes, whose buffers then serve all the
    /// others.
    ///
    /// From one of a case's rounds to its next, its sides swap places, so that neither gains from always
    /// following the other.
    fn tasks(&mut self, focus: &Focus) -> Vec<Task> {
        let (mut groups, mut precedences) = (BTreeMap::<_, BTreeMap<_, Task>>::new(), HashMap::new());
        for (side, recorder) in self.recorders.iter().enumerate() {
            for (case, scheduling) in recorder.wanted(focus) {
                precedences.insert(case.id.clone(), scheduling.precedence);
                let new = || Task {
                    case: case.clone(),
                    is_control: recorder.is_control(&case.id),
                    needs: scheduling.needs,
                    group: scheduling.group.clone(),
                    sides: Vec::new(),
                };
                groups
                    .entry((scheduling.needs, &scheduling.group))
                    .or_default()
                    .entry(&case.id)
                    .or_insert_with(new)
                    .sides
                    .push(side);
            }
        }
        let mut groups: Vec<Vec<_>> =
            groups.into_values().map(|tasks| tasks.into_values().collect()).collect();
        self.random.shuffle(&mut groups);
        for tasks in &mut groups {
            self.random.shuffle(tasks);
            tasks.sort_by_key(|task| {
                (precedences[&task.case.id], task.case.is_scan.then_some(Reverse(task.case.axes.size)))
            });
        }
        groups
            .sort_by_key(|tasks| (tasks[0].needs, tasks[0].group.is_some(), precedences[&tasks[0].case.id]));
        let mut tasks = groups.concat();
        for task in &mut tasks {
            let rounds = self.rounds_of_case.entry(task.case.id.clone()).or_default();
            if (task.case.id.seed(self.order_seed) ^ *rounds) % 2 == 1 {
                task.sides.reverse();
            }
            *rounds += 1;
        }
        tasks
    }
}

/// The sides during one round.
struct LiveSides<'a, 'b> {
    labs: &'a [&'a Lab],
    recorders: &'a mut [Recorder],
    method: &'a Method,
    observer: &'a std::cell::RefCell<&'b mut dyn Observer>,
    index: u32,
    data_seed: u64,
    free_memory: Option<Bytes>,
    costs: HashMap<CaseId, CaseCost>,
}

impl Sides for LiveSides<'_, '_> {
    fn start(&mut self, side: usize, needs: WorkerNeeds) -> Result<Box<dyn Runner>, Halt> {
        let lab = self.labs[side];
        // Each worker gets a new seed, so that data which another left in memory cannot pass its checks.
        self.data_seed = fastrand::Rng::with_seed(self.data_seed).u64(..);
        let plan = RunPlan {
            platform: lab.platform.clone(),
            selection: self.method.selection.clone(),
            needs,
            data_seed: self.data_seed,
            skips_refusals: lab.setup.skips_refusals,
            rank: None,
        };
        lab.start(plan, self.method.sampling)
    }

    fn has_ample_memory(&self, case: &CaseInfo) -> bool {
        let needed = case.work.bytes.map_or(0, |bytes| bytes.0.saturating_mul(MOST_COPIES_OF_THE_DATA));
        self.free_memory.is_some_and(|free| needed < free.0)
    }

    fn begin(&mut self, id: &CaseId) {
        self.observer.borrow_mut().started(id);
    }

    fn record(&mut self, side: usize, id: &CaseId, outcome: Outcome, setup_info: SetupInfo) {
        self.observer.borrow_mut().finished(id, &outcome);
        let seconds = outcome.figures().and_then(|figures| figures.metrics.get(&MetricName::WALL_TIME));
        // Every round pays for the controls, whichever cases it has.
        if let Some((&seconds, group)) = seconds.zip(self.recorders[side].group_of_case(id).cloned()) {
            self.costs.insert(id.clone(), CaseCost { time: Duration::from_secs_f64(seconds), group });
        }
        self.recorders[side].record(id, Run { index: self.index, outcome }, setup_info);
    }

    fn add_mapped(&mut self, side: usize, libraries: Vec<PathBuf>) {
        libraries.iter().for_each(|path| self.recorders[side].add_mapped(path));
    }

    fn warn(&mut self, side: usize, warning: Warning) {
        self.recorders[side].warn(warning);
    }
}
