//! `compare` of a fleet: each node against itself before.

use crate::fleet::{node, only_finding, record_nodes, summaries};
use crate::support::{Site, days_ago, each, sweep};

#[test]
fn an_upgrade_is_go_only_if_every_node_is_there_and_as_good() {
    let site = Site::new();
    record_nodes(&site, "before", 4, |n| sweep("copy").slowed(&[], 1.0 + n as f64));
    record_nodes(&site, "after", 4, |n| sweep("copy").slowed(&[], 1.0 + n as f64));
    let compare = "hiplab compare before after";
    site.run(compare).assert_exit_code(0).assert_output_contains("Go; of 4 nodes, 4 fine.");
    site.run("hiplab compare before before").assert_exit_code(4).assert_output_contains("with itself");

    sweep("copy").slowed(&[], 1.3).record(&site, "after/n0.json", "--machine n0 --hardware '8 x G'");
    assert_eq!(
        each(
            &site.run(&format!("{compare} --format json")).assert_exit_code(1).json()["findings"],
            "machine"
        ),
        ["n0"]
    );
    assert!(site.read("reports/index.html").contains("No-go; of 4 nodes, 1 slower, 3 fine."));
    site.run(&format!("{compare} --format junit")).assert_output_contains("tests=\"4\" failures=\"1\"");
    site.run(&format!("{compare} --format markdown")).assert_output_contains("**slower** n0");
    sweep("copy").record(&site, "after/n0.json", "--machine n0 --hardware '7 x G'");
    site.run(compare).assert_exit_code(3).assert_output_contains("n0: lost 1 GPU");
    site.run(&format!("rm after/n0.json; {compare}"))
        .assert_exit_code(3)
        .assert_output_contains("sent no recording afterwards");
}

#[test]
fn a_slowdown_too_small_for_one_node_shows_across_many() {
    let site = Site::new();
    record_nodes(&site, "before", 12, |_| sweep("copy"));
    record_nodes(&site, "after", 12, |_| sweep("copy").slowed(&["=1MiB"], 1.018));
    let result = site.run("hiplab compare before after --format json").assert_exit_code(1).json();
    assert!(
        matches!(summaries(&result)[..], [only] if only.starts_with("12 nodes together: Copy, 1 MiB")),
        "{}",
        result["findings"]
    );
}

#[test]
fn a_slowdown_of_the_whole_fleet_is_one_finding_and_buries_no_bad_node() {
    let site = Site::new();
    record_nodes(&site, "before", 12, |_| node());
    record_nodes(&site, "after", 12, |n| {
        node().slowed(&["peer_copy"], 1.1).slowed(&["src=2/dst=5"], if n % 6 == 4 { 3.0 } else { 1.0 })
    });
    let result = site.run("hiplab compare before after --format json").assert_exit_code(1).json();
    let mut machines = each(&result["findings"], "machine");
    machines.dedup();
    assert!(
        matches!(machines[..], ["n4" | "n10", "n4" | "n10", "12 nodes together"]),
        "{:#?}",
        summaries(&result)
    );
    assert!(summaries(&result).len() <= 4, "{:#?}", summaries(&result));
    let ran = site
        .run("hiplab compare before after --format hosts")
        .assert_output_contains("2 slower than the rest, 10 slower with the fleet");
    assert_eq!(ran.out, "n4\nn10\n");
}

#[test]
fn host_copies_that_slow_on_half_the_nodes_or_more_are_no_drift() {
    let site = Site::new();
    record_nodes(&site, "before", 8, |_| sweep("host/h2d"));
    for slowed in [4, 5] {
        record_nodes(&site, "after", 8, |n| {
            sweep("host/h2d").slowed(&[], if n < slowed { 1.5 } else { 1.0 })
        });
        site.run("hiplab compare before after")
            .assert_exit_code(1)
            .assert_output_contains(&format!("{slowed} slower"));
    }
}

#[test]
fn a_slower_host_that_stands_out_from_the_drift_of_the_others_is_found() {
    let site = Site::new();
    let drift = |n: usize| [0.9, 1.1, 0.95, 1.05][n % 4];
    record_nodes(&site, "before", 12, |_| sweep("host/h2d"));
    record_nodes(&site, "after", 12, |n| sweep("host/h2d").slowed(&[], if n == 3 { 1.2 } else { drift(n) }));
    site.run("hiplab compare before after").assert_exit_code(0).assert_output_contains("hosts drift as far");
    sweep("host/h2d").slowed(&[], 1.8).record(&site, "after/n3.json", "--machine n3 --hardware '8 x G'");
    assert!(only_finding(&site, "compare before after").starts_with("n3: "));
}

#[test]
fn a_repaired_node_or_a_faster_fleet_excuses_no_slower_host() {
    let site = Site::new();
    record_nodes(&site, "before", 8, |_| sweep("host/h2d"));
    for (others, repaired) in [(1.0, 0.5), (0.85, 0.85)] {
        let factor = |n| [others, others, others, 1.3, others, repaired, others, others][n];
        record_nodes(&site, "after", 8, |n| sweep("host/h2d").slowed(&[], factor(n)));
        assert!(only_finding(&site, "compare before after").starts_with("n3: "));
    }
}

#[test]
fn a_node_whose_cases_are_mostly_inconclusive_is_not_fine() {
    let site = Site::new();
    ["before", "after"].iter().for_each(|side| record_nodes(&site, side, 4, |_| sweep("copy")));
    let run = |run: u64| {
        let factor = [0.8, 1.9][run as usize % 2];
        sweep("copy").slowed(&["iB"], factor).slowed(&["=64MiB"], 1.0 / factor).lines(1, run)
    };
    site.write("noisy", (0..10).map(run).collect::<String>());
    site.run("hiplab import noisy --machine n1 --hardware '8 x G' --out after/n1.json").assert_exit_code(0);
    site.run("hiplab compare before after")
        .assert_exit_code(4)
        .assert_output_contains("n1: it could hardly be judged: 5 of its 6 cases")
        .assert_output_contains("+23% on average");
}

#[test]
fn dates_in_the_wrong_order_or_long_ago_are_no_go_ahead() {
    let site = Site::new();
    let record = |side: &str, n: usize, age: i64| {
        sweep("copy").record(
            &site,
            &format!("{side}/n{n}.json"),
            &format!("--machine n{n} --time {}", days_ago(age)),
        );
    };
    (0..4)
        .for_each(|n| [("before", 3), ("after", 1)].into_iter().for_each(|(side, age)| record(side, n, age)));
    site.run("hiplab compare before after").assert_exit_code(0);
    site.run("hiplab compare after before")
        .assert_exit_code(4)
        .assert_output_contains("n0, n1, n2, n3: its head is older than its base");
    site.run("hiplab compare after/n0.json before/n0.json")
        .assert_exit_code(0)
        .assert_output_contains("the sides may be swapped");
    record("after", 2, 5);
    site.run("hiplab compare before after")
        .assert_exit_code(4)
        .assert_output_contains("n2: its head is older")
        .assert_output_contains("3 fine");
    record("before", 2, 730);
    site.run("hiplab compare before after")
        .assert_exit_code(4)
        .assert_output_contains("n2: its base is stale");
    record("before", 2, 60);
    record("after", 2, 50);
    site.run("hiplab compare before after").assert_exit_code(4).assert_output_contains("n2: it is stale");
    site.run("hiplab compare before after --max-age 60d").assert_exit_code(0);
}

#[test]
fn a_node_that_missed_the_upgrade_is_named_and_no_other_repeats_the_changes() {
    let site = Site::new();
    for (side, n) in ["before", "after"].into_iter().flat_map(|side| (0..5).map(move |n| (side, n))) {
        let file = format!("{side}/n{n}.json");
        sweep("copy").record(&site, &file, &format!("--machine n{n}"));
        // n0 was the canary, and had the new driver already.
        let driver = if n == 0 || side == "after" && n != 3 { "7.0" } else { "6.4" };
        site.edit(&file, &file, |json| json["environment"]["system"]["driver"] = driver.into());
    }
    let ran = site
        .run("hiplab compare before after --all")
        .assert_exit_code(4)
        .assert_output_contains("it missed the upgrade: driver is still 6.4");
    assert_eq!(ran.assert_output_contains("1 not judged, 4 fine").out.matches("6.4 → 7.0").count(), 1);
}
