//! What a command writes over, and what it leaves behind when it fails.

use serde_json::json;

use crate::left_out::RUN;
use crate::stored::save;
use crate::support::{Site, sweep, wait_until};

/// Every case of this is skipped, since the host has no collective library.
const SKIPPED: &str = "'*transport=ccl*' --backend host --sizes 4KiB $BRIEF --runs 3";

#[test]
fn a_command_that_fails_leaves_no_earlier_result() {
    let site = Site::new();
    ["a.json", "b.json"].iter().for_each(|file| sweep("copy").record(&site, file, ""));
    for (line, code) in [
        ("compare a.json absent.json", 2),
        ("compare a.json b.json --config absent.toml", 2),
        ("compare a.json b.json --threshold much", 2),
        ("compare a.json", 4),
        ("check no_such_suite --backend host", 2),
        ("check --backend host --require-baseline", 4),
        ("ab --base-cmd true --head-cmd true", 2),
    ] {
        site.run("hiplab compare a.json b.json --markdown c.md --html=c.html").assert_exit_code(0);
        assert!(site.read("c.md").contains("No regression"));
        site.run(&format!("hiplab {line} --markdown c.md --html=c.html")).assert_exit_code(code);
        site.run("hiplab comment --file c.md --dry-run")
            .assert_exit_code(0)
            .assert_output_contains("no result")
            .assert_output_excludes("No regression");
        assert!(!site.path("c.html").exists(), "{line}");
    }
    for (line, code) in [("report absent.json", 2), ("fleet absent", 2), ("history", 4)] {
        site.run(&format!("hiplab report a.json --html c.html && hiplab {line} --html c.html"))
            .assert_exit_code(code);
        assert!(!site.path("c.html").exists(), "{line}");
    }
}

#[test]
fn a_ci_step_that_fails_early_leaves_no_earlier_result() {
    let site = Site::new();
    site.write("reports/comment.md", "No regression");
    site.run("git init -q; hiplab init github; sh .ci/hiplab.sh gate no-such-commit").assert_exit_code(128);
    assert!(!site.path("reports/comment.md").exists());
}

#[test]
fn no_output_overwrites_an_input_or_measurements() {
    let site = Site::new();
    save(&site, &sweep("copy"), 0, "");
    ["a.json", "b.json"].iter().for_each(|file| sweep("copy").record(&site, file, ""));
    site.write("logs/1.log", sweep("copy").lines(3, 1));
    site.write("hosts", "n0");
    site.write("hiplab.toml", "# mine");
    site.run("ln -s a.json link").assert_exit_code(0);
    let contents =
        || site.run("cat *.json logs/* hosts hiplab.toml baselines/main/*/*").assert_exit_code(0).out;
    let before = contents();
    for line in [
        "compare a.json b.json --html a.json",
        "compare a.json b.json --markdown logs/../b.json",
        "compare link b.json --html a.json",
        "compare a.json b.json --html 0.json",
        "compare --markdown logs/1.log b.json",
        "compare logs b.json --html logs/1.log",
        "compare a.json b.json --markdown hiplab.toml",
        "compare a.json b.json --markdown same --html ./same",
        "report a.json --html a.json",
        "fleet a.json --expect hosts --html hosts",
        "history --html baselines/main/*/*",
        "check --backend host --out new.json --html new.json",
        "run --backend host --out baselines/main/*/*",
        "import logs --out logs/1.log",
        "import logs --out baselines/main/*/*",
    ] {
        site.run(&format!("hiplab {line}"))
            .assert_exit_code(2)
            .assert_output_contains("would overwrite")
            .assert_output_contains("name another file");
        assert_eq!(contents(), before, "{line}");
    }
    site.edit("b.json", "empty.json", |json| {
        json["cases"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|case| case["outcome"] = json!({ "skipped": "no" }))
    });
    site.run("hiplab import empty.json --out a.json")
        .assert_exit_code(2)
        .assert_output_contains("nothing was measured");
    site.run("hiplab import logs --out a.json")
        .assert_exit_code(0)
        .assert_output_contains("this replaces the recording of");
}

#[test]
fn measuring_nothing_exits_4() {
    let site = Site::new();
    site.run(&format!("hiplab run {SKIPPED}"))
        .assert_exit_code(4)
        .assert_output_contains("every case was skipped");
    site.run("hiplab report")
        .assert_exit_code(4)
        .assert_output_contains("0 measured")
        .assert_output_contains("nothing was measured");
    site.run(&format!("hiplab check {SKIPPED}"))
        .assert_exit_code(4)
        .assert_output_contains("no baseline was recorded");
    site.run("hiplab verify '*transport=ccl*' --backend host")
        .assert_exit_code(4)
        .assert_output_contains("every case was skipped");
}

#[test]
fn a_good_recording_is_not_lost_to_an_empty_or_a_broken_one() {
    let site = Site::new();
    site.run(&format!("{RUN} --out r.json")).assert_exit_code(0);
    site.run(&format!("{RUN} --out r.json"))
        .assert_exit_code(0)
        .assert_output_contains("this replaces the recording of");
    let good = site.read("r.json");

    site.run(&format!("hiplab run {SKIPPED} --out r.json"))
        .assert_exit_code(4)
        .assert_output_contains("r.json still holds");
    assert_eq!(site.read("r.json"), good);

    site.run("rm .state/gpu-*").assert_exit_code(0);
    let hung = site.start(
        "STANDIN_FAULT=hang@4096 exec hiplab run 'reduce_scatter/scenario=reference/transport=ccl' \
         $SIM --sizes 8KiB --timeout 1h --out r.json",
    );
    wait_until("a worker measures", || site.files(".state/gpu-*").len() == 8 && site.workers() > 0);
    hung.signal("TERM");
    hung.finish()
        .assert_exit_code(130)
        .assert_output_contains("r.json still holds")
        .assert_output_contains("recording: reports/recordings/");
    assert_eq!(site.read("r.json"), good);

    site.run(&format!("STANDIN_FAULT=short@4096 {RUN} --out r.json"))
        .assert_exit_code(3)
        .assert_output_contains("reports/replaced/");
    site.run("hiplab report r.json").assert_exit_code(3);
    assert_eq!(site.run("cat reports/replaced/*").out, good);
}

#[test]
fn no_output_replaces_a_log_or_reaches_an_input_by_a_detour() {
    let site = Site::new();
    sweep("copy").record(&site, "a.json", "");
    site.run("cp $REPO/tests/data/imports/rows-only.log r.log; cp a.json before").assert_exit_code(0);
    site.write("mine.html", "<!DOCTYPE html><title>Why we use hiplab</title>");
    for arguments in [
        "import --out r.log a.json",
        "run --backend host --out r.log",
        "compare a.json a.json --markdown r.log",
        "compare a.json a.json --html absent/../a.json",
    ] {
        site.run(&format!("hiplab {arguments}"))
            .assert_exit_code(2)
            .assert_output_contains("would overwrite");
    }
    site.run("hiplab compare --html mine.html --bogus").assert_exit_code(2);
    site.run("test -s mine.html && cmp a.json before && cmp r.log $REPO/tests/data/imports/rows-only.log")
        .assert_exit_code(0);
}

#[test]
fn the_first_recording_is_the_latest_wherever_it_went() {
    let site = Site::new();
    site.run("hiplab run '*pair/engine=api/src=0/*clock=device*' $SIM --sizes 4KiB --runs 1 --out a.json")
        .assert_exit_code(0);
    site.run("hiplab report").assert_exit_code(0).assert_output_contains("the latest recording: a.json");
}
