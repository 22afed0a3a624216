//! What a machine can do: its peak rates and least latencies beside the hardware's ceilings, and its odd
//! parts.

use super::comparison::View;
use super::document::{Badge, Block, Cell, Row, Section, Table, Tile};
use super::limits::{self, MOST_ROWS};
use crate::compare::fleet::NodeFinding;
use crate::compare::{CaseComparison, CaseVerdict};
use crate::model::{Bottleneck, CaseInfo, Nanos, Percent, Rate, Via, ceiling, count, grouped};
use crate::report::layout::{self, Way};
use crate::report::{figures, fleet};

/// This many kinds of work are shown, and the others are folded.
const MOST_IN_SIGHT: usize = 12;
const MOST_TILES: usize = 5;

/// A case's position, the case and its time.
type Measured<'a> = (usize, &'a CaseInfo, Nanos);

/// The best that one kind of work reached.
struct Peak<'a> {
    title: String,
    /// The case with the highest rate, or None if the work moves no data.
    fastest: Option<(Measured<'a>, Rate)>,
    quickest: Measured<'a>,
    ceiling: Option<(Rate, Bottleneck)>,
}

impl<'a> Peak<'a> {
    fn of(view: &View, kind: &str, way: &str, mut cases: Vec<Measured<'a>>) -> Option<Self> {
        // Ranks that share a GPU say nothing of the links, and data that fits the cache nothing of the
        // memory.
        let devices =
            |case: &CaseInfo| match grouped(case.axes.rank_map.iter().map(|device| (device, ()))).len() {
                // Another tool's ranks each have a GPU.
                0 => case.id.get("ranks").and_then(|ranks| ranks.parse().ok()).unwrap_or(0),
                devices => devices,
            };
        let widest = cases.iter().rev().map(|&(_, case, _)| case).max_by_key(|case| devices(case))?;
        cases.retain(|(_, case, _)| {
            case.axes.rank_map == widest.axes.rank_map && case.id.get("ranks") == widest.id.get("ranks")
        });
        let is_placement = |segment: &&str| {
            ["nodes=", "mode=", "devices=", "ranks="].iter().any(|key| segment.starts_with(key))
        };
        let placement = widest.id.segments().filter(is_placement);
        let name: Vec<_> = [kind].into_iter().chain(placement).collect();
        let rated = cases.iter().filter_map(|&it| Some((it, Rate(figures::rate(it.1, it.2)?))));
        let leaves_the_cache = |case: &CaseInfo| {
            !(case.facts.contains_key("fits_cache")
                && case.route.is_some_and(|route| route.via == Via::Device))
        };
        let fastest = rated.max_by(|a, b| {
            leaves_the_cache(a.0.1).cmp(&leaves_the_cache(b.0.1)).then(a.1.0.total_cmp(&b.1.0))
        });
        Some(Self {
            title: view.titles.series(&name.join("/")) + way,
            ceiling: fastest
                .and_then(|((_, case, _), _)| ceiling(&view.comparison.head.metadata.hardware, case)),
            fastest,
            quickest: cases.into_iter().min_by(|a, b| a.2.0.total_cmp(&b.2.0))?,
        })
    }

    fn row(&self, view: &View) -> Row {
        let (position, ..) = self.fastest.map_or(self.quickest, |(case, _)| case);
        let share =
            self.fastest.zip(self.ceiling).map(|((_, rate), (ceiling, _))| Percent(rate.0 / ceiling.0));
        // The time of a large copy is its rate in another form.
        let latency = Some(self.quickest).filter(|(_, case, _)| !figures::is_quoted_as_a_rate(case));
        Row::new([
            Cell::link(self.title.clone(), view.anchor(position)),
            Cell::maybe(self.fastest, |((_, case, _), rate)| {
                Cell::Figure(figures::labelled_rate(case, rate.0))
            }),
            Cell::maybe(self.fastest.and_then(|((_, case, _), _)| case.axes.size), Cell::Size),
            Cell::maybe(self.ceiling, |(rate, what)| Cell::Figure(format!("{} GB/s ({what})", rate.0))),
            Cell::maybe(share, Cell::Share),
            Cell::maybe(latency, |(_, _, time)| Cell::Time(time)),
            Cell::maybe(latency.and_then(|(_, case, _)| case.axes.size), Cell::Size),
        ])
    }

    fn tile(&self, view: &View) -> Option<Tile> {
        let ((position, case, _), rate) = self.fastest?;
        Some(Tile {
            title: self.title.clone(),
            to: view.anchor(position)?,
            rate_label: case.rate_label(),
            rate,
            ceiling: self.ceiling.map(|(rate, bottleneck)| (rate, bottleneck.ceiling_name())),
        })
    }

    /// Kinds of work that go the same way compete for one tile, and so do all collectives.
    fn tile_group(&self) -> Option<(Option<Way>, bool)> {
        let ((_, case, _), _) = self.fastest?;
        let (way, is_a_collective) = (Way::of(case), case.work.bus_factor.is_some());
        let is_minor = way == Some(Way::ThroughTheHost) || !is_a_collective && !case.axes.rank_map.is_empty();
        (!is_minor).then_some((way.filter(|_| !is_a_collective), is_a_collective))
    }
}

pub fn peaks(view: &View) -> Section {
    let cases = view.comparison.cases.iter().enumerate();
    // Scenarios and checks of the data are not made for speed.
    let (cases, others): (Vec<_>, Vec<_>) = cases.partition(|(_, CaseComparison { info, .. })| {
        info.id.get("scenario").is_none() && (info.fixed_samples.is_none() || info.work.bytes.is_none())
    });
    let has_others = others.iter().any(|(_, case)| case.time.head.is_some());
    let measured = cases.into_iter().filter_map(|(position, case)| {
        Some((layout::kind_of_work(&case.info), (position, &*case.info, case.head_time()?)))
    });
    let mut peaks = Vec::new();
    for (kind, cases) in grouped(measured) {
        let ways = grouped(cases.into_iter().map(|case| (Way::of(case.1), case)));
        let are_several = ways.len() > 1;
        peaks.extend(ways.into_iter().filter_map(|(way, cases)| {
            let way = way.filter(|_| are_several).map(|way| way.qualifier(cases[0].1, view.titles));
            Peak::of(view, &kind, &way.unwrap_or_default(), cases)
        }));
    }
    // Each group has a tile: its all-reduce, or else its first work with a ceiling.
    let ways = grouped(peaks.iter().filter_map(|peak| Some((peak.tile_group()?, peak))));
    let headlines = ways.into_iter().filter_map(|(_, peaks)| {
        let is_all_reduce =
            |case: &CaseInfo| case.id.get("collective").unwrap_or(case.id.suite()) == "all_reduce";
        peaks.into_iter().min_by_key(|peak| (!is_all_reduce(peak.quickest.1), peak.ceiling.is_none()))
    });
    let mut tiles: Vec<_> = headlines.filter_map(|peak| peak.tile(view)).collect();
    tiles.sort_by_key(|tile| (tile.ceiling.is_none(), tile.rate_label.is_empty()));
    tiles.truncate(MOST_TILES);
    peaks.sort_by_key(|peak| peak.fastest.is_none());

    let table = |peaks: &[Peak]| {
        let titles = [
            "Work",
            "Peak rate",
            "Size of the peak",
            "Ceiling",
            "Share of the ceiling",
            "Least latency",
            "Size of the latency",
        ];
        Table::new(titles, peaks.iter().map(|peak| peak.row(view))).into_block()
    };
    let (shown, left_out) =
        limits::first(&peaks, MOST_ROWS, "kinds of work", "the list of all cases has them");
    let (first, rest) = shown.split_at(shown.len().min(MOST_IN_SIGHT));
    let mut caption =
        "Each figure is the mean of the runs of the best case, which its title leads to.".to_owned();
    if peaks.iter().any(|peak| peak.ceiling.is_some()) {
        caption += " Ceilings are from the makers' data sheets and the driver. A copy within a GPU reads and writes \
                    each byte, so its ceiling is half the memory's rate.";
    }
    if has_others {
        caption += " Reference scenarios, soak tests and checks of the data do not count here; the list of all cases has them.";
    }
    let blocks = [
        (!tiles.is_empty()).then_some(Block::Tiles(tiles)),
        table(first),
        table(rest).map(|table| Block::fold(format!("{} more kinds of work", rest.len()), [table])),
        left_out,
        (!peaks.is_empty() || has_others).then(|| Block::caption(caption)),
    ];
    Section::new("peaks", "Peak rates and latencies", blocks.into_iter().flatten())
}

pub fn find_outlier_components(view: &View, parts: &[NodeFinding]) -> Section {
    let badge = Badge { verdict: CaseVerdict::Slower, word: "odd" };
    let (parts, left_out) =
        limits::first(parts, MOST_ROWS, "odd parts", "`hiplab fleet FILE --all` has them all");
    let remarks = parts.iter().flat_map(|part| {
        let [values, change] = fleet::measured(part);
        let text =
            format!("{}: {values}, {change}; {} in all.", part.subject, count(part.cases.len(), "case"));
        let worst =
            part.cases.first().map(|it| Block::Id { label: "Worst case", id: it.info.id.to_string() });
        [Block::remark(badge, text)].into_iter().chain(worst)
    });
    let title = if view.titles.device() == "GPU" { "Odd GPUs and links" } else { "Odd devices and links" };
    Section::new("odd", title, remarks.chain(left_out)).explained(
        "These are slower than the like parts of this machine. `hiplab fleet` fails a node for them.",
    )
}
