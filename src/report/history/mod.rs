//! A baseline's history, as text, JSON, CSV and Prometheus' format.

mod json;

use std::collections::{BTreeMap, HashSet};

use super::sheets::Sheet;
use super::terminal::Text;
use super::{Format, csv, prometheus};
use crate::compare::fleet::NodeCaseResult;
use crate::compare::{CaseVerdict, Change, Event, EventScope, History, Series};
use crate::model::{Nanos, Recording, count, six_digits};

/// At one step, a terminal lists this many cases and machines...
const MOST_LISTED: usize = 8;
/// ...and this many series that crept, jumped, stopped or restarted.
const MOST_REMARKS: usize = 100;

pub fn render(name: &str, histories: &[History], notes: &[String], format: Format) -> String {
    match format {
        Format::Json => json::document(name, histories, notes),
        Format::Csv => csv::table(histories.iter().flat_map(every_recording)),
        Format::Prometheus => metrics(histories),
        _ => table(name, histories, notes),
    }
}

/// "node7", "every node (64)" or "2 of 64 nodes: node7, node9"
pub(super) fn place(event: &Event) -> String {
    let stepped = event.machines.len();
    let more = if stepped > MOST_LISTED { " and more" } else { "" };
    let names = event.machines[..stepped.min(MOST_LISTED)].join(", ") + more;
    match event.reach {
        EventScope::Machine => names,
        EventScope::Fleet(nodes) if stepped == nodes => format!("every node ({nodes})"),
        EventScope::Fleet(nodes) => format!("the fleet ({stepped} of {nodes} nodes)"),
        EventScope::Nodes(nodes) if stepped == 1 => format!("{names} alone, of {nodes} nodes"),
        EventScope::Nodes(nodes) => format!("{stepped} of {nodes} nodes: {names}"),
    }
}

/// "3f2a91c..8be07d4 (recording 12, 2026-03-01)"
pub(super) fn range(history: &History, from: usize, to: usize) -> String {
    let (before, after) = (&history.recordings[from], &history.recordings[to]);
    // A fleet's recordings are numbered over all its nodes and seldom have commits, so dates say more.
    if !history.fleet_series.is_empty() && before.commit == after.commit {
        return format!("{} to {}", before.time.strftime("%F"), after.time.strftime("%F"));
    }
    let place = if to == from + 1 { format!("recording {to}") } else { format!("recordings {from} to {to}") };
    let date = after.time.strftime("%F");
    commits(history, from, to)
        .map_or(format!("{place} ({date})"), |commits| format!("{commits} ({place}, {date})"))
}

/// "3f2a91c..8be07d4", if both recordings have a commit.
pub(super) fn commits(history: &History, from: usize, to: usize) -> Option<String> {
    let (before, after) = (&history.recordings[from], &history.recordings[to]);
    before
        .commit
        .as_ref()
        .and(after.commit.as_ref())
        .map(|_| format!("{}..{}", before.label(), after.label()))
}

/// "8be07d4 (2026-03-01)", or only the date.
fn moment(recording: &Recording) -> String {
    let date = recording.time.strftime("%F");
    recording.commit.as_ref().map_or(date.to_string(), |_| format!("{} ({date})", recording.label()))
}

pub(super) fn sentence(history: &History) -> String {
    let mut text = steps_sentence(history);
    if let jumped @ 1.. = jumps(history).count() {
        text += &format!(" {jumped} series jumped in the newest recording.");
    }
    if let stopped @ 1.. = history.series.iter().filter(|series| series.has_stopped).count() {
        text += &format!(" {stopped} series stopped.");
    }
    text
}

fn steps_sentence(history: &History) -> String {
    if !history.fleet_series.is_empty() {
        let shared =
            history.events.iter().filter(|event| matches!(event.reach, EventScope::Fleet(_))).count();
        let nodes = history.recordings.iter().map(|it| &it.machine.id).collect::<HashSet<_>>().len();
        return format!(
            "{} of the fleet, {} of single nodes and {}, in {} on {} over {}.",
            count(shared, "step"),
            history.events.len() - shared,
            count(trends(history).count(), "slow creep"),
            count(history.fleet_series.len(), "case"),
            count(nodes, "node"),
            count(history.recordings.len(), "recording")
        );
    }
    format!(
        "{} and {} in {} series over {}.",
        count(history.events.len(), "step"),
        count(trends(history).count(), "slow creep"),
        history.series.len(),
        count(history.recordings.len(), "recording")
    )
}

/// Whether a change is reported for this series. A node's change is not, if the whole fleet changed alike.
pub(super) fn is_own(series: &Series, change: &Change) -> bool {
    series.machine.is_none() || !change.is_fleet_wide
}

pub(super) fn all_series(history: &History) -> impl Iterator<Item = &Series> {
    history.fleet_series.iter().chain(&history.series)
}

pub(super) fn trends(history: &History) -> impl Iterator<Item = (&Series, &Change)> {
    all_series(history)
        .flat_map(|series| series.trends.iter().map(move |creep| (series, creep)))
        .filter(|(series, creep)| is_own(series, creep))
}

pub(super) fn jumps(history: &History) -> impl Iterator<Item = (&Series, &Change)> {
    all_series(history)
        .filter_map(|series| Some((series, series.jump.as_ref()?)))
        .filter(|(series, jump)| is_own(series, jump))
}

/// "node7", or what a series of no single machine stands for.
pub(super) fn machine<'a>(history: &History, series: &'a Series) -> &'a str {
    let unnamed = if history.fleet_series.is_empty() { "several machines" } else { "the fleet" };
    series.machine.as_deref().unwrap_or(unnamed)
}

/// "12% more time in its newest recording, 8be07d4; the next will show whether that lasts"
pub(super) fn jump_words(history: &History, jump: &Change) -> String {
    format!(
        "{} in its newest recording, {}; the next will show whether that lasts",
        jump.change.in_time(),
        moment(&history.recordings[jump.to])
    )
}

/// "not measured since 8be07d4 (2026-03-01)"
pub(super) fn stop_words(history: &History, series: &Series) -> Option<String> {
    let last = &history.recordings[series.points.last().filter(|_| series.has_stopped)?.index];
    Some(format!("not measured since {}", moment(last)))
}

/// The series that crept, jumped, stopped or restarted, each with that word and a sentence.
fn remarks(history: &History) -> Vec<(&'static str, &Series, String)> {
    let trends = trends(history).map(|(series, creep)| {
        let range = range(history, creep.from, creep.to);
        ("creep", series, format!("{} over {range}", creep.change.in_time()))
    });
    let jumps = jumps(history).map(|(series, jump)| ("jump", series, jump_words(history, jump)));
    let stops = history.series.iter().filter_map(|it| Some(("stopped", it, stop_words(history, it)?)));
    let restarts = history.series.iter().filter(|it| it.excluded_point_count > 0).map(|series| {
        let earlier = count(series.excluded_point_count, "earlier point");
        ("restarted", series, format!("its work changed, which leaves out {earlier}"))
    });
    trends.chain(jumps).chain(stops).chain(restarts).collect()
}

fn table(name: &str, histories: &[History], notes: &[String]) -> String {
    let mut text = Text::default();
    notes.iter().for_each(|note| text.note("note", note));
    for history in histories {
        let hardware = &history.recordings[0].hardware;
        text.gap();
        text.line(&format!("{name}   {hardware}"));
        hardware.disclaimer().into_iter().for_each(|disclaimer| text.note("note", disclaimer));
        for event in &history.events {
            let &Event { from, to, ref steps, .. } = event;
            text.gap();
            text.note("step", &format!("{} on {}", range(history, from, to), place(event)));
            history
                .differences(from, to)
                .iter()
                .for_each(|difference| text.note("  changed", &difference.to_string()));
            for (case, change) in steps.iter().take(MOST_LISTED) {
                text.note(
                    if change.0 < 0.0 { "  faster" } else { "  slower" },
                    &format!("{}   {}   {}", history.titles().case(case), change.in_time(), case.id),
                );
            }
            if let Some(rest @ 1..) = steps.len().checked_sub(MOST_LISTED) {
                text.note("", &format!("and {rest} more; --format json lists them"));
            }
        }
        text.gap();
        let remarks = remarks(history);
        for (word, series, sentence) in remarks.iter().take(MOST_REMARKS) {
            let (title, machine) = (history.titles().case(&series.info), machine(history, series));
            text.note(word, &format!("{title} on {machine}   {sentence}   {}", series.info.id));
        }
        if let Some(rest @ 1..) = remarks.len().checked_sub(MOST_REMARKS) {
            text.note("", &format!("and {rest} more; --format json lists them"));
        }
        text.gap();
        text.line(&sentence(history));
    }
    text.0
}

/// A point of `series`. One that follows a step has the step's verdict, and a base that gives its change.
fn figure(series: &Series, point: usize) -> NodeCaseResult {
    let (index, level) = (series.points[point].index, series.points[point].level);
    let step = series.steps.iter().find(|step| step.to == index).map(|step| step.change);
    let verdict =
        step.map_or(
            CaseVerdict::New,
            |change| if change.0 > 0.0 { CaseVerdict::Slower } else { CaseVerdict::Faster },
        );
    let base = step.map(|change| Nanos(level.time().0 / (1.0 + change.0)));
    NodeCaseResult {
        time: Some(level.time()),
        runs: level.runs,
        base,
        ..NodeCaseResult::from_verdict(&series.info, verdict)
    }
}

fn every_recording(history: &History) -> impl Iterator<Item = Sheet<'_>> {
    let mut points = vec![Vec::new(); history.recordings.len()];
    for series in &history.series {
        series
            .points
            .iter()
            .enumerate()
            .for_each(|(position, point)| points[point.index].push((series, position)));
    }
    history.recordings.iter().zip(points).map(|(about, points)| {
        Sheet::listing(about, points.into_iter().map(|(series, point)| figure(series, point)).collect())
    })
}

/// A scrape is of one moment, so this has each series' newest point and its last step.
fn metrics(histories: &[History]) -> String {
    let (mut sheets, mut steps) = (BTreeMap::new(), Vec::new());
    for (kind, history) in histories.iter().enumerate() {
        let hardware = history.recordings[0].hardware.to_string();
        for series in &history.series {
            let newest = series.points.len() - 1;
            let about = &history.recordings[series.points[newest].index];
            let machine = series.machine.as_deref().unwrap_or("several machines");
            let sheet = sheets
                .entry((kind, machine))
                .or_insert_with(|| Sheet { machine, ..Sheet::listing(about, Vec::new()) });
            sheet.time = sheet.time.max(Some(about.time));
            sheet.figures.to_mut().push(figure(series, newest));
            steps.extend(series.steps.last().map(|step| {
                let labels = prometheus::case_labels(
                    &prometheus::machine_labels(machine, &hardware),
                    series.info.id.as_str(),
                );
                (labels, step.change, history.recordings[step.to].time)
            }));
        }
    }
    let mut metrics = prometheus::sheets(&sheets.into_values().collect::<Vec<_>>());
    let heights = steps.iter().map(|(labels, change, _)| (labels.clone(), six_digits(change.0)));
    metrics.gauge(
        "hiplab_case_last_step_ratio",
        "The time after the last step over that before it, minus 1.",
        heights,
    );
    let times = steps.iter().map(|(labels, _, time)| (labels.clone(), prometheus::seconds(*time)));
    metrics.gauge("hiplab_case_last_step_timestamp_seconds", "When the last step was first measured.", times);
    metrics.0
}
