//! A fleet as a baseline, and its history.

use crate::fleet::only_finding;
use crate::support::{Site, days_ago, each, nccl_log, sweep};

/// Writes the logs of six nodes on the night `age` days ago, and gives their directory.
pub fn write_night(site: &Site, age: usize, factor: impl Fn(usize) -> f64) -> String {
    let directory = format!("logs/{:.10}", days_ago(age as i64));
    for n in 1..=6 {
        site.write(
            &format!("{directory}/node{n}.log"),
            nccl_log(&[&format!("node{n}")], factor(n), 10 * age + n),
        );
    }
    directory
}

#[test]
fn a_night_is_held_against_each_nodes_own_past() {
    let site = Site::new();
    let level = |n: usize| 1.0 + n as f64 / 10.0;
    (1..=10).for_each(|age| drop(write_night(&site, age, level)));
    site.run("hiplab baseline save nightly logs")
        .assert_exit_code(0)
        .assert_output_contains("saved 60 recordings of 6 machines");
    let tonight = write_night(&site, 0, level);
    site.run(&format!("hiplab compare nightly {tonight}"))
        .assert_exit_code(0)
        .assert_output_contains("Go; of 6 nodes, 6 fine");
    write_night(&site, 0, |n| level(n) * if n == 2 { 1.06 } else { 1.0 });
    for head in [&tonight, "logs"] {
        assert!(only_finding(&site, &format!("compare nightly {head}")).starts_with("node2: "));
    }
    site.run("hiplab baseline save nightly logs")
        .assert_exit_code(0)
        .assert_output_contains("saved 6 recordings")
        .assert_output_contains("it had 60 already");
    site.run(&format!("hiplab compare nightly {tonight}"))
        .assert_exit_code(4)
        .assert_output_contains("with itself");
    site.run(&format!("rm {tonight}/node[2-6].log; hiplab compare nightly {tonight}"))
        .assert_exit_code(3)
        .assert_output_contains("5 broken or missing");
}

#[test]
fn two_baselines_of_a_fleet_are_compared_node_by_node() {
    let site = Site::new();
    let (old, new) =
        (write_night(&site, 2, |_| 1.0), write_night(&site, 1, |n| if n == 1 { 2.0 } else { 1.0 }));
    site.run(&format!("hiplab baseline save old {old} && hiplab baseline save new {new}"))
        .assert_exit_code(0);
    assert!(only_finding(&site, "compare old new").starts_with("node1: "));
}

#[test]
fn a_node_that_is_gone_is_missing_for_a_week_and_then_retired() {
    let site = Site::new();
    let night = |age| {
        let directory = write_night(&site, age, |_| 1.0);
        site.run(&format!("rm {directory}/node6.log")).assert_exit_code(0);
        directory
    };
    write_night(&site, 12, |_| 1.0);
    (6..12).for_each(|age| drop(night(age)));
    site.run("hiplab baseline save nightly logs").assert_exit_code(0);
    site.run(&format!("hiplab compare nightly {}", night(3)))
        .assert_exit_code(3)
        .assert_output_contains("node6: it was measured before");
    site.run("hiplab baseline save nightly logs").assert_exit_code(0);
    site.run(&format!("hiplab compare nightly {}", night(0)))
        .assert_exit_code(0)
        .assert_output_contains("count as retired: node6");
}

#[test]
fn a_sick_nodes_night_is_refused_and_keeps_no_other_out() {
    let site = Site::new();
    site.run(&format!("hiplab baseline save nightly {}", write_night(&site, 1, |_| 1.0))).assert_exit_code(0);
    let (tonight, log) = (write_night(&site, 0, |_| 1.0), nccl_log(&["node2"], 1.0, 99));
    site.write(&format!("{tonight}/node2.log"), &log[..log.find("268435456 67108864").unwrap()]);
    let save = format!("hiplab baseline save nightly {tonight}");
    site.run(&save)
        .assert_exit_code(2)
        .assert_output_contains("not saved: node2")
        .assert_output_contains("weakens the baseline")
        .assert_output_contains("saved 5 recordings");
    site.write(&format!("{tonight}/node2.log"), log + "Segmentation fault\n");
    site.run(&save).assert_exit_code(3).assert_output_contains("1 case failed");
    site.run(&format!("{save} --force")).assert_exit_code(0).assert_output_contains("saved 1 recording");
}

#[test]
fn history_tells_a_step_on_every_node_from_a_step_on_one() {
    let site = Site::new();
    for age in 0..20 {
        write_night(&site, age, |n| {
            (1.0 + n as f64 / 10.0)
                * if age <= 12 { 1.1 } else { 1.0 }
                * if age <= 5 && n == 4 { 1.3 } else { 1.0 }
        });
    }
    site.run("hiplab baseline save nightly logs").assert_exit_code(0);
    for source in ["nightly", "logs"] {
        let events =
            site.run(&format!("hiplab history {source} --format json")).assert_exit_code(0).json()["events"]
                .take();
        let [all, one] = each(&events, "summary")[..] else { panic!("{events:#}") };
        assert!(
            all.ends_with("on every node (6)") && one.ends_with("on node4 alone, of 6 nodes"),
            "{all}; {one}"
        );
        assert_eq!(each(&events, "time"), [days_ago(12), days_ago(5)]);
    }
    site.run("hiplab history nightly '*=in/size=16MiB' --html h.html")
        .assert_exit_code(0)
        .assert_output_contains("1 step of the fleet, 1 of single nodes")
        .assert_output_contains("in 1 case on 6 nodes");
    assert!(site.read("h.html").contains("16 MiB, on the fleet"));
    site.run("hiplab history nightly '*=17MiB' --no-html")
        .assert_exit_code(2)
        .assert_output_contains("matches `*=17MiB`");
}

#[test]
fn nodes_of_different_speeds_make_no_step_in_a_short_history() {
    let site = Site::new();
    for age in 0..3 {
        write_night(&site, age, |n| if n > 3 { 1.5 } else { 1.0 });
        site.run("hiplab history logs")
            .assert_exit_code(0)
            .assert_output_contains("0 steps of the fleet, 0 of single nodes");
    }
}

#[test]
fn one_hosts_days_are_kept_apart_by_their_stamps_their_names_or_their_files() {
    let site = Site::new();
    for age in 0..20 {
        let (log, date) = (nccl_log(&["oak"], if age < 8 { 1.2 } else { 1.0 }, age), days_ago(age as i64));
        let stamped: String = log.lines().map(|line| format!("{date} {line}\n")).collect();
        site.write(&format!("stamped/{age}.log"), stamped);
        site.write(&format!("named/oak-{date:.10}.log"), &log);
        site.write(&format!("touched/{age}.log"), &log);
        site.run(&format!(
            "touch -d {date} touched/{age}.log; hiplab import stamped/{age}.log --out imported/{age}.json"
        ))
        .assert_exit_code(0);
    }
    site.run("cat $(ls -r stamped/* | sort -Vr) > appended.log").assert_exit_code(0);
    for (name, path) in ["stamped", "named", "touched", "imported", "appended.log"].into_iter().enumerate() {
        site.run(&format!("hiplab baseline save b{name} {path}"))
            .assert_exit_code(0)
            .assert_output_contains("saved 20 recordings of 1 machine");
        site.run(&format!("hiplab history b{name}"))
            .assert_exit_code(0)
            .assert_output_contains(&format!("recording 12 ({:.10}) on oak", days_ago(7)));
    }
    site.write("new.log", nccl_log(&["oak"], 1.3, 77));
    let result = site.run("hiplab compare named new.log --format json").assert_exit_code(1).json();
    let change = result["cases"][0]["change"].as_f64().unwrap();
    assert!((change - (1.3 / 1.2 - 1.0)).abs() < 0.015, "{change}");
    site.run("hiplab compare new.log named").assert_output_contains("the head is 3 of the 20 days");
}

#[test]
fn wrong_data_on_an_earlier_day_of_the_week_never_passes() {
    let site = Site::new();
    (0..6).for_each(|age| drop(write_night(&site, age, |_| 1.0)));
    site.run(&format!("sed -i '/^16777216/s/0$/5/' logs/{:.10}/node2.log", days_ago(4))).assert_exit_code(0);
    site.run(&format!("hiplab baseline save old {}", write_night(&site, 9, |_| 1.0))).assert_exit_code(0);
    for command in ["fleet logs", "compare old logs --threshold 20%"] {
        site.run(&format!("hiplab {command}"))
            .assert_exit_code(4)
            .assert_output_contains("node2: it had wrong data")
            .assert_output_contains("5 fine");
    }
    site.write("base.log", nccl_log(&["node2"], 1.0, 77));
    site.run("rm logs/*/node[13-6].log; hiplab compare base.log logs")
        .assert_exit_code(3)
        .assert_output_contains("wrong elements");
}

#[test]
fn one_hosts_runs_over_two_days_are_saved_whatever_their_numbers() {
    let site = Site::new();
    for (run, age) in [2, 2, 2, 1, 1].into_iter().enumerate() {
        site.write(&format!("runs/{:.10}-{run}.log", days_ago(age)), nccl_log(&["oak"], 1.0, run));
    }
    site.run("hiplab baseline save main runs")
        .assert_exit_code(0)
        .assert_output_contains("saved 2 recordings");
}

#[test]
fn ci_runners_are_no_fleet() {
    let site = Site::new();
    for (commit, runner) in (0..16).flat_map(|commit| [(commit, "X"), (commit, "Y")]) {
        let figures = sweep("copy").slowed(&[], if commit < 8 { 1.0 } else { 1.3 });
        let when = format!("--commit c{commit} --time {}", days_ago(20 - commit));
        figures.record(
            &site,
            &format!("{commit}{runner}.json"),
            &format!("{when} --machine {runner}{commit}"),
        );
        site.run(&format!("hiplab baseline save throwaway {commit}{runner}.json")).assert_exit_code(0);
        figures.record(
            &site,
            &format!("{runner}{commit}.json"),
            &format!("{when} --machine {runner} --hardware {runner}"),
        );
        site.run(&format!("hiplab baseline save matrix {runner}{commit}.json")).assert_exit_code(0);
    }
    site.run("hiplab history throwaway")
        .assert_exit_code(0)
        .assert_output_contains("c7..c8")
        .assert_output_contains("1 step and 0 slow creeps in 6 series");
    sweep("copy").slowed(&[], 1.3).record(&site, "head/x.json", "--machine X --hardware X");
    site.run("hiplab compare matrix head").assert_exit_code(0).assert_output_contains("No regression");
}

#[test]
fn an_empty_log_among_logs_named_after_their_hosts_names_its_whole_host() {
    let site = Site::new();
    for node in 1..=6 {
        let host = format!("gpu-h100-rack12-{node:03}");
        let log = if node > 4 { String::new() } else { nccl_log(&[&host], 1.0, node) };
        site.write(&format!("logs/{host}.log"), log);
    }
    let hosts = site.run("hiplab fleet logs --format hosts").assert_exit_code(1).out;
    assert_eq!(hosts, "gpu-h100-rack12-005\ngpu-h100-rack12-006\n");
}
