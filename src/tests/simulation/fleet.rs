//! Trials of `fleet`. A node takes the mean times and the noise of one host.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use fastrand::Rng;

use super::hosts::{HELD_OUT, QUIET};
use super::rate::{Rate, assert_rates};
use super::{RUN_COUNT, get_trial_count};
use crate::compare::fleet::{self, Fleet};
use crate::compare::{CaseInterner, RunResampler, Summary, Verdict};
use crate::model::{CaseId, CaseInfo, DeviceId, End, Machine, Route};

const GPU_COUNT: usize = 8;

pub(super) fn assign_to_node(mut summary: Summary, node: usize) -> Summary {
    summary.metadata.machine = Machine::new(&node.to_string(), format!("node{node}"));
    summary.metadata.time = jiff::Timestamp::now();
    summary
}

struct Case<'a> {
    info: Arc<CaseInfo>,
    /// The case that it takes its times from.
    source: (&'a RunResampler, usize),
    /// A number for its link, if it is one of many.
    link: Option<usize>,
}

/// The cases of a node.
type Layout<'a> = Vec<Case<'a>>;

fn list_own_cases(host: &RunResampler) -> Layout<'_> {
    host.cases()
        .enumerate()
        .map(|(case, info)| Case { info: info.clone(), source: (host, case), link: None })
        .collect()
}

/// An 8-GPU node. Every GPU has the host's pinned copies, and every pair its 64 MiB copy. A case that the
/// host did not measure is that of one of the `others`.
fn build_layout<'a>(host: &'a RunResampler, others: &[&'a RunResampler]) -> Layout<'a> {
    let (mut cases, mut seen) = (Vec::new(), HashSet::new());
    let all = [host].into_iter().chain(others.iter().copied()).flat_map(list_own_cases);
    for Case { info, source, .. } in all.filter(|case| seen.insert(case.info.id.clone())) {
        let on = |ends: String| CaseInfo {
            id: CaseId::new(format!(
                "{}/{ends}/{}",
                info.series(),
                info.id.segments().next_back().unwrap_or_default()
            )),
            ..CaseInfo::clone(&info)
        };
        cases.push(Case { info: info.clone(), source, link: None });
        if ["device/h2d", "device/d2h"].contains(&info.series()) {
            for gpu in 0..GPU_COUNT {
                let mut copy = on(format!("device={gpu}"));
                let ends = copy.route.iter_mut().flat_map(|route| [&mut route.from, &mut route.to]);
                ends.filter(|end| !end.is_host()).for_each(|end| end.device = Some(DeviceId(gpu)));
                cases.push(Case { info: copy.into(), source, link: Some(gpu) });
            }
        } else if info.id.as_str() == "device/peer_self/67108864" {
            for (from, to) in (0..GPU_COUNT * GPU_COUNT)
                .map(|pair| (pair / GPU_COUNT, pair % GPU_COUNT))
                .filter(|(from, to)| from != to)
            {
                let mut pair = on(format!("src={from}/dst={to}"));
                (pair.axes.source, pair.axes.destination) = (Some(DeviceId(from)), Some(DeviceId(to)));
                pair.route = Some(Route::between(End::device(DeviceId(from)), End::device(DeviceId(to))));
                cases.push(Case { info: pair.into(), source, link: Some(GPU_COUNT + from * GPU_COUNT + to) });
            }
        }
    }
    cases
}

/// Surveys a fleet in which each node is one of the hosts, with its times multiplied by `factor`. Node 0 is
/// the last host. If that host `is_rare`, no other node is.
fn simulate_fleet(
    hosts: &[Layout],
    nodes: usize,
    is_rare: bool,
    factor: impl Fn(usize, &Case) -> f64,
    random: &mut Rng,
) -> Fleet {
    let interner = CaseInterner::default();
    let node = |node: usize| {
        let host = &hosts
            [if node == 0 { hosts.len() - 1 } else { random.usize(..hosts.len() - usize::from(is_rare)) }];
        let cases = host.iter().map(|case| (&case.info, case.source, factor(node, case)));
        interner.summarize(&assign_to_node(host[0].source.0.resample_cases(cases, RUN_COUNT, random), node))
    };
    fleet::compare_peers((0..nodes).map(node).collect(), &[], &fleet::Criteria::default())
}

/// The node and the subject of each finding.
fn list_findings(fleet: &Fleet) -> Vec<(String, String)> {
    fleet.findings().map(|(node, finding)| (node.name.clone(), finding.subject.clone())).collect()
}

/// The layouts of the three H100 hosts, sorted by the time of their copy from device to host.
fn build_h100_layouts() -> Vec<Layout<'static>> {
    let get_time = |host: &RunResampler| {
        host.cases()
            .position(|case| case.id.as_str() == "device/d2h/67108864")
            .map_or(0.0, |case| host.compute_level(case))
    };
    let mut hosts: Vec<_> = QUIET[..3].iter().collect();
    hosts.sort_by(|a, b| get_time(a).total_cmp(&get_time(b)));
    hosts.iter().map(|host| build_layout(host, &hosts)).collect()
}

#[test]
fn half_speed_link_is_the_only_finding() {
    let (random, layouts) = (&mut Rng::with_seed(0xbc54_7951_37ca_459e), build_h100_layouts());
    let links: Vec<_> =
        layouts[0].iter().filter_map(|case| case.link).collect::<BTreeSet<_>>().into_iter().collect();
    let shapes = [
        ("fleet of 32: the half-speed link is named, and nothing else", 32, false),
        ("fleet of 200, one of them the slowest host: the same", 200, true),
    ];
    assert_rates(shapes.map(|(label, node_count, is_rare)| {
        let mut exact = Rate::new(label, 99.0..=100.0);
        for _ in 0..get_trial_count(2) {
            let slow_link = if random.bool() {
                random.usize(..GPU_COUNT)
            } else {
                links[random.usize(GPU_COUNT..links.len())]
            };
            let faulty = random.usize(..node_count);
            let factor =
                |node, case: &Case| if node == faulty && case.link == Some(slow_link) { 2.0 } else { 1.0 };
            let result = simulate_fleet(&layouts, node_count, is_rare, factor, random);
            let subject = match slow_link.checked_sub(GPU_COUNT) {
                None => format!("the host link of GPU {slow_link}"),
                Some(pair) => format!("the link GPU {} → GPU {}", pair / GPU_COUNT, pair % GPU_COUNT),
            };
            exact.record(list_findings(&result) == [(format!("node{faulty}"), subject)]);
        }
        exact
    }));
}

#[test]
fn slowdown_of_20_percent_is_the_only_finding() {
    let random = &mut Rng::with_seed(0x4c19_2a80_2a63_6881);
    let kinds = [
        ("fleet of 64", build_h100_layouts(), "reduce_scatter4/"),
        ("held-out fleet of 64", HELD_OUT.iter().map(list_own_cases).collect(), "reduce_scatter/"),
    ];
    for (kind, layouts, collective) in kinds {
        let create_rate = |label, expected| Rate::new(format!("{kind}: {label}"), expected);
        let mut false_positives = create_rate("healthy ones with a finding", 0.0..=1.0);
        let mut passes = create_rate("healthy ones that pass", 99.0..=100.0);
        let mut collective_power =
            create_rate("a collective with 20% more time is named, and nothing else", 97.0..=100.0);
        let mut link_power = layouts[0]
            .iter()
            .any(|case| case.link.is_some())
            .then(|| create_rate("a peer link with 20% more time is named, and nothing else", 97.0..=100.0));
        for _ in 0..get_trial_count(6) {
            // A slow host is hardest to tell from a faulty one where it is the only one of its kind.
            let (is_rare, faulty) = (random.bool(), random.usize(..64));
            let (from, step) = (random.usize(..GPU_COUNT), random.usize(1..GPU_COUNT));
            let (to, seed) = ((from + step) % GPU_COUNT, random.u64(..));
            let simulate = |is_slow: &dyn Fn(&Case) -> bool| {
                let factor = |node, case: &Case| if node == faulty && is_slow(case) { 1.2 } else { 1.0 };
                simulate_fleet(&layouts, 64, is_rare, factor, &mut Rng::with_seed(seed))
            };
            let is_only_finding = |fleet: Fleet, expected: &str| match &list_findings(&fleet)[..] {
                [(node, subject)] => {
                    *node == format!("node{faulty}") && subject.replace('-', " ").contains(expected)
                }
                _ => false,
            };
            let healthy = simulate(&|_| false);
            false_positives.record(healthy.findings().next().is_some());
            passes.record(healthy.verdict() == Verdict::Pass);
            collective_power.record(is_only_finding(
                simulate(&|case| case.info.id.as_str().contains(collective)),
                "Reduce scatter",
            ));
            if let Some(link_power) = &mut link_power {
                let fleet = simulate(&|case| case.link == Some(GPU_COUNT + from * GPU_COUNT + to));
                link_power.record(is_only_finding(fleet, &format!("GPU {from} → GPU {to}")));
            }
        }
        assert_rates([false_positives, passes, collective_power].into_iter().chain(link_power));
    }
}
