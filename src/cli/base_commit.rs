//! `--base-commit`: going back to what a baseline was at one commit.

use std::collections::HashMap;

use anyhow::Result;

use crate::compare::{Base, Summary};
use crate::forge::git::Repository;
use crate::model::{Machine, count};

/// Whether two spellings, either perhaps abbreviated, name one commit.
fn is_same_commit(a: &str, b: &str) -> bool {
    a == b || a.len().min(b.len()) >= 7 && (a.starts_with(b) || b.starts_with(a))
}

/// Cuts `base` back to the recordings of `commit` or of its nearest recorded ancestor, and those
/// before them, preferring those of `machine`. Gives a sentence that says what was picked.
pub fn rewind(base: &mut Base, commit: &str, repository: &Repository, machine: &Machine) -> Result<String> {
    let recorded = |summary: &Summary| summary.metadata.commit.clone().unwrap_or_default();
    let (lineage, has_git) = match repository.ancestry(commit) {
        Ok(ancestry) => (ancestry, true),
        // Without the repository, only the commit itself can be found.
        Err(_) if base.recordings.iter().any(|summary| is_same_commit(&recorded(summary), commit)) => {
            (vec![commit.to_owned()], false)
        }
        Err(error) => return Err(error),
    };
    let mut by_start = HashMap::<_, Vec<_>>::new();
    lineage.iter().enumerate().for_each(|(distance, hash)| {
        by_start.entry(hash.get(..7).unwrap_or(hash)).or_default().push((distance, hash))
    });
    let distance = |summary: &Summary| {
        let own = recorded(summary);
        by_start
            .get(own.get(..7).unwrap_or(&own))?
            .iter()
            .find(|(_, hash)| is_same_commit(hash, &own))
            .map(|(distance, _)| *distance)
    };
    let candidates = base
        .recordings
        .iter()
        .rev()
        .filter_map(|summary| Some((summary.metadata.machine != *machine, distance(summary)?, summary)));
    let Some((_, nearest, picked)) =
        candidates.min_by_key(|(is_foreign, distance, _)| (*is_foreign, *distance))
    else {
        base.recordings.clear();
        return Ok(format!(
            "the baseline has no recording of {commit} or of an ancestor; in a shallow clone, fetch more history"
        ));
    };
    let (label, time) = (picked.metadata.label(), picked.metadata.time);
    base.recordings.retain(|summary| {
        distance(summary).map_or(!has_git && summary.metadata.time < time, |distance| distance >= nearest)
    });
    base.recordings.sort_by_key(|summary| std::cmp::Reverse(distance(summary).unwrap_or(usize::MAX)));
    Ok(match nearest {
        0 => format!("the base is the recording of {label}, the commit asked for"),
        _ => format!(
            "the base is the recording of {label}, the nearest recorded ancestor of {commit} ({} before it)",
            count(nearest, "commit")
        ),
    })
}
