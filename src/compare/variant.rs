//! What reports say of the base and of the head, and of the differences between their environments.

use std::collections::BTreeSet;

use super::summary::{CaseSummary, Summary};
use crate::model::{Environment, Recording};

/// One side of a comparison, as reports describe it.
#[derive(Clone, Debug)]
pub struct Variant {
    /// The baseline's name, if the side is one.
    pub baseline: Option<String>,
    /// The file or directory that the user named, if the side is one.
    pub path: Option<String>,
    /// The recording without its cases. For a baseline, it is the one that most cases were compared with.
    pub metadata: Recording,
    pub runs: usize,
    /// Whether some measured cases, other than brief ones, have fewer than `runs` runs.
    pub is_uneven: bool,
}

impl Variant {
    pub(super) fn new(baseline: Option<&str>, summary: &Summary) -> Self {
        let (runs, cases) = (summary.runs(), summary.cases().iter().filter(|case| !case.info.is_brief()));
        let mut measured = cases.filter_map(CaseSummary::log_times);
        Self {
            baseline: baseline.map(str::to_owned),
            path: None,
            metadata: summary.metadata.clone(),
            runs,
            is_uneven: measured.any(|times| times.runs() < runs),
        }
    }

    /// Whether this base is a baseline with which `check` can compare the cases of `head`.
    pub fn is_checkable(&self, head: &Recording) -> bool {
        self.baseline.is_some()
            && head.sampling.is_some()
            && head.selection.overrides.placement.seats.is_empty()
    }

    pub fn label(&self) -> String {
        let own = match &self.path {
            // A log's hash would say nothing, and would look like a commit.
            Some(path) if self.metadata.commit.is_none() && self.metadata.sampling.is_none() => path.clone(),
            _ => self.metadata.label(),
        };
        self.baseline.iter().cloned().chain([own]).collect::<Vec<_>>().join(" ")
    }
}

/// Something in the environment that is not the same on both sides. `None` is "not set".
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Difference {
    pub name: String,
    pub base: Option<String>,
    pub head: Option<String>,
}

impl Difference {
    pub fn between(base: &Environment, head: &Environment) -> Vec<Self> {
        let dependencies = base.changed_dependencies(head).map(|(name, [base, head])| Self {
            name: name.to_owned(),
            base: Some(format!("({base})")),
            head: Some(format!("({head})")),
        });
        let (base, head) = (base.entries(), head.entries());
        let names: BTreeSet<_> = base.keys().chain(head.keys()).collect();
        let all = names.into_iter().map(|name| Self {
            name: name.clone(),
            base: base.get(name).cloned(),
            head: head.get(name).cloned(),
        });
        all.filter(|difference| difference.base != difference.head).chain(dependencies).collect()
    }
}

impl std::fmt::Display for Difference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let [base, head] = [&self.base, &self.head].map(|value| value.as_deref().unwrap_or("unset"));
        write!(f, "{} {base} → {head}", self.name)
    }
}
