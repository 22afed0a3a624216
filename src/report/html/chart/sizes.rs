//! Charts over sizes: a series on both sides with its changes, and rival methods.

use super::{Axis, Chart, Mark, Panel, Point, Role, Scale, Shape};
use crate::compare::{CaseComparison, CaseVerdict, LogTimes};
use crate::model::{Bottleneck, Bytes, CaseInfo, Nanos, Rate, three_digits};

/// Sizes more doublings apart than this are not joined, since nothing is known of those between them.
const WIDEST_GAP: f64 = 4.01;
/// A rate below this share of the highest is lost on a linear axis.
const LEAST_VISIBLE: f64 = 0.1;

fn place(case: &CaseInfo) -> f64 {
    Axis::place_of(case.axes.size.unwrap_or(Bytes(1)))
}

/// Dots, and lines between those that are close enough.
pub fn curve(role: Role, points: Vec<Point>, name: &str) -> Vec<Mark> {
    let pieces = points.chunk_by(|a, b| b.0 - a.0 <= WIDEST_GAP).filter(|piece| piece.len() > 1);
    let mut marks: Vec<_> = pieces.map(|piece| Mark::new(role, Shape::Line(piece.to_vec()))).collect();
    marks.push(Mark::named(role, Shape::Dots(points), name));
    marks
}

/// The vertical axis of a chart over sizes.
#[derive(Clone, Copy)]
struct Heights {
    scale: Scale,
    is_logarithmic: bool,
}

impl Heights {
    /// The axis shows rates if all `points` have one. It is logarithmic if a linear one would hide `focus`.
    fn new(points: &[(&CaseInfo, Nanos)], focus: Option<(&CaseInfo, Nanos)>) -> Option<Self> {
        let &(first, time) = points.first()?;
        let has_rates = points.iter().all(|(case, _)| case.work.bytes.is_some());
        let scale = if has_rates { Scale::Rate(first.rate_label()) } else { Scale::time(time) };
        let highest = points.iter().map(|&(case, time)| scale.value(case, time)).fold(0.0, f64::max);
        let is_hidden = |(case, time)| scale.value(case, time) < LEAST_VISIBLE * highest;
        Some(Self { scale, is_logarithmic: focus.is_some_and(is_hidden) })
    }

    fn of(self, case: &CaseInfo, time: Nanos) -> f64 {
        self.of_value(self.scale.value(case, time))
    }

    fn of_value(self, value: f64) -> f64 {
        if self.is_logarithmic { value.log10() } else { value }
    }

    fn panel(self, heights: Vec<f64>, marks: Vec<Mark>) -> Panel {
        let (axis, note) = match self.is_logarithmic {
            true => (Axis::logarithmic(heights), ", logarithmic"),
            false => (Axis::linear(heights.into_iter().chain([0.0])), ""),
        };
        Panel { height: 150, title: self.scale.title() + note, y: self.scale.upright(axis), marks }
    }
}

/// The chart of one series, if it was measured at several sizes. `finding` is a finding's typical case and
/// its sizes.
pub fn series(
    caption: String,
    cases: &[&CaseComparison],
    ceiling: Option<(Rate, Bottleneck)>,
    finding: Option<(&CaseComparison, [Bytes; 2])>,
) -> Option<Chart> {
    let time = |case: &CaseComparison| case.head_time().or(case.base_time());
    let cases: Vec<_> = cases.iter().copied().filter(|case| time(case).is_some()).collect();
    let points: Vec<_> = cases.iter().filter_map(|case| Some((&*case.info, time(case)?))).collect();
    let focus = finding.and_then(|(case, _)| Some((&*case.info, time(case)?)));
    let y = Heights::new(&points, focus).filter(|_| cases.len() > 1)?;
    let x = Axis::sizes(cases.iter().filter_map(|case| case.info.axes.size));

    let margin = (x.range.end - x.range.start) * 0.015;
    let stretch = |name: Option<&str>| {
        let (_, [first, last]) = finding?;
        let ends = [Axis::place_of(first) - margin, Axis::place_of(last) + margin];
        Some(Mark { role: Role::Doubtful, shape: Shape::Stretch(ends), name: name.map(str::to_owned) })
    };
    let (mut marks, mut heights) = (Vec::new(), Vec::new());
    let has_base = cases.iter().any(|case| case.time.base.is_some());
    type Side = fn(&CaseComparison) -> Option<&LogTimes>;
    let sides: [(Side, _, _); 2] = [
        (|case| case.time.base.as_ref(), Role::Base, "base"),
        (|case| case.time.head.as_ref(), Role::Head, if has_base { "head" } else { "mean of the runs" }),
    ];
    marks.extend(stretch(Some("the finding's sizes")));
    for (side, role, name) in sides {
        let measured = || cases.iter().filter_map(|case| Some((&case.info, side(case)?)));
        let has_runs = measured().any(|(_, runs)| runs.runs() > 1);
        let spans: Vec<_> =
            measured().map(|(case, runs)| (place(case), runs.range().map(|time| y.of(case, time)))).collect();
        heights.extend(spans.iter().flat_map(|(_, ends)| *ends));
        let joined =
            spans.chunk_by(|a, b| b.0 - a.0 <= WIDEST_GAP).filter(|piece| piece.len() > 1 && has_runs);
        marks.extend(curve(
            role,
            measured().map(|(it, runs)| (place(it), y.of(it, runs.time()))).collect(),
            name,
        ));
        let name = (role == Role::Head).then(|| "range of the runs".to_owned());
        marks.extend(joined.map(|piece| Mark {
            role,
            shape: Shape::Band(piece.to_vec()),
            name: name.clone(),
        }));
    }
    if let (Some((rate, bottleneck)), Scale::Rate(_)) = (ceiling, y.scale) {
        let name = format!("{}, {} GB/s", bottleneck.ceiling_name(), three_digits(rate.0));
        marks.push(Mark::named(Role::Reference, Shape::Level(y.of_value(rate.0)), name));
        heights.push(y.of_value(rate.0));
    }
    let changes = changes(&cases, &x).map(|mut panel| {
        panel.marks.splice(..0, stretch(None));
        panel
    });
    let panels: Vec<_> = [y.panel(heights, marks)].into_iter().chain(changes).collect();
    Some(Chart::new(caption, (x, "size"), &panels))
}

/// Each size's change with its interval, over a band that is the threshold.
fn changes(cases: &[&CaseComparison], x: &Axis) -> Option<Panel> {
    let whisker = |case: &CaseComparison| {
        let change = case.change()?;
        let interval = case.time.interval.unwrap_or([change; 2]);
        Some(((place(&case.info), change.0 * 100.0), interval.map(|end| end.0 * 100.0)))
    };
    let role = |verdict| match verdict {
        CaseVerdict::Slower => Role::Slower,
        CaseVerdict::Accepted => Role::Doubtful,
        _ => Role::Head,
    };
    let whiskers = |wanted: Role| -> Vec<_> {
        let chosen = cases.iter().filter(|case| role(case.time.verdict) == wanted);
        chosen.filter_map(|case| whisker(case)).collect()
    };
    let threshold = cases.iter().filter_map(|case| case.change().and(Some(case.time.threshold.0 * 100.0)));
    let threshold = threshold.reduce(f64::max)?;
    // One wide interval should not flatten the rest, so it may run off the panel.
    let ends = cases.iter().filter_map(|case| whisker(case));
    let ends = ends.flat_map(|((_, change), ends)| ends.map(|end| end.clamp(change - 30.0, change + 30.0)));
    let y = Axis::linear(ends.chain([-1.5, 1.5].map(|times| times * threshold.max(1.0))))
        .relabelled(|at, label| format!("{}{label}%", if at > 0.0 { "+" } else { "" }));
    let band = [x.range.start, x.range.end].map(|x| (x, [-threshold, threshold]));
    let marks = vec![
        Mark::named(Role::Base, Shape::Band(band.into()), "within the threshold"),
        Mark::new(Role::Head, Shape::Whiskers(whiskers(Role::Head))),
        Mark::named(Role::Doubtful, Shape::Whiskers(whiskers(Role::Doubtful)), "accepted"),
        Mark::named(Role::Slower, Shape::Whiskers(whiskers(Role::Slower)), "slower"),
    ];
    let intervals =
        if cases.iter().any(|case| case.time.interval.is_some()) { ", with 95% intervals" } else { "" };
    let title = format!("change in time{intervals} (faster is up)");
    Some(Panel { height: 112, title, y: y.reversed(), marks })
}

/// A line for each rival, with its name. `x` gives the place of a case on the axis `across`.
pub fn rivals(
    caption: String,
    lines: &[(&str, Vec<(&CaseInfo, Nanos)>)],
    across: (Axis, &str),
    x: impl Fn(&CaseInfo) -> f64,
) -> Option<Chart> {
    let points: Vec<_> = lines.iter().flat_map(|(_, points)| points.iter().copied()).collect();
    let y = Heights::new(&points, None)?;
    let marks = lines.iter().enumerate().flat_map(|(position, (name, points))| {
        curve(
            Role::Rival(position),
            points.iter().map(|&(case, time)| (x(case), y.of(case, time))).collect(),
            name,
        )
    });
    let panel = y.panel(points.iter().map(|&(case, time)| y.of(case, time)).collect(), marks.collect());
    Some(Chart::new(caption, across, &[Panel { height: 180, ..panel }]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_far_apart_are_not_joined() {
        let lines = |sizes: &[u64]| {
            let points = sizes.iter().map(|&kib| (Axis::place_of(Bytes::kib(kib)), 1.0)).collect();
            curve(Role::Head, points, "").iter().filter(|mark| matches!(mark.shape, Shape::Line(_))).count()
        };
        assert_eq!([lines(&[256, 131_072]), lines(&[4, 64]), lines(&[4, 8, 4096, 8192])], [0, 1, 2]);
    }
}
