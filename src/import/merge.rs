//! Making one recording of the tests of a file, and of the runs of several files.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};

use super::apart::{self, Repeats};
use super::sheet::{Sheet, check_limits};
use crate::model::{CaseId, CaseResult, Control, Environment, Hardware, Machine, Recording, RunInfo};
use crate::store::infer_routes;

const UNKNOWN: &str = Machine::UNNAMED;
const MOST_NOTES: usize = 20;
const MOST_NOTES_OF_A_KIND: usize = 3;

/// A recording of nothing, on hardware that is not known yet.
pub fn blank() -> Recording {
    Recording::begin(Hardware::unknown(), Machine::named(UNKNOWN))
}

/// The different values that logs give for one thing, such as their hosts.
#[derive(Default)]
struct Values(BTreeSet<String>);

impl Values {
    fn add(&mut self, label: &str) {
        self.0.extend(label.split(Machine::JOINER).filter(|&value| value != UNKNOWN).map(str::to_owned));
    }

    fn label(self) -> String {
        if self.0.is_empty() {
            UNKNOWN.to_owned()
        } else {
            self.0.into_iter().collect::<Vec<_>>().join(Machine::JOINER)
        }
    }
}

#[derive(Default)]
struct Facts(BTreeMap<String, Values>);

impl Facts {
    fn add(&mut self, facts: BTreeMap<String, String>) {
        facts.into_iter().for_each(|(name, value)| self.0.entry(name).or_default().add(&value));
    }

    fn labels(self) -> BTreeMap<String, String> {
        self.0.into_iter().map(|(name, values)| (name, values.label())).collect()
    }
}

/// Makes a recording of the tests of one file. They are of one run, unless their format has several.
pub fn tests(mut sheets: Vec<Sheet>) -> Result<Recording> {
    if sheets.iter().all(|sheet| sheet.cases.is_empty()) {
        bail!("it is {} output, but holds no measurement", sheets.first().map_or("no", |sheet| sheet.tool));
    }
    let mut cases: Vec<_> =
        sheets.iter_mut().flat_map(|sheet| &mut sheet.cases).map(|result| &mut result.case).collect();
    let mut notes: Vec<_> = apart::by_settings(&mut cases).into_iter().collect();
    notes.extend(apart::by_choices(&mut cases));

    let (mut all, mut repeats) = (blank(), Repeats::default());
    let (mut models, mut hosts, mut facts) = (Values::default(), Values::default(), Facts::default());
    for mut sheet in sheets {
        if sheet.has_routes_in_ids {
            infer_routes(&mut sheet.cases);
        }
        repeats.number(&sheet.test, sheet.cases.iter_mut().map(|result| &mut result.case));
        sheet.fact(Environment::IMPORTED_FROM, sheet.tool);
        sheet.models.iter().for_each(|model| models.add(model));
        sheet.hosts.iter().for_each(|host| hosts.add(host));
        facts.add(sheet.facts);
        all.time = sheet.date.map_or(all.time, |date| date.min(all.time));
        if sheet.is_cut {
            all.cut_runs.insert(sheet.run);
        }
        all.notes.extend(sheet.notes);
        all.cases.extend(sheet.cases);
    }
    all.notes.extend(notes.into_iter().chain(repeats.note()));
    let host = hosts.label();
    (all.hardware, all.machine) = (Hardware::imported(&models.label()), Machine::named(&host));
    all.environment.system = facts.labels();
    Ok(all)
}

/// Joins recordings as the runs of one. Each has a name for errors.
pub fn runs(mut parts: Vec<(String, Recording)>) -> Result<Recording> {
    let mut cases: Vec<_> =
        parts.iter_mut().flat_map(|(_, part)| &mut part.cases).map(|result| &mut result.case).collect();
    let note = apart::by_settings(&mut cases);
    let mut parts = parts.into_iter();
    let Some((_, first)) = parts.next() else { bail!("there is nothing to import") };
    let mut merger = Merger::new(first);
    for (name, part) in parts {
        merger.add(part).map_err(|error| error.context(name))?;
    }
    merger.all.notes.extend(note);
    Ok(merger.finish())
}

/// Adds the runs of `more` after those of `all`.
pub fn append_runs(all: &mut Recording, more: Recording) -> Result<()> {
    let mut merger = Merger::new(std::mem::replace(all, blank()));
    let added = merger.add(more);
    *all = merger.finish();
    added
}

struct Merger {
    all: Recording,
    positions: HashMap<CaseId, usize>,
    run_count: u32,
    results: usize,
    /// The machines other than the first.
    hosts: Values,
    facts: Facts,
}

impl Merger {
    fn new(all: Recording) -> Self {
        let positions = all.cases.iter().map(|result| result.case.id.clone()).zip(0..).collect();
        let results = all.cases.iter().map(|result| result.runs.len()).sum();
        let (run_count, hosts, facts) = (all.run_count(), Values::default(), Facts::default());
        Self { all, positions, run_count, results, hosts, facts }
    }

    /// Logs of different tests are parts of one run, so a log joins the first run after those that
    /// have its cases.
    fn first_run_for(&self, more: &Recording) -> u32 {
        let is_one_log = more.sampling.is_none() && more.runs.is_empty() && more.most_runs() == 1;
        if !is_one_log {
            return self.run_count;
        }
        let known = more.cases.iter().filter_map(|result| self.positions.get(&result.case.id));
        let last_runs = known.filter_map(|&position| self.all.cases[position].runs.last());
        last_runs.map(|run| run.index + 1).max().unwrap_or(0)
    }

    fn add(&mut self, more: Recording) -> Result<()> {
        let first = self.first_run_for(&more);
        self.run_count = self.run_count.max(first + more.run_count());
        self.results += more.cases.iter().map(|result| result.runs.len()).sum::<usize>();
        let all = &mut self.all;
        // A job that died early names no hardware.
        if all.hardware.model == UNKNOWN {
            all.hardware = more.hardware;
        } else if let Some(difference) =
            all.hardware.difference(&more.hardware).filter(|_| more.hardware.model != UNKNOWN)
        {
            bail!("runs on different hardware cannot share a recording ({difference})");
        }
        if all.machine.is_unnamed() {
            all.machine = more.machine;
        } else if more.machine != all.machine {
            self.hosts.add(&more.machine.name);
        }
        if more.sampling.is_none() {
            self.facts.add(more.environment.system);
            all.time = all.time.min(more.time);
        }
        all.metrics.extend(more.metrics);
        all.notes.extend(more.notes);
        all.cut_runs.extend(more.cut_runs.iter().map(|run| first + run));
        all.runs.extend(more.runs.iter().map(|run| RunInfo { index: first + run.index, ..*run }));
        for result in more.cases {
            match self.positions.get(&result.case.id) {
                Some(&position) => append_case(&mut all.cases[position], result, first)?,
                None => {
                    self.positions.insert(result.case.id.clone(), all.cases.len());
                    all.cases.push(renumbered(result, first));
                }
            }
        }
        for Control { kind, result } in more.controls {
            match all.controls.iter_mut().find(|known| known.result.case.id == result.case.id) {
                Some(known) => append_case(&mut known.result, result, first)?,
                None => all.controls.push(Control { kind, result: renumbered(result, first) }),
            }
        }
        check_limits(all.cases.len(), self.results)
    }

    fn finish(mut self) -> Recording {
        let mut all = self.all;
        if !self.hosts.0.is_empty() {
            self.hosts.add(&all.machine.name);
            let hosts = self.hosts.label();
            all.machine = Machine::named(&hosts);
        }
        if !self.facts.0.is_empty() {
            self.facts.add(all.environment.system);
            all.environment.system = self.facts.labels();
        }
        all.notes = abridged(all.notes);
        all
    }
}

/// Removes repeated notes. If there are still too many, the first few of each kind stay, so that no kind
/// crowds out another.
pub fn abridged(mut notes: Vec<String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    let all = notes.len();
    if all > MOST_NOTES + 1 {
        let mut kinds = HashMap::<String, usize>::new();
        notes.retain(|note| {
            // A note starts with its file.
            let kind = note.split_once(' ').map_or("", |(_, rest)| rest).replace(char::is_numeric, "");
            let earlier = kinds.entry(kind).or_default();
            *earlier += 1;
            *earlier <= MOST_NOTES_OF_A_KIND
        });
        notes.truncate(MOST_NOTES);
        let more = all - notes.len();
        notes.push(format!("there are {more} more notes on these files; read fewer at once to see them"));
    }
    notes
}

fn append_case(known: &mut CaseResult, more: CaseResult, first: u32) -> Result<()> {
    ensure!(
        known.case.same_work(&more.case),
        "case {} does different work than in the runs before",
        more.case.id
    );
    known.runs.extend(renumbered(more, first).runs);
    Ok(())
}

fn renumbered(mut result: CaseResult, first: u32) -> CaseResult {
    result.runs.iter_mut().for_each(|run| run.index += first);
    result
}
