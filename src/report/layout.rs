//! Arranging cases along their axes: size series, device pairs, thread counts, competing methods. Cases are
//! named by their position in the comparison.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;

use crate::compare::CaseComparison;
use crate::model::{Bytes, CaseId, CaseInfo, DeviceId, Titles, Via, grouped};

/// Splits a name into the name without the axes of `keys`, and the segments of those axes.
fn split<'a, S: AsRef<str>>(name: &'a str, keys: &[S]) -> (String, Vec<&'a str>) {
    let has_a_key = |segment: &&str| {
        segment.split_once('=').is_some_and(|(own, _)| keys.iter().any(|key| key.as_ref() == own))
    };
    let (taken, rest): (_, Vec<_>) = name.split('/').partition(has_a_key);
    (rest.join("/"), taken)
}

/// A series' name without the axes that say which GPU or link it is measured on.
pub fn without_ends(name: &str) -> String {
    let rest = split(name, &["src", "dst", "row", "column"]).0;
    rest.split('/').filter(|segment| CaseId::gpu_in(segment).is_none()).collect::<Vec<_>>().join("/")
}

/// Where a copy's data goes. One table of another tool can hold copies that go in each of these ways.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Way {
    WithinADevice,
    BetweenDevices,
    FromTheHost,
    ToTheHost,
    WithinTheHost,
    ThroughTheHost,
}

impl Way {
    /// None for a collective, and where the case does not say.
    pub fn of(case: &CaseInfo) -> Option<Self> {
        let by_its_ends = case.axes.source.zip(case.axes.destination).map(|(source, destination)| {
            if source == destination { Self::WithinADevice } else { Self::BetweenDevices }
        });
        let by_its_route =
            case.route.map(|route| match (route.from.is_host(), route.to.is_host(), route.via) {
                (true, true, _) => Self::WithinTheHost,
                (true, false, _) => Self::FromTheHost,
                (false, true, _) => Self::ToTheHost,
                (.., Via::HostLink) => Self::ThroughTheHost,
                (.., Via::Device) => Self::WithinADevice,
                _ => by_its_ends.unwrap_or(Self::BetweenDevices),
            });
        by_its_route.or(by_its_ends).filter(|_| case.id.get("ranks").is_none())
    }

    /// What a title of `case` needs added to say this way, where the same work goes in other ways too.
    pub fn qualifier(self, case: &CaseInfo, titles: Titles) -> String {
        let device = titles.device();
        match self {
            Self::WithinADevice | Self::BetweenDevices if case.id.get("pattern").is_some() => String::new(),
            Self::WithinADevice => format!(", within a {device}"),
            Self::BetweenDevices => format!(", between {device}s"),
            Self::FromTheHost => format!(", host to {device}"),
            Self::ToTheHost => format!(", {device} to host"),
            Self::WithinTheHost => ", within the host".to_owned(),
            Self::ThroughTheHost => ", through the host".to_owned(),
        }
    }
}

/// The part of a case's id that says what it does, and not where or in which way.
pub fn kind_of_work(case: &CaseInfo) -> String {
    const KEYS: [&str; 12] = [
        "dir",
        "direction",
        "copy",
        "memory",
        "pattern",
        "transport",
        "collective",
        "test",
        "benchmark",
        "beside",
        "after",
        "op",
    ];
    // A collective's `op` is its reduction, and not a kind of work.
    let keys = &KEYS[..KEYS.len() - usize::from(case.id.get("dtype").is_some())];
    let says_what = |(position, segment): &(usize, &str)| {
        segment.split_once('=').map_or(*position < 2, |(key, _)| keys.contains(&key))
    };
    case.series()
        .split('/')
        .enumerate()
        .filter(says_what)
        .map(|(_, segment)| segment)
        .collect::<Vec<_>>()
        .join("/")
}

/// The cases that differ only in size.
pub struct Series<'a> {
    pub name: &'a str,
    /// In order of size.
    pub cases: Vec<usize>,
}

pub fn series(cases: &[CaseComparison]) -> Vec<Series<'_>> {
    let groups = grouped(
        cases
            .iter()
            .enumerate()
            .map(|(position, case)| ((case.info.series(), case.info.axes.size.is_some()), position)),
    );
    let series = |((name, _), mut members): (_, Vec<usize>)| {
        members.sort_by_key(|&case| cases[case].info.axes.size);
        Series { name, cases: members }
    };
    groups.into_iter().map(series).collect()
}

/// Cases that differ in two axes, one for the rows and one for the columns.
pub struct Table<Row, Column> {
    /// What the ids of its cases share, but for a size.
    pub name: String,
    /// The size, if they share one.
    pub size: Option<Bytes>,
    pub rows: Vec<(Row, BTreeMap<Column, usize>)>,
}

impl<Row, Column: Ord + Copy> Table<Row, Column> {
    pub fn columns(&self) -> Vec<Column> {
        self.rows
            .iter()
            .flat_map(|(_, cells)| cells.keys().copied())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    pub fn cases(&self) -> impl Iterator<Item = usize> {
        self.rows.iter().flat_map(|(_, cells)| cells.values().copied())
    }
}

/// The tables that hold a measurement. `place` gives a case's table, row and column.
fn tables<Row: Hash + Eq + Clone, Column: Ord + Copy>(
    cases: &[CaseComparison],
    place: impl Fn(&CaseComparison) -> Option<((String, Option<Bytes>), Row, Column)>,
) -> Vec<Table<Row, Column>> {
    let places: HashMap<_, _> =
        cases.iter().enumerate().filter_map(|(position, case)| Some((position, place(case)?))).collect();
    let by_table = grouped((0..cases.len()).filter_map(|case| Some((places.get(&case)?.0.clone(), case))));
    let table = |((name, size), members): (_, Vec<usize>)| {
        let rows = grouped(members.into_iter().map(|case| (places[&case].1.clone(), case))).into_iter();
        Table {
            name,
            size,
            rows: rows
                .map(|(row, members)| {
                    (row, members.into_iter().map(|case| (places[&case].2, case)).collect())
                })
                .collect(),
        }
    };
    by_table
        .into_iter()
        .map(table)
        .filter(|table| table.cases().any(|case| cases[case].time.head.is_some()))
        .collect()
}

/// Tables with a row for each source and a column for each destination.
pub fn pair_matrices(cases: &[CaseComparison]) -> Vec<Table<DeviceId, DeviceId>> {
    let place = |case: &CaseComparison| {
        let (source, destination) = case.info.axes.source.zip(case.info.axes.destination)?;
        let name = split(case.info.series(), &["src", "dst", "row", "column"]).0;
        Some(((name, case.info.axes.size), source, destination))
    };
    let mut matrices = tables(cases, place);
    matrices.retain(|matrix| {
        matrix.rows.len() > 1 && matrix.rows.iter().any(|(source, cells)| cells.keys().any(|to| to != source))
    });
    matrices.iter_mut().for_each(|matrix| matrix.rows.sort_by_key(|(source, _)| *source));
    matrices
}

/// Tables with a row for each kind of stream and a column for each thread count.
pub fn thread_scalings(cases: &[CaseComparison], titles: Titles) -> Vec<Table<String, usize>> {
    let place = |case: &CaseComparison| {
        let threads = case.info.axes.threads?;
        let (name, stream) = split(case.info.series(), &["stream"]);
        let stream = if stream.is_empty() { "All".to_owned() } else { titles.method(&stream) };
        Some(((split(&name, &["threads"]).0, case.info.axes.size), stream, threads))
    };
    tables(cases, place)
        .into_iter()
        .filter(|table| table.rows.iter().any(|(_, cells)| cells.len() > 1))
        .collect()
}

/// Tables of methods that do the same job, with a row for each method and a column for each size.
pub fn contests(cases: &[CaseComparison], titles: Titles) -> Vec<Table<String, Option<Bytes>>> {
    let place = |case: &CaseComparison| {
        let (name, method) = match &case.info.axes.method[..] {
            [] if case.info.fixed_samples.is_some() => return None,
            // Where a case names no methods, its kinds of memory and of engine do the same job.
            [] => split(case.info.series(), &["memory", "engine"]),
            keys => split(case.info.series(), keys),
        };
        (!method.is_empty()).then(|| ((name, None), titles.method(&method), case.info.axes.size))
    };
    let has_rivals = |table: &Table<_, _>| {
        table
            .rows
            .iter()
            .filter(|(_, cells)| cells.values().any(|&case| cases[case].time.head.is_some()))
            .count()
            > 1
    };
    tables(cases, place).into_iter().filter(has_rivals).collect()
}

impl<Column: Ord + Copy> Table<String, Column> {
    /// In each column where a method had a rival, the one that took the least time, and its case.
    pub fn fastest(&self, cases: &[CaseComparison]) -> BTreeMap<Column, (&str, usize)> {
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        for (method, cells) in &self.rows {
            for (&size, &case) in cells {
                let entry = cases[case].head_time().map(|time| (time.0, method.as_str(), case));
                entries.entry(size).or_default().extend(entry);
            }
        }
        let contested = entries.into_iter().filter(|(_, rivals)| rivals.len() > 1);
        let winner = |(size, rivals): (_, Vec<(f64, _, _)>)| {
            rivals
                .into_iter()
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .map(|(_, method, case)| (size, (method, case)))
        };
        contested.filter_map(winner).collect()
    }
}
