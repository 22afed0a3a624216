//! The runs of one case on both sides, in the order in which they were made.

use super::{Axis, Chart, Mark, Panel, Role, Scale, Shape};
use crate::compare::{CaseComparison, MetricComparison};
use crate::model::{Bytes, MetricKind, Nanos, three_digits};
use crate::report::html::document::{Cell, Row, Table};

/// The values of the base's runs and of the head's, in one unit.
pub struct Runs {
    values: [Vec<f64>; 2],
    means: [Option<f64>; 2],
    /// What stands before and after a value.
    affixes: [&'static str; 2],
    title: String,
    is_lower_better: bool,
}

impl Runs {
    /// None if neither side measured the case.
    pub fn of_time(case: &CaseComparison) -> Option<Self> {
        let scale = Scale::quoted(&case.info, case.head_time().or(case.base_time())?);
        let (sides, value) = ([&case.time.base, &case.time.head], |time| scale.value(&case.info, time));
        Some(Self {
            values: sides.map(|side| side.iter().flat_map(|runs| runs.times()).map(value).collect()),
            means: sides.map(|side| side.as_ref().map(|runs| value(runs.time()))),
            affixes: scale.affixes(),
            title: scale.title(),
            is_lower_better: matches!(scale, Scale::Time(..)),
        })
    }

    pub fn of_metric(metric: &MetricComparison) -> Self {
        let highest = metric.base().map_or(metric.head(), |base| base.max(metric.head()));
        let (unit, size) = match metric.kind {
            MetricKind::Stall | MetricKind::Blocking => Nanos(highest).unit(),
            MetricKind::CpuTime => ("%", 0.01),
            MetricKind::HostMemory | MetricKind::DeviceMemory => Bytes(highest as u64).unit(),
        };
        Self {
            values: metric.runs().map(|runs| runs.into_iter().map(|value| value / size).collect()),
            means: [metric.base(), Some(metric.head())].map(|mean| mean.map(|mean| mean / size)),
            affixes: ["", unit],
            title: format!("{} in {unit} (better is up)", metric.kind.title()),
            is_lower_better: true,
        }
    }

    fn with_unit(&self, values: &str) -> String {
        format!("{}{values} {}", self.affixes[0], self.affixes[1])
    }

    pub fn count(&self) -> usize {
        self.values[0].len().max(self.values[1].len())
    }

    pub fn chart(&self, caption: String) -> Chart {
        let runs = (1..=self.count()).map(|run| run as f64);
        let x = Axis::labelled(runs.clone(), runs.map(|run| (run, run.to_string())).collect());
        let y = Axis::linear(self.values.iter().flatten().copied());
        let sides = self.values.iter().zip(self.means).zip([(Role::Base, "base"), (Role::Head, "head")]);
        let marks = sides.filter_map(|((values, mean), (role, side))| {
            let name = format!("{side}, mean {}", self.with_unit(&three_digits(mean?)));
            let dots = (1..).map(f64::from).zip(values.iter().copied()).collect();
            Some([Mark::new(role, Shape::Level(mean?)), Mark::named(role, Shape::Dots(dots), name)])
        });
        let y = if self.is_lower_better { y.reversed() } else { y };
        let panel = Panel { height: 200, title: self.title.clone(), y, marks: marks.flatten().collect() };
        Chart::new(caption, (x, "run"), &[panel])
    }

    /// A row for each run.
    pub fn table(&self) -> Table {
        let row = |run: usize| {
            let values = self.values.iter().map(|values| Cell::maybe(values.get(run).copied(), Cell::Number));
            Row::new([Cell::Count(run + 1)].into_iter().chain(values))
        };
        let titles = [
            "Run".to_owned(),
            format!("Base, {}", self.affixes.concat()),
            format!("Head, {}", self.affixes.concat()),
        ];
        Table::new(titles, (0..self.count()).map(row))
    }

    /// Each side's values as a list: "54.1, 54.0, 54.2 GB/s".
    pub fn lists(&self) -> [Cell; 2] {
        self.values.each_ref().map(|values| {
            let list = values.iter().copied().map(three_digits).reduce(|list, next| list + ", " + &next);
            Cell::maybe(list, |list| Cell::Text(self.with_unit(&list)))
        })
    }
}
