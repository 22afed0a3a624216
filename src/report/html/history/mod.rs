//! The page of a baseline's history: what changed when, every series, and the recordings.

mod changes;
mod timeline;

use std::collections::HashSet;

use anyhow::Result;

use super::document::{
    Anchor, Badge, Block, Cell, Entry, Group, Heading, Listing, Page, Prose, Row, Section, Table,
};
use super::limits::{self, MOST_POINTS, MOST_TIMELINES};
use crate::compare::{CaseVerdict, Change, History, Series, Verdict};
use crate::model::{CaseId, Percent, count, grouped};
use crate::report::history::{self as words, all_series, is_own};

const COLUMNS: [&str; 5] = ["Series", "Newest value", "Points", "Worst change in time", "Verdict"];
/// A comparison draws this many of its baseline's series.
const MOST_OF_A_BASELINE: usize = 6;
/// This many of the worst series start open.
const MOST_OPEN: usize = 2;

/// A series as the page lists it.
struct Listed<'a> {
    history: &'a History,
    /// The number of that history's first recording. The page numbers the recordings of all hardware in one
    /// sequence.
    offset: usize,
    series: &'a Series,
    badge: Badge,
    /// Its worst change or, if none is a slowdown, its best.
    change: Option<Percent>,
}

impl<'a> Listed<'a> {
    fn new(history: &'a History, offset: usize, series: &'a Series) -> Self {
        let worst = |changes: &mut dyn Iterator<Item = &Change>| {
            let changes = changes.filter(|change| is_own(series, change)).map(|change| change.change);
            changes.max_by(|a, b| (a.0 > 0.0).cmp(&(b.0 > 0.0)).then(a.0.abs().total_cmp(&b.0.abs())))
        };
        let (lasting, jump) = (worst(&mut series.lasting_changes()), worst(&mut series.jump.iter()));
        let is_slower = |change: Option<Percent>| change > Some(Percent(0.0));
        let (verdict, word, change) = match (lasting, jump) {
            _ if is_slower(lasting) && series.is_still_slower() => (CaseVerdict::Slower, "slower", lasting),
            _ if is_slower(jump) => (CaseVerdict::Inconclusive, "jumped", jump),
            _ if series.has_stopped => (CaseVerdict::NotComparable, "stopped", lasting),
            _ if is_slower(lasting) => (CaseVerdict::Accepted, "recovered", lasting),
            (Some(_), _) => (CaseVerdict::Faster, "faster", lasting),
            (None, Some(_)) => (CaseVerdict::Inconclusive, "jumped", jump),
            _ if series.changes().next().is_some() => (CaseVerdict::New, "with the fleet", None),
            _ if series.is_too_short() => (CaseVerdict::Skipped, "too short", None),
            _ => (CaseVerdict::Unchanged, "steady", None),
        };
        Self { history, offset, series, badge: Badge { verdict, word }, change }
    }

    /// Regressions first, then the larger change, and a fleet's own series before its nodes'.
    fn order(a: &Self, b: &Self) -> std::cmp::Ordering {
        let rank = |it: &Self| match it.badge.verdict {
            CaseVerdict::Accepted => (CaseVerdict::New, false),
            CaseVerdict::Faster => (CaseVerdict::New, true),
            CaseVerdict::New => (CaseVerdict::Skipped, true),
            verdict => (verdict, verdict == CaseVerdict::Unchanged && it.series.machine.is_some()),
        };
        let size = |it: &Self| it.change.map_or(0.0, |change| change.0.abs());
        rank(a).cmp(&rank(b)).then(size(b).total_cmp(&size(a)))
    }

    fn title(&self) -> String {
        let title = self.history.titles().case(&self.series.info);
        let recordings = &self.history.recordings;
        match recordings.iter().all(|recording| recording.machine.id == recordings[0].machine.id) {
            true => title,
            false => format!("{title}, on {}", words::machine(self.history, self.series)),
        }
    }

    /// Its chart, what happened to it, and up to `most` of its newest points.
    fn blocks(&self, most: usize) -> Vec<Block> {
        let Self { history, series, .. } = *self;
        let told = |word, change: &Change, text: String| {
            let verdict = if change.change.0 > 0.0 { CaseVerdict::Slower } else { CaseVerdict::Faster };
            (Badge { verdict, word }, text)
        };
        let changes = [("step", "at", &series.steps), ("creep", "over", &series.trends)].into_iter();
        let changes = changes.flat_map(|(word, place, changes)| {
            changes.iter().map(move |it| {
                told(
                    word,
                    it,
                    format!("{} {place} {}", it.change.in_time(), words::range(history, it.from, it.to)),
                )
            })
        });
        let jump = series.jump.iter().map(|jump| told("jump", jump, words::jump_words(history, jump)));
        let stop = words::stop_words(history, series)
            .map(|text| (Badge { word: "stopped", ..Badge::WARNING }, text));
        let drivers = timeline::driver_changes(history, series).map(|[from, to]| {
            let [before, after] = [from, to].map(|index| history.recordings[index].environment.driver());
            (
                Badge { word: "driver", ..Badge::NOTE },
                format!("{before} → {after} at {}", words::range(history, from, to)),
            )
        });
        let points = &series.points[series.points.len().saturating_sub(most)..];
        let (chart, scale) = timeline::chart("Over time".to_owned(), history, series, points);
        let values =
            points.iter().map(|it| (self.offset + it.index, scale.value(&series.info, it.level.time())));
        let mut beside = vec![Block::Id { label: "Id", id: series.info.id.to_string() }];
        beside.extend(limits::remarks(changes.chain(jump).chain(stop).chain(drivers)));
        beside.extend(limits::left_out(
            series.points.len() - points.len(),
            "points",
            "`--format csv` has the older ones",
        ));
        beside.extend(limits::left_out(
            series.excluded_point_count,
            "points",
            "the case then did other work, which `hiplab report` shows for each recording",
        ));
        let is_a_median = series.machine.is_none() && !history.fleet_series.is_empty();
        let values = Block::Points {
            unit: scale.unit(),
            machine: is_a_median.then_some("the fleet's typical node"),
            points: values.collect(),
        };
        vec![
            Block::Columns(vec![Block::Chart(chart), Block::Stack(beside)]),
            Block::fold("Every point", [values]),
        ]
    }

    fn entry(&self, position: usize, most_points: usize) -> Entry {
        let (series, hardware) = (self.series, &self.history.recordings[0].hardware);
        let kinds =
            [("step", &series.steps[..]), ("creep", &series.trends), ("jump", series.jump.as_slice())];
        let changes = kinds.into_iter().flat_map(|(kind, changes)| {
            changes.iter().map(move |it| {
                format!(" {kind} {}", words::commits(self.history, it.from, it.to).unwrap_or_default())
            })
        });
        let changes: String = changes.collect();
        Entry {
            anchor: Some(Anchor::Timeline(position)),
            keywords: format!(
                "{} {hardware} {}{changes}",
                series.info.id,
                words::machine(self.history, series)
            ),
            item: Some((self.badge.verdict, series.info.axes.size)),
            cells: vec![
                Cell::Text(self.title()),
                Cell::quoted(&series.info, series.points.last().map(|point| point.level.time())),
                Cell::Count(series.points.len()),
                Cell::maybe(self.change, Cell::Change),
                Cell::Verdict(self.badge),
            ],
            is_open: position < MOST_OPEN && self.change.is_some(),
            blocks: self.blocks(most_points),
        }
    }
}

/// `histories` has one for each kind of hardware.
pub fn history(name: &str, histories: &[History], notes: &[String]) -> Result<String> {
    let offsets =
        histories.iter().scan(0, |next, it| Some(std::mem::replace(next, *next + it.recordings.len())));
    let all = histories.iter().zip(offsets).flat_map(|(history, offset)| {
        all_series(history).map(move |series| Listed::new(history, offset, series))
    });
    let mut all: Vec<_> = all.collect();
    all.sort_by(Listed::order);
    let remedy = "`--format csv` has them all, and `hiplab history NAME GLOB` draws those that you choose";
    let (shown, rest) = all.split_at(all.len().min(MOST_TIMELINES));
    let left_out = (!rest.is_empty()).then(|| {
        let text =
            format!("This page leaves out the {} series that changed the least; {remedy}.", rest.len());
        Block::remark(Badge::LEFT_OUT, text)
    });

    let recordings = || histories.iter().flat_map(|history| &history.recordings);
    let days = recordings().map(|it| it.time).min().zip(recordings().map(|it| it.time).max());
    let days = days
        .map(|(first, last)| ("Measured", format!("{} to {}", first.strftime("%F"), last.strftime("%F"))));
    let hardware = histories.iter().map(|history| ("Hardware", history.recordings[0].hardware.to_string()));
    let slower = all.iter().filter(|it| it.badge.verdict == CaseVerdict::Slower).count();
    let have = if slower == 1 { "has" } else { "have" };
    let with_the_fleet = || all.iter().filter(|it| it.badge.verdict == CaseVerdict::New);
    let more = match with_the_fleet().filter(|it| it.series.is_still_slower()).count() {
        0 => String::new(),
        more => format!(", and {more} more with the fleet"),
    };
    let fleet_series = with_the_fleet().next().map(|_| {
        "A node's series that is marked “with the fleet” has changed only as most nodes have.".to_owned()
    });
    let heading = Heading {
        kind: "history",
        verdict: (slower > 0).then_some(Verdict::Regressed),
        title: format!("The history of {name}: {slower} of {} series {have} become slower{more}", all.len()),
        conclusions: histories.iter().map(words::sentence).chain(fleet_series).map(Prose).collect(),
        counts: Badge::tally(all.iter().map(|it| it.badge)),
        facts: hardware.chain(days).collect(),
        disclaimer: recordings().find_map(|recording| recording.hardware.disclaimer()),
    };
    let sections = vec![
        Section::new("changes", "What changed", changes::table(histories, shown)),
        Section::new("notes", "Notes", limits::remarks(notes.iter().map(|note| (Badge::NOTE, note.clone())))),
        Section::new(
            "all",
            "Every series",
            left_out.into_iter().chain([listing(shown, histories.len() > 1)]),
        ),
        Section::new("recordings", "Recordings", recordings_table(histories)),
    ];
    Page { heading, sections }.finish()
}

fn listing(shown: &[Listed], has_several_kinds: bool) -> Block {
    let most_points = MOST_POINTS / shown.len().max(1);
    let title = |it: &Listed| {
        let title = match it.badge.verdict {
            CaseVerdict::Slower => "Regressions".to_owned(),
            CaseVerdict::Accepted => "Slowdowns that have ended".to_owned(),
            CaseVerdict::Faster => "Improvements".to_owned(),
            CaseVerdict::Inconclusive | CaseVerdict::NotComparable => "Jumped or stopped".to_owned(),
            _ => it.history.titles().group(it.series.info.series()),
        };
        if has_several_kinds { format!("{title} on {}", it.history.recordings[0].hardware) } else { title }
    };
    let groups = grouped(shown.iter().enumerate().map(|(position, it)| (title(it), (position, it))));
    let groups = groups.into_iter().enumerate().map(|(rank, (title, members))| {
        let counts = Badge::tally(members.iter().map(|(_, it)| it.badge));
        let entries = members.iter().map(|(position, it)| it.entry(*position, most_points));
        Group::new(title, counts, &COLUMNS, entries.collect()).open_if(rank == 0 && members.len() <= 200)
    });
    let counts = Badge::tally(shown.iter().map(|it| it.badge));
    Block::Listing(Listing {
        items: "series",
        examples: "uploads 4 MiB or node7",
        counts,
        groups: groups.collect(),
    })
}

/// The script reads each point's commit, date and machine from the second to the fourth column.
fn recordings_table(histories: &[History]) -> Option<Block> {
    let rows = histories.iter().flat_map(|history| &history.recordings).enumerate().map(|(number, it)| Row {
        anchor: Some(Anchor::Recording(number)),
        ..Row::new([
            Cell::Count(number),
            Cell::Text(it.commit.as_ref().map_or("an unknown commit".to_owned(), |_| it.label())),
            Cell::Date(it.time),
            Cell::Text(it.machine.name.clone()),
            Cell::maybe(Some(it.environment.driver()).filter(|&driver| driver != "unknown"), Cell::text),
        ])
    });
    let rows: Vec<_> = rows.collect();
    let title = format!("The commit, date and machine of {}", count(rows.len(), "recording"));
    Some(Block::fold(
        title,
        Table::new(["Number", "Commit", "Date (UTC)", "Machine", "Driver"], rows).into_block(),
    ))
}

/// The section of a comparison that draws its baseline: the `suspects`, and then the series that changed the
/// most.
pub fn of_a_baseline(history: &History, suspects: &HashSet<&CaseId>) -> Section {
    let mut all: Vec<_> = all_series(history).map(|series| Listed::new(history, 0, series)).collect();
    let is_suspect = |it: &Listed| suspects.contains(&it.series.info.id);
    all.sort_by(|a, b| is_suspect(b).cmp(&is_suspect(a)).then(Listed::order(a, b)));
    let shown = &all[..all.len().min(MOST_OF_A_BASELINE)];
    let folds = shown
        .iter()
        .map(|it| Block::fold(format!("{}: {}", it.title(), it.badge.word), it.blocks(usize::MAX)));
    let rest = (all.len() > shown.len()).then(|| {
        let text = format!(
            "These are {} of its {} series; `hiplab history --html FILE` draws them all.",
            shown.len(),
            all.len()
        );
        Block::remark(Badge::LEFT_OUT, text)
    });
    let blocks = folds.chain(rest).chain(recordings_table(std::slice::from_ref(history)));
    Section::new("history", "The baseline's history", blocks).explained(words::sentence(history))
}
