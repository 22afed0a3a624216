//! Trials of `compare` over a fleet. A node takes two windows of one host's runs.

use fastrand::Rng;

use super::fleet::assign_to_node;
use super::hosts::{DRIFTING, HELD_OUT, QUIET};
use super::rate::{Rate, assert_rates};
use super::{RUN_COUNT, get_trial_count};
use crate::compare::{self, Options, RunResampler, Verdict, fleet};

/// 64 nodes, each with its host, and its runs before and after.
struct Upgrade<'a>(Vec<(&'a RunResampler, [Vec<usize>; 2])>);

impl<'a> Upgrade<'a> {
    fn new(hosts: &'a [RunResampler], random: &mut Rng) -> Self {
        let draw_node = |_| {
            let host = &hosts[random.usize(..hosts.len())];
            (host, host.draw_disjoint(RUN_COUNT, random))
        };
        Self((0..64).map(draw_node).collect())
    }

    /// The verdict on an upgrade of the driver, after which the times are multiplied by `factor` for each
    /// node and case.
    fn evaluate(&self, factor: impl Fn(usize, usize) -> f64) -> Verdict {
        let [before, after] = [0, 1].map(|side| {
            let build = |(node, (host, runs)): (usize, &(&RunResampler, [Vec<usize>; 2]))| {
                let mut summary =
                    host.build_summary(&runs[side], |case| if side == 0 { 1.0 } else { factor(node, case) });
                summary.metadata.environment.system.insert("driver".into(), side.to_string());
                assign_to_node(summary, node)
            };
            compare::group_by_machine(self.0.iter().enumerate().map(build).collect())
        });
        fleet::compare_upgrade(before, &after, &[], &Options::default(), None).verdict()
    }
}

#[test]
fn upgrades_of_quiet_nodes_meet_error_rates() {
    let random = &mut Rng::with_seed(0x4cb3_825a_2939_d7c9);
    let mut false_positives = Rate::new("upgrade of 64 nodes: no-go when nothing changed", 0.0..=5.0);
    let mut node_power =
        Rate::new("upgrade of 64 nodes: no-go when 4 cases slow by 10% on one", 60.0..=100.0);
    let mut fleet_power =
        Rate::new("upgrade of 64 nodes: no-go when 1 case slows by 5% on all", 98.0..=100.0);
    for _ in 0..get_trial_count(2) {
        let upgrade = Upgrade::new(&*QUIET, random);
        let slowed = random.choose_multiple(0..QUIET.iter().map(|host| host.cases().len()).min().unwrap(), 4);
        false_positives.record(upgrade.evaluate(|_, _| 1.0) != Verdict::Pass);
        let on_one =
            upgrade.evaluate(|node, case| if node == 0 && slowed.contains(&case) { 1.1 } else { 1.0 });
        node_power.record(on_one == Verdict::Regressed);
        fleet_power.record(
            upgrade.evaluate(|_, case| if case == slowed[0] { 1.05 } else { 1.0 }) == Verdict::Regressed,
        );
    }
    assert_rates([false_positives, node_power, fleet_power]);
}

#[test]
fn upgrades_of_drifting_and_held_out_nodes_meet_error_rates() {
    let random = &mut Rng::with_seed(0xf83f_e259_2c09_a1a4);
    let kinds = [
        ("drifting nodes, no controls", &DRIFTING[..1], 50.0),
        ("drifting nodes, controls", &DRIFTING[1..], 40.0),
        ("held-out nodes", &HELD_OUT[..], 20.0),
    ];
    for (kind, hosts, min_power) in kinds {
        let create_rate = |label, expected| Rate::new(format!("upgrade of 64 {kind}: {label}"), expected);
        let mut false_positives = create_rate("unchanged, and no go", 0.0..=5.0);
        let mut undecided = create_rate("unchanged, and undecided", 0.0..=5.0);
        let mut power = create_rate("1 case 20% slower on one is found", min_power..=100.0);
        for _ in 0..get_trial_count(10) {
            let upgrade = Upgrade::new(hosts, random);
            let unchanged = upgrade.evaluate(|_, _| 1.0);
            false_positives.record(unchanged != Verdict::Pass);
            undecided.record(unchanged == Verdict::NotComparable);
            let slowed = random.usize(..hosts[0].cases().len());
            power.record(
                upgrade.evaluate(|node, case| if (node, case) == (0, slowed) { 1.2 } else { 1.0 })
                    == Verdict::Regressed,
            );
        }
        assert_rates([false_positives, undecided, power]);
    }
}
