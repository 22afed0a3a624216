//! Trials of `history` over a fleet. A node's night is a window of one host's runs.

use fastrand::Rng;
use jiff::SignedDuration;

use super::fleet::assign_to_node;
use super::hosts::{DRIFTING, HELD_OUT};
use super::rate::{Rate, assert_rates};
use super::{RUN_COUNT, get_trial_count};
use crate::compare::{CaseInterner, EventScope, History, RunResampler};
use crate::model::Policy;

const NIGHT_COUNT: usize = 30;
const NODE_COUNT: usize = 64;

/// The history of a fleet, with the times multiplied by `factor`, for each night, node and case.
fn build_history(
    hosts: &[RunResampler],
    factor: impl Fn(usize, usize, usize) -> f64,
    random: &mut Rng,
) -> History {
    let interner = CaseInterner::default();
    let summarize = |index: usize| {
        let (night, node) = (index / NODE_COUNT, index % NODE_COUNT);
        let host = &hosts[node % hosts.len()];
        let runs: Vec<_> = host.draw_window(RUN_COUNT, random).collect();
        let mut summary = assign_to_node(host.build_summary(&runs, |case| factor(night, node, case)), node);
        summary.metadata.time -= SignedDuration::from_hours(24 * (NIGHT_COUNT - night) as i64);
        interner.summarize(&summary)
    };
    History::new((0..NIGHT_COUNT * NODE_COUNT).map(summarize).collect(), &Policy::default())
}

#[test]
fn fleet_steps_and_node_steps_are_told_apart() {
    let random = &mut Rng::with_seed(0x48e3_bde7_7991_682e);
    for (kind, hosts) in [("drifting nodes", &DRIFTING[..1]), ("held-out nodes", &HELD_OUT[..])] {
        let create_rate = |label, expected| Rate::new(format!("30 nights of 64 {kind}: {label}"), expected);
        let mut false_positives = create_rate("unchanged, with any step", 0.0..=0.0);
        let mut exact =
            create_rate("10% steps on all and on one are told apart, with no other", 100.0..=100.0);
        for _ in 0..get_trial_count(100) {
            false_positives.record(!build_history(hosts, |_, _, _| 1.0, random).events.is_empty());
            let cases = random.choose_multiple(hosts[0].list_device_cases(), 2);
            let nights = [(); 2].map(|()| random.usize(5..NIGHT_COUNT - 5));
            let factor = |night, node, case| {
                let has_stepped = case == cases[0] && night >= nights[0]
                    || case == cases[1] && night >= nights[1] && node == 7;
                if has_stepped { 1.1 } else { 1.0 }
            };
            let events = build_history(hosts, factor, random).events;
            let has_event = |expected| {
                events.iter().any(|it| (it.reach, it.to / NODE_COUNT, it.machines.len()) == expected)
            };
            exact.record(
                events.len() == 2
                    && has_event((EventScope::Fleet(NODE_COUNT), nights[0], NODE_COUNT))
                    && has_event((EventScope::Nodes(NODE_COUNT), nights[1], 1)),
            );
        }
        assert_rates([false_positives, exact]);
    }
}
