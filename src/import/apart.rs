//! Keeping apart the cases that a tool gives one name, since pooling them would hide a change in one.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::model::{CaseId, CaseInfo, Setting, count};

const MOST_NAMED: usize = 12;

type Labels = BTreeMap<Setting, String>;

/// `case` with one more axis, before the size or `job` that ends its id.
fn qualify(case: &mut CaseInfo, key: &str, value: &str) {
    let id = case.id.as_str();
    case.id = match id.rsplit_once('/') {
        Some((series, last)) if case.axes.size.is_some() || last == "job" => {
            CaseId::new(format!("{series}/{key}={value}/{last}"))
        }
        _ => case.id.with(key, value),
    };
}

/// Where one id has several sets of labels, the labels that differ join the ids of its whole series.
/// Returns those settings.
fn by_labels(
    cases: &mut [&mut CaseInfo],
    labels_of: impl Fn(&CaseInfo) -> Option<Labels>,
) -> BTreeSet<Setting> {
    let labels: Vec<_> = cases.iter().map(|case| labels_of(case)).collect();
    let (mut first, mut differing) = (HashMap::new(), HashMap::<String, BTreeSet<Setting>>::new());
    for (case, own) in cases.iter().zip(&labels) {
        let Some(own) = own else { continue };
        let known: &Labels = first.entry(&case.id).or_insert(own);
        if known != own {
            let settings = Setting::ALL.iter().filter(|setting| known.get(setting) != own.get(setting));
            differing.entry(case.series().to_owned()).or_default().extend(settings);
        }
    }
    for (case, own) in cases.iter_mut().zip(&labels) {
        let (Some(settings), Some(own)) = (differing.get(case.series()), own) else { continue };
        own.iter()
            .filter(|(setting, _)| settings.contains(setting))
            .for_each(|(setting, value)| qualify(case, setting.name(), value));
    }
    differing.into_values().flatten().collect()
}

fn note(settings: BTreeSet<Setting>) -> Option<String> {
    let names: Vec<_> = settings.into_iter().map(Setting::name).collect();
    (!names.is_empty()).then(|| {
        format!(
            "the same test ran with different settings, so its ids tell them apart by {}",
            names.join(" and ")
        )
    })
}

/// Keeps apart the cases whose settings differ, with a note if any do.
pub fn by_settings(cases: &mut [&mut CaseInfo]) -> Option<String> {
    note(by_labels(cases, |case| case.work.settings.clone()))
}

/// Like [`by_settings`], for the algorithm and protocol that a row says were used. They are the library's
/// choice, and so no part of the work, unless a log sweeps over them, in which case every recurring row has
/// its own.
pub fn by_choices(cases: &mut [&mut CaseInfo]) -> Option<String> {
    let choices = |case: &CaseInfo| -> Labels {
        let choice = |setting: Setting| Some((setting, case.facts.get(setting.name())?.clone()));
        [Setting::Algorithm, Setting::Protocol].into_iter().filter_map(choice).collect()
    };
    let mut seen = HashSet::new();
    let is_sweep = cases
        .iter()
        .map(|case| (&case.id, choices(case)))
        .all(|(id, choices)| choices.is_empty() || seen.insert((id, choices)));
    note(if is_sweep { by_labels(cases, |case| Some(choices(case))) } else { BTreeSet::new() })
}

/// Numbers the ids that still recur in the tests of one file, from `repeat=2` on.
#[derive(Default)]
pub struct Repeats {
    /// The last number that each id was given.
    last: HashMap<CaseId, usize>,
    /// The most tables that each test has.
    tables: BTreeMap<String, usize>,
}

impl Repeats {
    /// Numbers the cases of one test. A series that recurs gets one number, even at sizes that are new.
    pub fn number<'a>(&mut self, test: &CaseId, cases: impl Iterator<Item = &'a mut CaseInfo>) {
        let cases: Vec<_> = cases.collect();
        let mut before = HashMap::<String, usize>::new();
        for case in &cases {
            let most = before.entry(case.series().to_owned()).or_default();
            *most = self.last.get(&case.id).copied().unwrap_or(0).max(*most);
        }
        for case in cases {
            let last = self.last.entry(case.id.clone()).or_default();
            *last = before[case.series()].max(*last) + 1;
            if *last > 1 {
                let name =
                    test.segments().next_back().and_then(|last| last.rsplit('=').next()).unwrap_or_default();
                let most = self.tables.entry(name.to_owned()).or_default();
                *most = (*last).max(*most);
                qualify(case, "repeat", &last.to_string());
            }
        }
    }

    pub fn note(self) -> Option<String> {
        let number = |tables| if tables == 2 { "two tables".to_owned() } else { count(tables, "table") };
        let tests = self.tables.into_iter().take(MOST_NAMED);
        let tests: Vec<_> = tests.map(|(test, tables)| format!("{} of {test}", number(tables))).collect();
        (!tests.is_empty()).then(|| {
            format!(
                "it holds {}. They are kept apart, with `repeat=2` and so on in the ids of the later ones; if they \
                 are runs of the same thing, give each a file of its own",
                tests.join(", ")
            )
        })
    }
}
