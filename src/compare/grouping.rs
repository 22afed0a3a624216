//! Which changed cases belong together.
//!
//! A group grows from a seed, the worst case that is in no group yet. It drops the seed's axes one at a time,
//! for as long as the cases that this brings in have changed alike. The axes that it cannot drop locate the
//! problem. If none is left, cases of different suites have nothing in common, and stay apart unless most
//! cases have changed with them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::case_comparison::CaseComparison;
use super::reason::Reason;
use super::verdict::CaseVerdict;
use crate::model::DeviceId;

/// After this many groups, changed cases are only merged within their size series. Nobody reads that far, and
/// the limit bounds the running time.
const MAX_GROUP_COUNT: usize = 60;
/// Fewer suites than this can well change together by chance.
const MIN_SUITE_COUNT: usize = 4;

/// An id's segments apart from the size. A segment without a key is identified by its position.
fn list_axes(case: &CaseComparison) -> impl Iterator<Item = (Option<usize>, &str)> {
    case.info
        .series()
        .split('/')
        .enumerate()
        .take(64)
        .map(|(index, text)| ((!text.contains('=')).then_some(index), text))
}

fn get_sign(verdict: CaseVerdict) -> f64 {
    if verdict == CaseVerdict::Faster { -1.0 } else { 1.0 }
}

/// How far a case moved in the direction of `verdict`.
pub fn compute_effect(case: &CaseComparison, verdict: CaseVerdict) -> f64 {
    case.log_change().unwrap_or(0.0) * get_sign(verdict)
}

pub struct Group<'a> {
    pub members: Vec<usize>,
    /// The axes that tell the members from unchanged cases, where that is known.
    pub distinguishing_axes: Option<Vec<&'a str>>,
    /// Cases of other shapes that the same GPU explains.
    pub others: Vec<usize>,
}

/// The cases, with their axes and sizes as small numbers.
pub struct GroupIndex<'a> {
    cases: &'a [CaseComparison],
    axes: Vec<Vec<u32>>,
    size_ranks: Vec<usize>,
    sizes: usize,
    /// How many different axes there are.
    distinct_axes: usize,
}

/// The range of sizes that changed alike under a choice of axes. `gain` counts the ungrouped cases that join.
#[derive(Clone, Copy)]
struct SizeSpan {
    first: usize,
    last: usize,
    gain: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Vote {
    Joins,
    Objects,
    /// The case is evidence neither for nor against the group.
    Abstains,
}

impl<'a> GroupIndex<'a> {
    pub fn new(cases: &'a [CaseComparison]) -> Self {
        let mut numbers = HashMap::new();
        let mut number = |axis| {
            let next = numbers.len() as u32;
            *numbers.entry(axis).or_insert(next)
        };
        let sizes = cases
            .iter()
            .map(|case| case.info.axes.size)
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>();
        Self {
            axes: cases.iter().map(|case| list_axes(case).map(&mut number).collect()).collect(),
            distinct_axes: numbers.len(),
            size_ranks: cases
                .iter()
                .map(|case| sizes.partition_point(|size| *size < case.info.axes.size))
                .collect(),
            sizes: sizes.len(),
            cases,
        }
    }

    pub fn build_groups(&self, verdict: CaseVerdict) -> Vec<Group<'a>> {
        let effects: Vec<_> = self.cases.iter().map(|case| compute_effect(case, verdict)).collect();
        let mut is_ungrouped: Vec<_> = self.cases.iter().map(|case| case.time.verdict == verdict).collect();
        let mut seeds: Vec<_> = (0..is_ungrouped.len()).filter(|&case| is_ungrouped[case]).collect();
        seeds.sort_by(|&a, &b| {
            effects[b].total_cmp(&effects[a]).then_with(|| self.cases[a].info.id.cmp(&self.cases[b].info.id))
        });
        let (mut groups, mut by_series) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for seed in seeds {
            if is_ungrouped[seed] && groups.len() < MAX_GROUP_COUNT {
                let group = self.grow_group(seed, &effects, &is_ungrouped);
                group.members.iter().for_each(|&member| is_ungrouped[member] = false);
                groups.push(group);
            } else if is_ungrouped[seed] {
                by_series.entry(self.cases[seed].info.series()).or_default().push(seed);
            }
        }
        self.merge_by_gpu(&mut groups, &effects);
        groups.extend(by_series.into_values().map(|members| Group {
            members,
            distinguishing_axes: None,
            others: Vec::new(),
        }));
        groups
    }

    fn grow_group(&self, seed: usize, effects: &[f64], is_ungrouped: &[bool]) -> Group<'a> {
        let (own, verdict) = (&self.axes[seed], self.cases[seed].time.verdict);
        // Bit i is set if a case lacks the seed's axis i.
        let (all, mut bits) = (u64::MAX >> (64 - own.len()), vec![0; self.distinct_axes]);
        own.iter().enumerate().for_each(|(i, &axis)| bits[axis as usize] |= 1 << i);
        let missing_axes: Vec<u64> = self
            .axes
            .iter()
            .map(|axes| axes.iter().fold(all, |missing_axes, &axis| missing_axes & !bits[axis as usize]))
            .collect();
        // One cause affects sizes differently, so a case is compared with the seed's series at the same size.
        let mut expected = vec![effects[seed]; self.sizes];
        for case in (0..missing_axes.len())
            .filter(|&case| self.axes[case] == *own && self.cases[case].time.verdict == verdict)
        {
            expected[self.size_ranks[case]] = effects[case];
        }
        let vote = |case: usize| {
            let (row, min_effect) = (&self.cases[case], expected[self.size_ranks[case]] / 3.0);
            let could_be_alike = row.time.interval.is_none_or(|ends| {
                ends.iter().any(|end| end.0.ln_1p() * get_sign(verdict) > 2.0 * min_effect)
            });
            // A brief case's threshold leaves even a large change in doubt.
            let could_be_alike = could_be_alike || row.time.is_screening_candidate() && effects[case] > 0.0;
            match row.time.verdict == verdict {
                true if !is_ungrouped[case] => Vote::Abstains,
                true if effects[case] >= min_effect => Vote::Joins,
                // Its verdict rests on the sizes next to it, so it is no finding of its own.
                true if matches!(row.time.reason, Some(Reason::AdjacentSizes)) => Vote::Joins,
                false if could_be_alike => Vote::Abstains,
                _ => Vote::Objects,
            }
        };
        let votes: Vec<_> = (0..missing_axes.len())
            .map(|case| (missing_axes[case], self.size_ranks[case], vote(case)))
            .collect();

        let group = self.widen_group(seed, &votes, 0);
        let has_suite = list_axes(&self.cases[seed]).next().is_some_and(|(index, _)| index.is_some());
        if has_suite && self.is_coincidence(&group, seed) { self.widen_group(seed, &votes, 1) } else { group }
    }

    /// Drops the seed's axes, except the `fixed` ones, for as long as that loses no members.
    fn widen_group(&self, seed: usize, votes: &[(u64, usize, Vote)], fixed: u64) -> Group<'a> {
        let mut kept = u64::MAX >> (64 - self.axes[seed].len());
        let seed_span = SizeSpan { first: self.size_ranks[seed], last: self.size_ranks[seed], gain: 1 };
        let mut band = self.find_size_span(votes, kept, seed).unwrap_or(seed_span);
        loop {
            // Dropping one axis brings in no case that lacks two.
            let near: Vec<_> = votes
                .iter()
                .copied()
                .filter(|(missing_axes, ..)| (missing_axes & kept).count_ones() <= 1)
                .collect();
            let fewer = (0..64).map(|i| kept & !(1 << i) | fixed).filter(|&fewer| fewer != kept);
            let wider = fewer.filter_map(|fewer| Some((fewer, self.find_size_span(&near, fewer, seed)?)));
            match wider.filter(|(_, wider)| wider.gain >= band.gain).max_by_key(|(_, wider)| wider.gain) {
                Some(best) => (kept, band) = best,
                None => break,
            }
        }
        let is_member = |&case: &usize| {
            let (missing_axes, size, vote) = votes[case];
            vote == Vote::Joins && missing_axes & kept == 0 && (band.first..=band.last).contains(&size)
        };
        let distinguishing_axes = list_axes(&self.cases[seed])
            .enumerate()
            .filter(|(i, _)| kept >> i & 1 == 1)
            .map(|(_, (_, text))| text);
        Group {
            members: (0..votes.len()).filter(|case| *case == seed || is_member(case)).collect(),
            distinguishing_axes: Some(distinguishing_axes.collect()),
            others: Vec::new(),
        }
    }

    /// Whether the group spans suites only because no case objected to it.
    fn is_coincidence(&self, group: &Group, seed: usize) -> bool {
        let members = || group.members.iter().map(|&case| &self.cases[case].info);
        let suites = members().map(|info| info.id.suite()).collect::<BTreeSet<_>>().len();
        if suites == 1 || group.distinguishing_axes.as_ref().is_some_and(|axes| !axes.is_empty()) {
            return false;
        }
        // Some tools put a clock first and the work after it, as in `device/scatter` and `host/scatter`.
        let names =
            list_axes(&self.cases[seed]).zip(&self.axes[seed]).filter(|((index, _), _)| *index > Some(0));
        let links_suites = |name: &u32| {
            let matching = group.members.iter().filter(|&&case| self.axes[case].contains(name));
            matching.map(|&case| self.cases[case].info.id.suite()).collect::<BTreeSet<_>>().len() == suites
                && !self.axes.iter().all(|axes| axes.contains(name))
        };
        if names.map(|(_, name)| name).any(links_suites) {
            return false;
        }
        // A size is something in common, but the lack of one is not.
        let sizes: BTreeSet<_> = members().map(|info| info.axes.size).collect();
        let is_alike = |case: &&CaseComparison| sizes.contains(&None) || sizes.contains(&case.info.axes.size);
        let alike = self.cases.iter().filter(|case| case.log_change().is_some()).filter(is_alike).count();
        suites < MIN_SUITE_COUNT || 2 * group.members.len() <= alike
    }

    /// The range of sizes around the seed's in which, of the cases with the `kept` axes, at most one objects
    /// for every ten that join.
    fn find_size_span(&self, votes: &[(u64, usize, Vote)], kept: u64, seed: usize) -> Option<SizeSpan> {
        let mut vote_counts = vec![(0, 0); self.sizes];
        for &(_, size, vote) in votes.iter().filter(|(missing_axes, ..)| missing_axes & kept == 0) {
            vote_counts[size].0 += usize::from(vote == Vote::Joins);
            vote_counts[size].1 += usize::from(vote == Vote::Objects);
        }
        let agrees = |size: &usize| vote_counts[*size].1 * 10 <= vote_counts[*size].0;
        let first = (0..=self.size_ranks[seed]).rev().take_while(agrees).last()?;
        let last = (self.size_ranks[seed]..self.sizes).take_while(agrees).last()?;
        Some(SizeSpan {
            first,
            last,
            gain: vote_counts[first..=last].iter().map(|(joining, _)| joining).sum(),
        })
    }

    /// Slow links into one GPU also slow the collectives and fan-outs that use them. The links' group absorbs
    /// such groups, unless they have slowed clearly more than the links.
    fn merge_by_gpu(&self, groups: &mut Vec<Group>, effects: &[f64]) {
        let mut index = 0;
        while index < groups.len() {
            if let Some((LinkDirection::Into, gpu)) = find_common_gpu(self.cases, &groups[index].members) {
                let worst = groups[index].members.iter().map(|&case| effects[case]).fold(0.0, f64::max);
                let is_explained = |&case: &usize| {
                    let info = &self.cases[case].info;
                    let (axes, fans_out) =
                        (&info.axes, info.work.transfers.is_some() && info.axes.threads.is_none());
                    let has_rank_there =
                        axes.rank_map.contains(&gpu) && axes.rank_map.iter().any(|&device| device != gpu);
                    let reaches_it = axes.destination == Some(gpu) && axes.source != Some(gpu)
                        || fans_out && (axes.destination.is_none() || axes.source == Some(gpu));
                    (has_rank_there || reaches_it) && effects[case] <= 1.2 * worst
                };
                // Noise decides which of the equally slowed groups came first.
                let mut links = groups.remove(index);
                index -=
                    groups[..index].iter().filter(|group| group.members.iter().all(is_explained)).count();
                let explained = groups.extract_if(.., |group| group.members.iter().all(is_explained));
                links.others = explained.flat_map(|group| [group.members, group.others].concat()).collect();
                groups.insert(index, links);
            }
            index += 1;
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum LinkDirection {
    Into,
    OutOf,
}

impl LinkDirection {
    /// For a case between two devices, the GPU that it leads into or out of, and then the other device.
    pub fn ends(self, case: &CaseComparison) -> Option<(DeviceId, DeviceId)> {
        let (from, to) =
            case.info.axes.source.zip(case.info.axes.destination).filter(|(from, to)| from != to)?;
        Some(if self == Self::Into { (to, from) } else { (from, to) })
    }
}

/// The one GPU that several pairs among `members` all lead into, or out of.
pub fn find_common_gpu(cases: &[CaseComparison], members: &[usize]) -> Option<(LinkDirection, DeviceId)> {
    let ends = |of: fn(&CaseComparison) -> Option<DeviceId>| {
        members.iter().map(|&case| of(&cases[case])).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>()
    };
    match (&ends(|case| case.info.axes.source)[..], &ends(|case| case.info.axes.destination)[..]) {
        ([.., Some(_), Some(_)], &[Some(gpu)]) => Some((LinkDirection::Into, gpu)),
        (&[Some(gpu)], [.., Some(_), Some(_)]) => Some((LinkDirection::OutOf, gpu)),
        _ => None,
    }
}
