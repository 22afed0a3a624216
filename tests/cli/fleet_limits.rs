//! `fleet --limits` and `--write-limits`.

use crate::fleet::{node, only_finding, record_nodes, summaries};
use crate::pages::section;
use crate::support::{Figures, Site, each, nccl_log};

const LINKS: &str = "[[limit]]\ncases = 'peer_copy/*/size=64MiB'\nmin = '45 GB/s'\n";

#[test]
fn eight_nodes_at_half_speed_fail_and_each_sheet_gives_the_limit_and_the_figure() {
    let site = Site::new();
    site.write("limits.toml", format!("{LINKS}[[limit]]\ncases = '*/threads=1/size=4KiB'\nmax = '20 us'"));
    record_nodes(&site, "good", 8, |_| node());
    site.run("hiplab fleet good --limits limits.toml").assert_exit_code(0).assert_output_contains("8 fine");
    record_nodes(&site, "slow", 8, |_| node().slowed(&[], 2.0));
    site.run("hiplab fleet slow")
        .assert_exit_code(0)
        .assert_output_contains("A fault that most nodes share does not show");

    let command = "hiplab fleet slow --limits limits.toml";
    let table = site
        .run(&format!("{command} --html f.html"))
        .assert_exit_code(1)
        .assert_output_contains("8 findings; of 8 nodes, 8 slower")
        .out;
    assert_eq!(
        table.matches("missed: at least 45 GB/s for peer_copy/*/size=64MiB: 24.9").count(),
        8,
        "{table}"
    );
    let nodes = section(&site.read("f.html"), "all");
    assert_eq!(nodes.matches("at least 45 GB/s for peer_copy/*/size=64MiB missed 24.9").count(), 8);
    assert_eq!(nodes.matches(" 1 of 2 ").count(), 8);
    for node in site.run(&format!("{command} --format json")).json()["nodes"].as_array().unwrap() {
        assert_eq!(each(&node["limits"], "result"), ["missed", "met"]);
        assert_eq!(node["limits"][0]["min"], "45 GB/s");
        assert!(node["limits"][0]["figure"].as_str().unwrap().starts_with("24.9"));
    }
    site.run(&format!("{command} --format markdown"))
        .assert_output_contains("GB/s where the limit is at least 45 GB/s");
}

#[test]
fn one_node_is_judged_alone_by_algbw_busbw_or_time() {
    let site = Site::new();
    site.write("n.log", nccl_log(&["oak"], 1.0, 1));
    for (bound, code) in [
        ("min = '195 GB/s'", 0),
        ("min = '205 GB/s'", 1),
        ("min_busbw = '295 GB/s'", 0),
        ("min_busbw = '305 GB/s'", 1),
        ("max = '1.4 ms'", 0),
        ("max = '1300 us'", 1),
        ("min = '195 GB/s'\nmax = '1300 us'", 1),
    ] {
        site.write("limits.toml", format!("[[limit]]\ncases = '*/size=256MiB'\n{bound}"));
        let ran = site.run("hiplab fleet n.log --limits limits.toml").assert_exit_code(code);
        assert_eq!(ran.out.contains("algbw"), bound == "min = '205 GB/s'");
    }
}

#[test]
fn a_miss_within_the_noise_is_no_failure_and_great_noise_is_no_pass() {
    let site = Site::new();
    site.write("limits.toml", "[[limit]]\ncases = 'ping'\nmax = '20 us'");
    for (times, code, words) in [
        ([20.1, 20.2, 20.3, 20.2], 1, "where the limit is at most 20 us"),
        ([19.6, 20.6, 19.8, 20.8], 0, "by less than its runs' noise, it misses"),
        ([15.0, 30.0, 16.0, 31.0], 4, "vary too much to tell"),
        ([12.0, 28.0, 13.0, 29.0], 4, "vary too much to tell"),
        ([20.0; 4], 0, "1 fine"),
        ([0.02; 4], 0, "see that its unit is right"),
        ([30.0, 90.0, 40.0, 200.0], 1, "where the limit is"),
    ] {
        site.write("runs", times.map(|time| format!("{{\"ping\": [{}]}}\n", time * 1e3)).concat());
        site.run("hiplab fleet runs --limits limits.toml")
            .assert_exit_code(code)
            .assert_output_contains(words);
    }
}

#[test]
fn a_limit_that_matches_no_measured_case_is_never_a_pass() {
    let site = Site::new();
    record_nodes(&site, "day", 3, |_| node());
    for (limits, words) in [
        (format!("{LINKS}{}", LINKS.replace("peer", "pear")), "`pear_copy/*/size=64MiB` matches no case"),
        (LINKS.replace("min", "min_busbw"), "matches no measured case that has a busbw"),
    ] {
        site.write("limits.toml", limits);
        site.run("hiplab fleet day --limits limits.toml")
            .assert_exit_code(4)
            .assert_output_contains(words)
            .assert_output_contains("3 not judged");
    }
    site.write("limits.toml", LINKS);
    node().without("peer_copy").record(&site, "day/n1.json", "--machine n1 --hardware '8 x G'");
    assert!(
        only_finding(&site, "fleet day --limits limits.toml")
            .starts_with("n1: it measured nothing for the limit")
    );

    Figures(vec![("peer_copy/a/size=64MiB".into(), 0.0)]).record(&site, "skipped.json", "");
    site.run("hiplab fleet skipped.json --limits limits.toml")
        .assert_exit_code(4)
        .assert_output_contains("matches no measured case");
    node().slowed(&["src=1/dst=2"], 0.0).record(&site, "skipped.json", "");
    site.run("hiplab fleet skipped.json --limits limits.toml")
        .assert_exit_code(4)
        .assert_output_contains("it skipped some of the links");
}

#[test]
fn a_link_that_misses_its_limit_and_is_unlike_its_peers_is_one_finding() {
    let site = Site::new();
    site.write("limits.toml", LINKS);
    record_nodes(&site, "day", 3, |n| node().slowed(&["src=5/dst=2"], if n == 1 { 2.0 } else { 1.0 }));
    let finding = only_finding(&site, "fleet day --limits limits.toml");
    assert!(
        finding.starts_with("n1: the link GPU 5 → GPU 2, 2")
            && finding.contains("at least 45 GB/s")
            && finding.contains("more time than its peers"),
        "{finding}"
    );
}

#[test]
fn written_limits_pass_healthy_nodes_and_leave_out_a_sick_one() {
    let site = Site::new();
    record_nodes(&site, "good", 4, |n| node().slowed(&["src=5/dst=2"], if n == 1 { 2.0 } else { 1.0 }));
    site.run("hiplab fleet good --write-limits l.toml")
        .assert_exit_code(1)
        .assert_output_contains("wrote 308 limits to l.toml, from 3 nodes");
    for (figures, code) in [
        (node().slowed(&["peer_copy"], 1.08), 0),
        (node().slowed(&["d2h"], 1.6).slowed(&["h2d"], 1.28), 0),
        (node().slowed(&["peer_copy"], 1.13), 1),
        (node().slowed(&["d2h"], 2.0), 1),
        (node().without("src=1/dst=2"), 4),
    ] {
        figures.record(&site, "new.json", "--machine new --hardware '8 x G'");
        site.run("hiplab fleet new.json --limits l.toml").assert_exit_code(code);
    }
    site.run("hiplab fleet good/n0.json --write-limits l.toml --margin 5%").assert_exit_code(0);
    node().slowed(&["d2h"], 1.08).record(&site, "new.json", "--machine new --hardware '8 x G'");
    let result = site.run("hiplab fleet new.json --limits l.toml --format json").assert_exit_code(1).json();
    assert!(summaries(&result)[0].starts_with("new: the host link of GPU 0"), "{:?}", summaries(&result));

    site.write("l.toml", site.read("l.toml") + LINKS);
    site.run("hiplab fleet good --write-limits l.toml")
        .assert_exit_code(2)
        .assert_output_contains("has been edited");
    site.write("mine.toml", LINKS);
    site.run("hiplab fleet good --write-limits mine.toml")
        .assert_exit_code(2)
        .assert_output_contains("would overwrite");
    site.run("hiplab fleet good --limits mine.toml --html mine.toml")
        .assert_exit_code(2)
        .assert_output_contains("would overwrite");
    assert_eq!(site.read("mine.toml"), LINKS);
    site.run("hiplab fleet good/n1.json --write-limits none.toml")
        .assert_exit_code(2)
        .assert_output_contains("no node is fine");
    node().record(&site, "good/n1.json", "--machine n1 --hardware '8 x H'");
    site.run("hiplab fleet good --write-limits none.toml")
        .assert_exit_code(2)
        .assert_output_contains("write a file for each");
    assert!(site.files("none.toml").is_empty());
}

#[test]
fn each_limit_of_the_mi300x_example_matches_cases_of_the_default_profile() {
    let site = Site::new();
    let example = std::fs::read_to_string(crate::support::repository("docs/limits/mi300x.toml")).unwrap();
    let globs = example.lines().filter_map(|line| line.strip_prefix("cases = "));
    let listed = globs.map(|glob| {
        site.run(&format!("hiplab list {glob} --lib-dir $STANDIN")).assert_exit_code(0).out.lines().count()
    });
    assert_eq!(listed.collect::<Vec<_>>(), [16, 56, 1, 1]);
    node().record(&site, "n.json", "");
    site.run("hiplab fleet n.json --limits $REPO/docs/limits/mi300x.toml")
        .assert_exit_code(4)
        .assert_output_contains("4 limits");
}
