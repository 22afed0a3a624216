//! Whole outputs for people, as snapshots; and that every suite and tool has plain titles.
//! `INSTA_UPDATE=always cargo test --test cli wording` writes the snapshots anew.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::{Figures, Site, eight_gpus, imitating, sweep};

const UPLOADS: &str = "stream_memcpy/dir=h2d/memory=pinned/threads=1/clock=device";
const ALL_REDUCE: &str = "all_reduce/transport=ccl/mode=distinct/devices=0-7/ranks=8/clock=host";

fn figures() -> Figures {
    let control = vec![("control/work=kernel_upload".to_owned(), 2e5)];
    Figures([sweep(UPLOADS).0, sweep(ALL_REDUCE).0, control].concat())
}

/// Compares `head`, changed by `edit`, with a baseline of the usual figures.
fn check(name: &str, head: &Figures, edit: impl FnOnce(&mut Value), code: i32) {
    let (site, flags) = (Site::new(), "--machine node7 --hardware '8 x MI300X' --controls control");
    figures().record(&site, "base.json", &format!("{flags} --commit 3f2a91c"));
    head.record(&site, "head.json", &format!("{flags} --commit 8be07d4"));
    site.edit("head.json", "head.json", edit);
    site.run("hiplab baseline save main base.json").assert_exit_code(0);
    let terminal =
        site.run("hiplab compare main head.json --no-html --markdown comment.md").assert_exit_code(code).out;
    assert_snapshots(name, &terminal, &site.read("comment.md"));
}

fn assert_snapshots(name: &str, terminal: &str, markdown: &str) {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path("../data/outputs");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| {
        insta::assert_snapshot!(format!("{name}.terminal"), terminal);
        insta::assert_snapshot!(format!("{name}.markdown"), markdown);
    });
}

#[test]
fn a_pass() {
    check("pass", &figures(), |_| {}, 0);
}

#[test]
fn a_regression() {
    let head = figures().slowed(&[UPLOADS, "MiB"], 1.14).slowed(&[ALL_REDUCE, "=4MiB"], 1.62);
    let with_a_setting = |json: &mut Value| json["environment"]["settings"]["NCCL_PROTO"] = "LL".into();
    check("regression", &head.slowed(&[ALL_REDUCE, "=4KiB"], 0.8), with_a_setting, 1);
}

#[test]
fn a_failure() {
    let failure =
        json!({ "failed": { "kind": "corrupt", "message": "rank 3 has 16 wrong bytes from byte 4096" } });
    let head = figures().without(&format!("{UPLOADS}/size=64MiB"));
    check("failure", &head, |json| json["cases"][0]["outcome"] = failure, 3);
}

#[test]
fn a_drifted_machine() {
    check("drift", &figures().slowed(&["upload"], 1.08).slowed(&[UPLOADS], 1.08), |_| {}, 0);
}

#[test]
fn a_suspected_regression() {
    check("suspected", &figures().slowed(&["upload"], 1.3).slowed(&[UPLOADS], 1.3), |_| {}, 4);
}

#[test]
fn a_fleet_with_a_slow_link_and_a_slow_collective() {
    let site = Site::new();
    for node in 1..=8 {
        let figures = Figures([eight_gpus().0, sweep(ALL_REDUCE).0].concat())
            .slowed(&["src=5/dst=2"], if node == 3 { 2.0 } else { 1.0 })
            .slowed(&[ALL_REDUCE, "=64MiB"], if node == 6 { 1.3 } else { 1.0 });
        figures.record(&site, &format!("nodes/{node}.json"), &format!("--machine node{node}"));
    }
    let [terminal, markdown] = ["table", "markdown"]
        .map(|format| site.run(&format!("hiplab fleet nodes --format {format}")).assert_exit_code(1).out);
    assert_snapshots("fleet", &terminal, &markdown);
}

/// Fails if a title has an axis as the id spells it, or if two of the cases in `file` have one title.
#[track_caller]
fn assert_plain_and_distinct(site: &Site, file: &str) {
    let result = site.run(&format!("hiplab report {file} --format json --no-html")).json();
    let mut titles = HashMap::new();
    for case in result["cases"].as_array().unwrap() {
        let (id, title) = (case["id"].as_str().unwrap(), case["title"].as_str().unwrap());
        assert!(!title.contains(['=', '_']), "{id}: {title}");
        assert_eq!(titles.insert(title, id), None, "{id} is also {title}");
    }
    assert!(!titles.is_empty());
}

#[test]
fn every_series_of_the_suites_has_a_plain_title_of_its_own() {
    let site = Site::new();
    for machine in ["mi300x", "mi300x-cpx", "radeon"] {
        let ids =
            site.run(&format!("{} hiplab list --lib-dir $STANDIN --profile full", imitating(machine))).out;
        let series: HashMap<_, _> = ids
            .lines()
            .filter_map(|line| line.split_whitespace().next()?.split("/size=").next())
            .map(|series| (series.to_owned(), 1e3))
            .collect();
        site.write("all.jsonl", Figures(series.into_iter().collect()).lines(1, 0));
        assert_plain_and_distinct(&site, "all.jsonl");
    }
}

#[test]
fn every_case_of_the_other_tools_has_a_plain_title_of_its_own() {
    let samples = "nccl-tests.log rccl-tests.csv nvbandwidth.log nvbandwidth.json bandwidthTest.log osu_bw.log \
                   p2pBandwidthLatencyTest.log rocm-bandwidth-test.log transferbench-p2p.log superbench.jsonl";
    for sample in samples.split_whitespace() {
        assert_plain_and_distinct(&Site::new(), &format!("\"$REPO/tests/data/imports/{sample}\""));
    }
}
