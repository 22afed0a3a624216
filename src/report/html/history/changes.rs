//! The table of what changed when: each step and each creep, with its slowdowns apart from its gains.

use std::collections::HashMap;

use jiff::Timestamp;

use super::Listed;
use crate::compare::{CaseVerdict, History};
use crate::model::{CaseId, CaseInfo, Percent, count, grouped};
use crate::report::history as words;
use crate::report::html::document::{Anchor, Badge, Block, Cell, Row, Table};
use crate::report::html::limits::{self, AS_JSON, MOST_ROWS};

/// Cases that changed together.
struct Change<'a> {
    history: &'a History,
    kind: &'static str,
    recordings: [usize; 2],
    machines: String,
    has_several_machines: bool,
    cases: Vec<(&'a CaseInfo, Percent)>,
}

impl Change<'_> {
    fn time(&self) -> Timestamp {
        self.history.recordings[self.recordings[1]].time
    }

    /// The cases that got slower, or those that got faster, with the one that changed the most.
    fn one_way(&self, are_slower: bool) -> Option<(usize, &CaseInfo, Percent)> {
        let cases = || self.cases.iter().filter(move |(_, change)| (change.0 > 0.0) == are_slower);
        let &(case, change) = cases().max_by(|a, b| a.1.0.abs().total_cmp(&b.1.0.abs()))?;
        Some((cases().count(), case, change))
    }

    fn environment(&self) -> String {
        let [from, to] = self.recordings;
        let differences: Vec<_> =
            self.history.differences(from, to).iter().map(ToString::to_string).collect();
        // An import always records its own format.
        let is_recorded = |index: usize| self.history.recordings[index].environment.entries().len() > 1;
        match differences.is_empty() {
            false => differences.join("; "),
            true if is_recorded(from) && is_recorded(to) => "no change".to_owned(),
            true => "not recorded".to_owned(),
        }
    }
}

fn changes(history: &History) -> impl Iterator<Item = Change<'_>> {
    let steps = history.events.iter().map(move |event| Change {
        history,
        kind: "step",
        recordings: [event.from, event.to],
        machines: words::place(event),
        has_several_machines: event.machines.len() > 1,
        cases: event.steps.iter().map(|(case, change)| (&**case, *change)).collect(),
    });
    let gradual =
        words::trends(history).map(|it| ("creep", it)).chain(words::jumps(history).map(|it| ("jump", it)));
    let gradual = gradual.map(|(kind, (series, change))| {
        ((kind, [change.from, change.to], words::machine(history, series)), (&*series.info, change.change))
    });
    let others = grouped(gradual).into_iter().map(move |((kind, recordings, machines), cases)| Change {
        history,
        kind,
        recordings,
        machines: machines.to_owned(),
        has_several_machines: false,
        cases,
    });
    steps.chain(others)
}

/// The table of changes: those with a slowdown first, and then the newest. `listed` are the series that the
/// page has.
pub(super) fn table(histories: &[History], listed: &[Listed]) -> Vec<Block> {
    let mut all: Vec<_> = histories.iter().flat_map(changes).collect();
    all.sort_by_cached_key(|change| {
        (change.one_way(true).is_none(), change.kind == "creep", std::cmp::Reverse(change.time()))
    });
    let mut timelines = HashMap::<(*const History, &CaseId, bool), usize>::new();
    for (position, it) in listed.iter().enumerate() {
        for change in it.series.changes() {
            timelines.entry((it.history, &it.series.info.id, change.change.0 > 0.0)).or_insert(position);
        }
    }
    let (shown, left_out) = limits::first(&all, MOST_ROWS, "changes", AS_JSON);
    let rows = shown.iter().map(|change| {
        let cases = |are_slower: bool| {
            Cell::maybe(change.one_way(are_slower), |(cases, case, most)| {
                let (title, most) = (change.history.titles().case(case), most.in_time());
                let to = timelines.get(&(std::ptr::from_ref(change.history), &case.id, are_slower));
                let text = if cases == 1 && !change.has_several_machines {
                    format!("{most}: {title}")
                } else {
                    format!("{} with up to {most}; the most in {title}", count(cases, "case"))
                };
                Cell::link(text, to.copied().map(Anchor::Timeline))
            })
        };
        let [from, to] = change.recordings;
        let verdict = if change.one_way(true).is_some() { CaseVerdict::Slower } else { CaseVerdict::Faster };
        Row::new([
            Cell::Verdict(Badge { verdict, word: change.kind }),
            Cell::Figure(change.time().strftime("%F").to_string()),
            Cell::Text(
                words::commits(change.history, from, to).unwrap_or_else(|| {
                    format!("since {}", change.history.recordings[from].time.strftime("%F"))
                }),
            ),
            Cell::text(&change.machines),
            cases(true),
            cases(false),
            Cell::Text(change.environment()),
        ])
    });
    let titles = ["Kind", "Date", "Range", "Machines", "Slower", "Faster", "Environment"];
    Table::new(titles, rows).into_block().into_iter().chain(left_out).collect()
}
