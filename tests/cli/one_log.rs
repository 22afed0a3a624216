//! One log a side. tests/data/imports/expected.json has such pairs as people post them.

use serde_json::Value;

use crate::support::{Figures, Site, each, sweep};

const ON_DEVICE: &str = "device/d2d";
const UPLOAD: &str = "host/h2d";

/// Compares one run of each of the two, measured on `machines` if those are named.
fn compare(sides: [Figures; 2], machines: [&str; 2], flags: &str, exit: i32) -> Value {
    let site = Site::new();
    for (side, (figures, machine)) in sides.iter().zip(machines).enumerate() {
        site.write("log", figures.lines(1, side as u64));
        let machine = if machine.is_empty() { String::new() } else { format!("--machine {machine}") };
        site.run(&format!("hiplab import log --out {side}.json {machine}")).assert_exit_code(0);
    }
    site.run(&format!("hiplab compare 0.json 1.json --format json {flags}")).assert_exit_code(exit).json()
}

fn slowed(series: &str, sizes: &[&str], factor: f64) -> [Figures; 2] {
    let head = sizes.iter().fold(sweep(series), |head, size| head.slowed(&[&format!("={size}")], factor));
    [sweep(series), head]
}

#[test]
fn a_large_change_counts_at_three_neighbouring_sizes_and_not_at_scattered_ones() {
    let band = compare(slowed(ON_DEVICE, &["1MiB", "4MiB", "16MiB"], 1.25), ["a", "b"], "", 1);
    assert_eq!(band["findings"][0]["cases"].as_array().unwrap().len(), 3);
    assert_eq!(each(&band["cases"], "basis"), ["one_log"; 6]);
    assert!(band["notes"].to_string().contains("can show only a change of over 20% at 3 neighbouring"));

    compare(slowed(ON_DEVICE, &["4KiB", "1MiB", "16MiB"], 2.0), ["a", "a"], "", 4);
    compare(slowed(ON_DEVICE, &["1MiB", "4MiB", "16MiB"], 1.15), ["a", "a"], "", 4);
    compare(slowed(ON_DEVICE, &["1MiB", "4MiB", "16MiB"], 0.5), ["a", "a"], "", 4);
}

#[test]
fn only_a_threshold_that_one_log_can_show_lets_it_pass() {
    for (threshold, exit) in [("19%", 4), ("20%", 0)] {
        compare(slowed(ON_DEVICE, &["1MiB"], 1.1), ["a", "b"], &format!("--threshold {threshold}"), exit);
    }
    let narrow = compare(slowed(ON_DEVICE, &["1MiB", "4MiB"], 2.0), ["a", "a"], "--threshold 20%", 4);
    assert!(narrow["summary"].as_str().unwrap().contains("which more runs would confirm or clear"));
}

#[test]
fn copies_to_and_from_the_host_never_gate_between_machines() {
    let sizes = ["1MiB", "4MiB", "16MiB", "64MiB"];
    let trials = [(["a", "b"], 3.0, 4), (["a", "a"], 1.25, 1), (["", ""], 1.6, 4), (["", ""], 1.7, 1)];
    for (machines, factor, exit) in trials {
        compare(slowed(UPLOAD, &sizes, factor), machines, "", exit);
    }
}

#[test]
fn a_spike_passes_unless_it_is_at_the_largest_size_or_one_of_several() {
    for (sizes, exit) in [(&["1MiB"][..], 0), (&["64MiB"], 4), (&["4KiB", "1MiB", "16MiB"], 4)] {
        compare(slowed(ON_DEVICE, sizes, 3.0), ["a", "a"], "--threshold 20%", exit);
    }
}

#[test]
fn the_configuration_lets_pass_only_the_cases_that_it_names() {
    let site = Site::new();
    let [base, head] = slowed(ON_DEVICE, &["1MiB", "4MiB"], 1.3);
    site.write("base", base.lines(1, 1));
    site.write("same", base.lines(1, 2));
    site.write("head", head.lines(1, 3));
    site.write("hiplab.toml", "[thresholds]\n'*=4KiB' = '25%'");
    site.run("hiplab compare base same")
        .assert_exit_code(4)
        .assert_output_contains("only a slowdown of over 20%");
    for (bound, exit) in [("25%", 4), ("40%", 0)] {
        site.write("hiplab.toml", format!("[[accept]]\ncases = '*'\nup_to = '{bound}'\nreason = 'a fence'"));
        site.run("hiplab compare base head --threshold 20%")
            .assert_exit_code(exit)
            .assert_output_contains("a fence");
    }
}
