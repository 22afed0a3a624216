//! A baseline's history as JSON. Programs rely on these fields: add to them, never change one.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::{place, range};
use crate::compare::{Change, Event, EventScope, History, Series};
use crate::model::Nanos;
use crate::report::json::{Lines, text};

#[derive(Serialize)]
struct Document<'a, AllSeries> {
    schema: u32,
    baseline: &'a str,
    notes: &'a [String],
    events: Vec<Value>,
    series: AllSeries,
}

#[derive(Serialize)]
struct SeriesEntry<'a> {
    #[serde(flatten)]
    about: Value,
    points: Vec<Point<'a>>,
}

#[derive(Serialize)]
struct Point<'a> {
    index: usize,
    commit: Option<&'a str>,
    time: Timestamp,
    ns: Nanos,
}

fn series_entry<'a>(history: &'a History, series: &Series) -> SeriesEntry<'a> {
    let commit = |index: usize| history.recordings[index].commit.as_deref();
    let step = |step: &Change| {
        let differences = history.differences(step.from, step.to).into_iter();
        let environment: Value =
            differences.map(|it| json!({ "name": it.name, "before": it.base, "after": it.head })).collect();
        json!({
            "index": step.to, "commit": commit(step.to), "previous_commit": commit(step.from),
            "time": history.recordings[step.to].time, "change": step.change, "environment": environment,
            "fleet_wide": step.is_fleet_wide,
        })
    };
    let creep = |creep: &Change| {
        json!({
            "first_index": creep.from, "last_index": creep.to, "first_commit": commit(creep.from),
            "last_commit": commit(creep.to), "change": creep.change, "fleet_wide": creep.is_fleet_wide,
        })
    };
    let points = series.points.iter().map(|point| Point {
        index: point.index,
        commit: commit(point.index),
        time: history.recordings[point.index].time,
        ns: point.level.time().stored(),
    });
    SeriesEntry {
        about: json!({
            "id": series.info.id, "title": history.titles().case(&series.info),
            "hardware": history.recordings[0].hardware.to_string(), "machine": series.machine,
            "recordings": series.points.len(), "steps": series.steps.iter().map(step).collect::<Value>(),
            "creep": series.trends.iter().map(creep).collect::<Value>(),
            "jump": series.jump.as_ref().map(step), "stopped": series.has_stopped,
            "points_of_other_work": series.excluded_point_count,
        }),
        points: points.collect(),
    }
}

fn event(history: &History, event: &Event) -> Value {
    let cases = event.steps.iter().map(|(case, change)| json!({ "id": case.id, "change": change }));
    json!({
        "summary": format!("{} on {}", range(history, event.from, event.to), place(event)),
        "time": history.recordings[event.to].time, "fleet_wide": matches!(event.reach, EventScope::Fleet(_)),
        "machines": event.machines, "cases": cases.collect::<Value>(),
    })
}

pub fn document(baseline: &str, histories: &[History], notes: &[String]) -> String {
    let events = histories.iter().flat_map(|history| history.events.iter().map(|it| event(history, it)));
    let series =
        || histories.iter().flat_map(|history| history.series.iter().map(|it| series_entry(history, it)));
    text(&Document { schema: 1, baseline, notes, events: events.collect(), series: Lines(series) })
}
