//! A save or a prune never takes a baseline's good figures away unasked.

use serde_json::json;

use crate::left_out::RUN;
use crate::stored::save;
use crate::support::{Site, sweep};

/// `main` has six good cases, which `skips.json`, `lacks.json` and `single.json` would each weaken.
fn site_with_weak_recordings() -> Site {
    let site = Site::new();
    save(&site, &sweep("copy"), 0, "");
    sweep("copy").slowed(&["=4KiB"], 1.5).record(&site, "head.json", "");
    sweep("copy").record(&site, "whole.json", "");
    site.edit("whole.json", "skips.json", |json| {
        json["cases"][0]["outcome"] = json!({ "skipped": "no RCCL" })
    });
    sweep("copy").without("=4KiB").record(&site, "lacks.json", "");
    site.write("single.jsonl", sweep("copy").lines(1, 1));
    site.run("hiplab import single.jsonl --out single.json").assert_exit_code(0);
    site
}

const WEAK: [(&str, &str); 3] = [
    ("skips.json", "not measured: no RCCL"),
    ("lacks.json", "4KiB (absent)"),
    ("single.json", "1 run in place of 10"),
];

#[test]
fn a_save_that_weakens_is_refused_but_only_where_there_is_something_to_lose() {
    let site = site_with_weak_recordings();
    for (file, why) in WEAK {
        site.run(&format!("hiplab baseline save main {file}"))
            .assert_exit_code(2)
            .assert_output_contains(why)
            .assert_output_contains("--force");
        for _ in 0..2 {
            site.run(&format!("hiplab baseline save only-{} {file}", &file[..5])).assert_exit_code(0);
        }
    }
    site.run("hiplab compare main head.json").assert_exit_code(1);
    sweep("copy").without("=4KiB").record(&site, "older.json", "--time 2025-01-01T00:00:00Z");
    site.run("hiplab baseline save main older.json").assert_exit_code(0).assert_output_excludes("weakens");
    site.run("hiplab baseline save only-singl whole.json")
        .assert_exit_code(0)
        .assert_output_excludes("weakens");
}

#[test]
fn a_forced_save_says_so_and_prune_keeps_the_better_figures() {
    for (file, why) in WEAK {
        let site = site_with_weak_recordings();
        site.run(&format!("hiplab baseline save main {file} --force"))
            .assert_exit_code(0)
            .assert_output_contains(why);
        site.run("hiplab baseline prune main --keep 1")
            .assert_exit_code(0)
            .assert_output_contains("better figures")
            .assert_output_contains("--force");
        assert_eq!(site.files("baselines/main/*/*").len(), 2);
        site.run("hiplab baseline prune main --keep 1 --force")
            .assert_exit_code(0)
            .assert_output_contains("removed");
        assert_eq!(site.files("baselines/main/*/*").len(), 1);
    }
}

#[test]
fn a_case_that_the_baseline_stopped_measuring_is_named() {
    let site = site_with_weak_recordings();
    site.run("hiplab baseline save main lacks.json --force").assert_exit_code(0);
    site.run("hiplab compare main head.json")
        .assert_exit_code(0)
        .assert_output_contains("stopped measuring 1 case, such as copy/size=4KiB");
}

#[test]
fn a_new_machine_cannot_hide_what_three_others_measured() {
    let (site, part) = (Site::new(), sweep("copy").without("=4KiB"));
    (0..6).for_each(|day| save(&site, &sweep("copy"), day, &format!("--machine m{day}")));
    part.record(&site, "part.json", "--machine new");
    site.run("hiplab baseline save main part.json")
        .assert_exit_code(2)
        .assert_output_contains("4KiB (absent)");
}

#[test]
fn a_case_that_the_suites_removed_is_retired_with_a_note() {
    let site = Site::new();
    site.run(&format!("{RUN} && hiplab baseline save main && {RUN} --out new.json")).assert_exit_code(0);
    site.edit("new.json", "new.json", |json| drop(json["cases"].as_array_mut().unwrap().pop()));
    site.run("hiplab baseline save main new.json")
        .assert_exit_code(0)
        .assert_output_contains("retires 1 case");
    site.run("hiplab baseline prune main --keep 1").assert_exit_code(0).assert_output_contains("removed");
}

#[test]
fn a_save_of_an_older_recording_says_that_it_does_not_decide() {
    let (site, slow) = (Site::new(), sweep("copy").slowed(&[], 1.3));
    save(&site, &sweep("copy"), 9, "");
    slow.record(&site, "head.json", "");
    slow.record(&site, "old.json", "--time 2026-01-02T00:00:00Z");
    let dates = "dated 2026-01-02 00:00:00 UTC, and the baseline has a later recording, of 2026-01-10";
    site.run("hiplab baseline save main old.json")
        .assert_exit_code(0)
        .assert_output_contains(dates)
        .assert_output_contains("joins the history");
    site.run("hiplab compare main head.json").assert_exit_code(1);

    slow.record(&site, "other.json", "--time 2026-01-02T00:00:00Z --machine other");
    site.run("hiplab baseline save main other.json")
        .assert_exit_code(0)
        .assert_output_contains(dates)
        .assert_output_contains("newest of its own machine");

    site.run("hiplab import old.json --time 2026-01-11T00:00:00Z --out new.json").assert_exit_code(0);
    site.run("hiplab baseline save main new.json")
        .assert_exit_code(0)
        .assert_output_excludes("later recording");
    site.run("hiplab compare main head.json").assert_exit_code(0);
}

#[test]
fn a_case_that_most_runs_lack_weakens_the_baseline() {
    let site = Site::new();
    site.write("whole", sweep("copy").lines(10, 1));
    site.write("part", sweep("copy").lines(3, 2) + &sweep("copy").without("=4KiB").lines(7, 3));
    site.run("hiplab baseline save main whole").assert_exit_code(0);
    site.run("hiplab baseline save main part")
        .assert_exit_code(2)
        .assert_output_contains("3 runs in place of 10");
}
