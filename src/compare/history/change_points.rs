//! Steps as a reader thinks of them: all the cases that moved at one time, and on which machines.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::fleet_wide::Days;
use super::series::{Change, Series};
use crate::compare::variant::Difference;
use crate::model::{CaseInfo, Percent, Recording, grouped};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventScope {
    /// The history is not a fleet's.
    Machine,
    /// The step is on some nodes of a fleet of this size.
    Nodes(usize),
    /// The step is on most or all nodes of a fleet of this size.
    Fleet(usize),
}

#[derive(Clone, Debug)]
pub struct Event {
    /// The recordings before and after the step, on the first of its machines.
    pub from: usize,
    pub to: usize,
    pub reach: EventScope,
    pub machines: Vec<String>,
    /// Slowdowns come first and then gains, each from the largest down.
    pub steps: Vec<(Arc<CaseInfo>, Percent)>,
}

fn list_steps(all: &[Series]) -> impl Iterator<Item = (&Series, &Change)> {
    all.iter().flat_map(|series| series.steps.iter().map(move |step| (series, step)))
}

fn rank_steps(steps: &[(&Series, &Change)]) -> Vec<(Arc<CaseInfo>, Percent)> {
    rank_cases(steps.iter().map(|(series, step)| (Arc::clone(&series.info), step.change)).collect())
}

fn rank_cases(mut cases: Vec<(Arc<CaseInfo>, Percent)>) -> Vec<(Arc<CaseInfo>, Percent)> {
    cases.sort_by(|(_, a), (_, b)| (a.0 < 0.0).cmp(&(b.0 < 0.0)).then(b.0.abs().total_cmp(&a.0.abs())));
    cases
}

pub(super) fn build_events(
    recordings: &[Recording],
    series: &[Series],
    fleet_series: &[Series],
    days: Option<&Days>,
) -> Vec<Event> {
    let own = list_steps(series).filter(|(_, step)| !step.is_fleet_wide);
    let event = |((from, to), steps): ((usize, usize), Vec<(&Series, _)>)| {
        let machine = steps[0].0.machine.clone().unwrap_or_else(|| recordings[to].machine.name.clone());
        Event { from, to, reach: EventScope::Machine, machines: vec![machine], steps: rank_steps(&steps) }
    };
    let mut events: Vec<_> = grouped(own.map(|(series, step)| ((step.from, step.to), (series, step))))
        .into_iter()
        .map(event)
        .collect();
    if let Some(days) = days {
        events = merge_by_day(recordings, days, events);
        events.extend(build_fleet_events(series, fleet_series, days));
    } else {
        events = merge_by_commit(recordings, events);
    }
    events.sort_by_key(|event| (event.to, event.from));
    events
}

/// Machines that stepped between the same two commits, with the same change of their environment, share an
/// event. Each case keeps its largest step each way.
fn merge_by_commit(recordings: &[Recording], mut events: Vec<Event>) -> Vec<Event> {
    events.sort_by_key(|event| event.to);
    // A machine can pass between two commits again, after a rollback.
    let mut passes = HashMap::<_, usize>::new();
    let mut key = |event: &Event| {
        let [before, after] = [event.from, event.to].map(|index| recordings[index].commit.as_ref());
        let commits =
            before.zip(after).filter(|(before, after)| before != after).ok_or((event.from, event.to));
        let pass = passes.entry((commits, event.machines.clone())).and_modify(|pass| *pass += 1).or_default();
        (
            commits,
            *pass,
            Difference::between(&recordings[event.from].environment, &recordings[event.to].environment),
        )
    };
    let merged = |(_, alike): (_, Vec<Event>)| {
        let steps = rank_cases(alike.iter().flat_map(|event| event.steps.clone()).collect());
        let steps = grouped(steps.into_iter().map(|step| ((step.0.id.clone(), step.1.0 > 0.0), step)));
        Event {
            machines: alike.iter().flat_map(|event| event.machines.clone()).collect(),
            steps: steps.into_iter().map(|(_, mut steps)| steps.swap_remove(0)).collect(),
            ..alike[0].clone()
        }
    };
    grouped(events.into_iter().map(|event| (key(&event), event))).into_iter().map(merged).collect()
}

/// Nodes on which the same cases stepped on the same day share an event, as in an upgrade of one rack at a
/// time.
fn merge_by_day(recordings: &[Recording], days: &Days, events: Vec<Event>) -> Vec<Event> {
    let nodes = grouped(recordings.iter().map(|recording| (&recording.machine.id, ()))).len();
    let key = |event: &Event| {
        let cases: BTreeMap<_, _> =
            event.steps.iter().map(|(case, change)| (case.id.clone(), change.0 > 0.0)).collect();
        (days.get_day(event.to), cases)
    };
    let merged = |(_, alike): (_, Vec<Event>)| Event {
        reach: EventScope::Nodes(nodes),
        machines: alike.iter().flat_map(|event| event.machines.clone()).collect(),
        ..alike[0].clone()
    };
    grouped(events.into_iter().map(|event| (key(&event), event))).into_iter().map(merged).collect()
}

fn build_fleet_events(series: &[Series], fleet_series: &[Series], days: &Days) -> Vec<Event> {
    let event = |(_, steps): (_, Vec<(&Series, &Change)>)| {
        let (largest, step) =
            steps.iter().max_by(|a, b| a.1.change.0.abs().total_cmp(&b.1.change.0.abs()))?;
        let id = &largest.info.id;
        let nodes = &series[series.partition_point(|series| series.info.id < *id)..];
        let nodes = &nodes[..nodes.partition_point(|series| series.info.id == *id)];
        let (followers, measured_count) = days.find_followers(step, nodes);
        let &(_, [from, to]) = followers.first()?;
        let machines = followers.iter().filter_map(|(node, _)| node.machine.clone()).collect();
        Some(Event {
            from,
            to,
            reach: EventScope::Fleet(measured_count),
            machines,
            steps: rank_steps(&steps),
        })
    };
    let all = list_steps(fleet_series).map(|(series, step)| (days.get_day(step.to), (series, step)));
    grouped(all).into_iter().filter_map(event).collect()
}
