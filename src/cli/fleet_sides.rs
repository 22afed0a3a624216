//! Whether the two sides of `compare` are a fleet's, and if so, each node's recordings on each side.

use std::collections::HashSet;

use anyhow::Result;

use super::fleet::node_notes;
use super::sides::{Reader, Source, expect_newest};
use crate::compare::{self, Summary};
use crate::import::{self, Split};
use crate::model::Machine;
use crate::store::{Collection, Unreadable};

/// A head of one machine counts as part of a fleet only if the base has this many machines of its hardware.
const LEAST_NODES: usize = 3;

pub struct FleetSides {
    /// The recordings of each machine, oldest first.
    pub before: Vec<Vec<Summary>>,
    pub after: Vec<Vec<Summary>>,
    /// The head's files that cannot be read.
    pub lost: Vec<Unreadable>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Recordings,
    Logs,
    Baseline,
}

struct Side {
    kind: Kind,
    all: Collection<Summary>,
}

impl Side {
    /// Reads one side, or returns `None` for a single recording or log.
    fn read(source: &Source, reader: &Reader) -> Result<Option<Self>> {
        let split = match source {
            Source::Path(path) if path.is_dir() => {
                Some(import::split(std::slice::from_ref(path), &reader.hints, Summary::from)?)
            }
            Source::Path(path) => reader.split(path, Summary::from)?,
            Source::Baseline(name) => {
                let all = reader.places.store().read(name, Summary::from)?;
                return Ok((!all.members.is_empty()).then_some(Self { kind: Kind::Baseline, all }));
            }
        };
        Ok(split.map(|Split { all, has_logs }| Self {
            kind: if has_logs { Kind::Logs } else { Kind::Recordings },
            all,
        }))
    }

    fn hosts(&self, is_counted: impl Fn(&Summary) -> bool) -> HashSet<String> {
        let members = self.all.members.iter().filter(|member| is_counted(&member.content));
        members.map(|member| Machine::short_name(&member.machine.name)).collect()
    }

    fn is_of_ci_runners(&self) -> bool {
        self.kind == Kind::Baseline
            && !compare::is_fleet(self.all.members.iter().map(|member| &member.content.metadata))
    }
}

/// Several machines need not be a fleet: a job's repeats land on whatever nodes are free, and so do CI jobs.
fn are_a_fleets(before: &Side, after: &Side) -> bool {
    let [old, new] = [before, after].map(|side| side.hosts(|_| true));
    let shared = old.intersection(&new).count();
    match (before.kind, after.kind, after.all.members.last()) {
        (Kind::Recordings, Kind::Recordings, _) => true,
        (.., None) => !before.is_of_ci_runners(),
        _ if after.is_of_ci_runners() => false,
        (.., Some(only)) if new.len() == 1 => {
            let alike = before.hosts(|old| old.metadata.hardware == only.content.metadata.hardware);
            shared == 1 && alike.len() >= LEAST_NODES && !before.is_of_ci_runners()
        }
        (Kind::Baseline, Kind::Recordings, _) => true,
        _ => shared >= 2 && 4 * shared >= old.len().min(new.len()),
    }
}

impl FleetSides {
    /// Reads both sides, or returns `None` if they are to be judged as one machine's.
    pub fn read(base: &Source, head: &Source, reader: &Reader) -> Result<Option<Self>> {
        let Some(after) = Side::read(head, reader)? else { return Ok(None) };
        let Some(before) = Side::read(base, reader)?.filter(|before| are_a_fleets(before, &after)) else {
            return Ok(None);
        };
        let (is_a_baseline, before, mut after) = (before.kind == Kind::Baseline, before.all, after.all);
        after
            .members
            .iter()
            .filter(|_| is_a_baseline)
            .try_for_each(|member| expect_newest(&before, Some(&member.machine)))?;
        let lost = std::mem::take(&mut after.unreadable);
        let mut notes = [before.notes(), after.notes()].concat();
        notes.dedup();
        let [mut before, after] = [before, after].map(|side| compare::group_by_machine(side.into_contents()));
        if is_a_baseline {
            notes.extend(compare::fleet::retire_machines(&mut before, &after));
        }
        let newest = before.iter().chain(&after).filter_map(|recordings| recordings.last());
        notes.extend(newest.flat_map(|summary| node_notes(&summary.metadata)));
        Ok((before.len() > 1 || after.len() > 1).then_some(Self { before, after, lost, notes }))
    }
}
