//! Which of many files count, and that each of the others is named.

use crate::fleet::record_nodes;
use crate::stored::save;
use crate::support::{Site, sweep};

/// Measures two cases on the stand-in.
pub const RUN: &str = "hiplab run 'peer_copy/pattern=self/*clock=device*' $SIM --sizes 4KiB --runs 3";

/// Halves the file of `main` from a day of January, which counts from 0.
pub fn truncate(site: &Site, day: usize) {
    let [file] = &site.files(&format!("baselines/main/*/202601{:02}T*.json", day + 1))[..] else { panic!() };
    let text = std::fs::read(file).unwrap();
    std::fs::write(file, &text[..text.len() / 2]).unwrap();
}

/// `main` got faster on its last day, and `head.json` has lost that again.
fn site_with_a_regression() -> Site {
    let (site, slow) = (Site::new(), sweep("copy").slowed(&[], 1.3));
    save(&site, &slow, 0, "");
    save(&site, &slow, 1, "");
    save(&site, &sweep("copy"), 2, "");
    slow.record(&site, "head.json", "");
    site
}

#[test]
fn whatever_lies_beside_recordings_is_named_and_no_pipe_is_waited_for() {
    let site = Site::new();
    sweep("copy").record(&site, "base.json", "");
    sweep("copy").record(&site, "day/r.json", "");
    site.run("hiplab baseline save main base.json").assert_exit_code(0);
    site.write("day/slow.log", sweep("copy").slowed(&[], 2.0).lines(10, 1));
    // These sort before the recording.
    ["day/a.json", "day/b.json"].iter().for_each(|file| site.write(file, "{\"other\": \"tool\"}"));
    site.run("mkfifo day/pipe.json; mkdir day/more; cp -a day/[abmps]* baselines/main/*/")
        .assert_exit_code(0);
    for (verb, code) in [
        ("compare base.json day --format json", 0),
        ("compare day base.json --format markdown", 0),
        ("compare main day/r.json", 0),
        ("report day", 0),
        ("report main", 0),
        ("fleet day --format json", 4),
        ("history --format json", 0),
    ] {
        let result = site.run(&format!("timeout 120 hiplab {verb}")).assert_exit_code(code).out;
        for name in ["5 other files", "/slow.log", "/a.json", "/pipe.json", "/more"] {
            assert!(result.contains(name), "`{verb}` does not name {name}:\n{result}");
        }
    }
    site.run("timeout 120 hiplab baseline save other day")
        .assert_exit_code(0)
        .assert_output_contains("day/slow.log");
    site.run("cp base.json baselines/main; hiplab history --html h.html")
        .assert_exit_code(0)
        .assert_output_contains("baselines/main/base.json");
    assert!(site.read("h.html").contains("slow.log"));
}

#[test]
fn a_pipe_among_single_runs_is_named() {
    let site = Site::new();
    sweep("copy").record(&site, "base.json", "");
    for run in 0..3 {
        site.write("run.jsonl", sweep("copy").slowed(&[], 1.5).lines(1, run));
        site.run(&format!("hiplab import run.jsonl --out runs/{run}.json")).assert_exit_code(0);
    }
    site.run("mkfifo runs/pipe.json; timeout 120 hiplab compare base.json runs")
        .assert_exit_code(1)
        .assert_output_contains("10 and 3 runs")
        .assert_output_contains("runs/pipe.json is not read, since it is not a regular file");
}

#[test]
fn a_pipe_that_is_named_is_read() {
    let site = Site::new();
    sweep("copy").record(&site, "a.json", "");
    sweep("copy").slowed(&[], 1.2).record(&site, "b.json", "");
    site.run("timeout 120 bash -c 'hiplab compare <(cat a.json) <(cat b.json)'").assert_exit_code(1);
    for (verb, code) in [("report", 0), ("baseline save main", 0), ("fleet", 4)] {
        site.run(&format!("timeout 120 bash -c 'hiplab {verb} <(cat a.json)'")).assert_exit_code(code);
    }
}

#[test]
fn a_fleet_names_its_other_files_and_finds_an_unreadable_one() {
    let site = Site::new();
    ["before", "after"].iter().for_each(|side| record_nodes(&site, side, 3, |_| sweep("copy")));
    site.write("after/slurm-7.out", "done");
    site.edit("after/n1.json", "after/n1.json", |json| json["notes"] = vec!["its log is cut"].into());
    for verb in ["compare before after", "fleet after"] {
        site.run(&format!("hiplab {verb}"))
            .assert_exit_code(0)
            .assert_output_contains("after/slurm-7.out")
            .assert_output_contains("n1: its log is cut");
    }
    site.run("hiplab report after/n1.json").assert_exit_code(0).assert_output_contains("its log is cut");
    assert!(site.read("reports/index.html").contains("its log is cut"));

    site.write("after/n3.json", "");
    let finding = "after/n3.json: it cannot be read: the file is empty";
    site.run("hiplab fleet after")
        .assert_exit_code(1)
        .assert_output_contains(finding)
        .assert_output_contains("3 fine");
    site.run("hiplab compare before after").assert_exit_code(3).assert_output_contains(finding);
}

#[test]
fn the_latest_recording_is_the_one_last_measured_and_is_named() {
    let site = Site::new();
    site.run(&format!("{RUN} && hiplab baseline save main && {RUN}")).assert_exit_code(0);
    site.run("hiplab compare")
        .assert_exit_code(0)
        .assert_output_contains("the latest recording: reports/recordings/2");
    site.run(&format!("STANDIN_SLOW=0-0:2 {RUN} --out after.json")).assert_exit_code(0);
    for (verb, code) in [("compare", 1), ("report", 0), ("comment --dry-run", 0), ("baseline save b", 0)] {
        site.run(&format!("hiplab {verb}"))
            .assert_exit_code(code)
            .assert_output_contains("the latest recording: after.json");
    }
    site.run("rm after.json; hiplab compare")
        .assert_exit_code(4)
        .assert_output_contains("after.json, and is no longer there");
    site.run(&format!("{RUN} && hiplab compare")).assert_exit_code(0);
}

#[test]
fn a_file_time_in_the_future_hides_no_recording() {
    let site = Site::new();
    site.run(&format!("{RUN} && hiplab baseline save main && {RUN}")).assert_exit_code(0);
    site.run("touch -d 2099-01-01 reports/recordings/*").assert_exit_code(0);
    site.run(&format!("STANDIN_SLOW=0-0:2 {RUN} && hiplab compare")).assert_exit_code(1);
}

#[test]
fn a_recording_from_the_future_does_not_rule() {
    let site = site_with_a_regression();
    sweep("copy").slowed(&[], 1.3).record(&site, "future.json", "--time 2099-01-01T00:00:00Z");
    site.run("hiplab baseline save main future.json")
        .assert_exit_code(2)
        .assert_output_contains("in the future")
        .assert_output_contains("--force");
    site.run("hiplab baseline save main future.json --force")
        .assert_exit_code(0)
        .assert_output_contains("in the future");
    site.run("hiplab baseline prune main --keep 1").assert_exit_code(0);
    for base in ["main", "baselines/main/*"] {
        site.run(&format!("hiplab compare {base} head.json"))
            .assert_exit_code(1)
            .assert_output_contains("dated 2099-01-01, in the future");
    }
    site.run("hiplab baseline list").assert_exit_code(0).assert_output_contains("of 2026-01-03");
}

#[test]
fn a_copy_of_an_old_file_does_not_rule() {
    let site = site_with_a_regression();
    site.run("cd baselines/main/* && cp 20260101T* backup.json").assert_exit_code(0);
    site.run("hiplab compare main head.json")
        .assert_exit_code(1)
        .assert_output_contains("backup.json: it is a copy of");
    site.run("hiplab history").assert_exit_code(0).assert_output_contains("over 3 recordings");
    site.run("rm baselines/main/*/20260101T*; hiplab compare main head.json").assert_exit_code(1);
    site.run("hiplab baseline prune main --keep 1 && hiplab compare main head.json").assert_exit_code(1);
}

#[test]
fn a_damaged_old_file_is_named_and_stops_nothing() {
    let site = site_with_a_regression();
    truncate(&site, 0);
    let check = RUN.replace("hiplab run", "check");
    for (verb, code) in [
        ("compare main head.json", 1),
        ("compare baselines/main/* head.json", 1),
        ("history", 0),
        ("baseline show", 0),
        ("baseline prune main --keep 1", 0),
        // The baseline is of other hardware.
        (&check, 4),
    ] {
        site.run(&format!("hiplab {verb}"))
            .assert_exit_code(code)
            .assert_output_contains("/20260101T")
            .assert_output_contains("truncated");
    }
    assert_eq!(site.files("baselines/main/*/20260101T*").len(), 1);
}

#[test]
fn no_older_recording_decides_in_place_of_a_damaged_one() {
    let site = site_with_a_regression();
    save(&site, &sweep("copy"), 3, "--machine another");
    truncate(&site, 2);
    for base in ["main", "baselines/main/*"] {
        site.run(&format!("hiplab compare {base} head.json"))
            .assert_exit_code(2)
            .assert_output_contains("truncated")
            .assert_output_contains("remove it");
    }
    site.run("hiplab baseline save main 2.json")
        .assert_exit_code(0)
        .assert_output_contains("replaces a damaged file");
    truncate(&site, 3);
    site.run("hiplab compare main head.json").assert_exit_code(1).assert_output_contains("/20260104T");
}
