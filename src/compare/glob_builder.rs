//! Globs that select some cases of a recording, and no others.

use std::collections::{BTreeMap, HashSet};

use crate::model::{CaseId, IdGlob};

/// A glob is tried against at most this many ids for each one that it would stand for. That keeps the time
/// for all findings linear. At worst, a command then names its cases one by one.
const MAX_TRIES: usize = 200;

/// The ids of all the cases, sorted.
pub struct GlobBuilder<'a>(Vec<&'a CaseId>);

impl<'a> GlobBuilder<'a> {
    pub fn new(all: impl IntoIterator<Item = &'a CaseId>) -> Self {
        let mut all: Vec<_> = all.into_iter().collect();
        all.sort_unstable();
        Self(all)
    }

    /// A few globs that select exactly `ids`: one for each number of segments or, failing that, one for each
    /// size too or, failing that, the ids themselves.
    pub fn build_globs(&self, ids: &[&CaseId]) -> Vec<String> {
        let selected: HashSet<_> = ids.iter().copied().collect();
        let mut globs = Vec::new();
        for shape in split_by(ids, |id| id.segments().count()) {
            if let Some(glob) = self.build_exact_glob(&shape, &selected) {
                globs.push(glob);
                continue;
            }
            for size in split_by(&shape, |id| id.segments().next_back()) {
                match self.build_exact_glob(&size, &selected) {
                    Some(glob) => globs.push(glob),
                    None => globs.extend(size.iter().map(|id| escape_glob(id.as_str()))),
                }
            }
        }
        // A word that starts with a dash would be read as a flag.
        let escape_dash =
            |glob: String| glob.strip_prefix('-').map(|rest| format!("[-]{rest}")).unwrap_or(glob);
        globs.into_iter().map(escape_dash).collect()
    }

    /// A glob with `*` for each segment in which `ids` differ, unless it selects an id that is not `selected`.
    fn build_exact_glob(&self, ids: &[&CaseId], selected: &HashSet<&CaseId>) -> Option<String> {
        let (first, others) = ids.split_first().filter(|(_, others)| !others.is_empty())?;
        let mut shared: Vec<_> = first.segments().map(Some).collect();
        for id in others {
            shared
                .iter_mut()
                .zip(id.segments())
                .for_each(|(shared, own)| *shared = shared.filter(|&it| it == own));
        }
        let start: String = shared.iter().map_while(|segment| Some(format!("{}/", (*segment)?))).collect();
        let candidates = &self.0[self.0.partition_point(|id| id.as_str() < start.as_str())..];
        let candidates = &candidates[..candidates.partition_point(|id| id.as_str().starts_with(&start))];
        if candidates.len() > MAX_TRIES * ids.len() {
            return None;
        }
        let segments: Vec<_> =
            shared.iter().map(|segment| segment.map_or("*".to_owned(), escape_glob)).collect();
        let text = segments.join("/");
        let glob: IdGlob = text.parse().ok()?;
        let could_match = |id: &CaseId| shared.iter().flatten().all(|segment| id.as_str().contains(segment));
        let is_unselected_match =
            |id: &&CaseId| could_match(id) && !selected.contains(id) && glob.matches(id);
        (!candidates.iter().any(is_unselected_match)).then_some(text)
    }
}

/// A glob for `text`. Control characters become `?`, since reports escape them and a copied command would
/// then not match.
fn escape_glob(text: &str) -> String {
    glob::Pattern::escape(text).replace(char::is_control, "?")
}

fn split_by<'a, K: Ord>(ids: &[&'a CaseId], key: impl Fn(&'a CaseId) -> K) -> Vec<Vec<&'a CaseId>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    ids.iter().for_each(|id| groups.entry(key(id)).or_default().push(*id));
    groups.into_values().collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn globs_select_the_chosen_cases_and_no_other(
            cases in prop::collection::btree_map("([ab*-]/){1,3}size=[12]", any::<bool>(), 1..40)
        ) {
            let cases: Vec<_> = cases.into_iter().map(|(id, is_chosen)| (CaseId::new(id), is_chosen)).collect();
            let selected: Vec<_> = cases.iter().filter(|(_, is_chosen)| *is_chosen).map(|(id, _)| id).collect();
            let globs = GlobBuilder::new(cases.iter().map(|(id, _)| id)).build_globs(&selected);
            for (id, is_chosen) in &cases {
                let is_selected = globs.iter().any(|glob| glob.parse::<IdGlob>().unwrap().matches(id));
                prop_assert_eq!(is_selected, *is_chosen, "{} by {:?}", id, globs);
            }
        }
    }
}
