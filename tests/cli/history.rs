//! What `history` says of steps that go both ways, of several machines, and of the newest recording.

use serde_json::json;

use crate::pages::{assert_says, section};
use crate::support::{Figures, Site, each, sweep};

const SLOWER: &str = "copy/kind=0/size=4MiB";

fn record(site: &Site, figures: &Figures, commit: usize, machine: &str) {
    let flags = format!("--machine {machine} --commit c{commit} --time 2026-03-{:02}T00:00:00Z", commit + 1);
    figures.record(site, &format!("baselines/main/any/{machine}-{commit:02}.json"), &flags);
}

/// 72 series on one runner. At c9 one gets 8% slower, and 64 get 15% faster. One jumps at the last commit, one
/// stops at c13, and one creeps.
pub fn sixteen_commits() -> Site {
    let site = Site::new();
    for commit in 0..16 {
        let mut figures = Figures((0..12).flat_map(|kind| sweep(&format!("copy/kind={kind}")).0).collect());
        if commit >= 9 {
            figures.0[8..].iter_mut().for_each(|(_, time)| *time *= 0.85);
            figures = figures.slowed(&[SLOWER], 1.08);
        }
        figures = figures.slowed(&["kind=0/size=4KiB"], if commit == 15 { 1.3 } else { 1.0 });
        figures = figures.slowed(&["kind=0/size=64KiB"], 1.0 + 0.004 * commit as f64);
        record(
            &site,
            &if commit > 13 { figures.without("kind=0/size=16MiB") } else { figures },
            commit,
            "runner",
        );
    }
    site
}

#[test]
fn every_change_is_told_and_every_point_can_be_read() {
    let site = sixteen_commits();
    site.run("hiplab history --html h.html")
        .assert_exit_code(0)
        .assert_output_contains(
            "Copy, kind=0, 4 KiB on runner   30% more time in its newest recording, c15 (2026-03-16)",
        )
        .assert_output_contains("Copy, kind=0, 16 MiB on runner   not measured since c13 (2026-03-14)");
    let page = site.read("h.html");
    assert_eq!(page.matches("<details id=\"t").count(), 72);
    let changes = section(&page, "changes");
    assert_says(&changes, "% more time: Copy, kind=0, 4 MiB 64 cases with up to 15% less time");
    assert_says(&changes, "creep 2026-03-16 c0..c15 runner");
    assert!(changes.contains("not recorded") && !changes.contains("no change"), "{changes}");
    assert_says(&section(&page, "all"), "Regressions 2 slower");

    let result = site.run("hiplab history --format json").assert_exit_code(0).json();
    let all = result["series"].as_array().unwrap();
    let having = |key: &str| -> Vec<_> {
        let chosen = all.iter().filter(|series| series[key].is_object() || series[key] == true);
        chosen.map(|series| series["id"].as_str().unwrap()).collect()
    };
    assert_eq!([having("jump"), having("stopped")], [["copy/kind=0/size=4KiB"], ["copy/kind=0/size=16MiB"]]);
    let points = &all.iter().find(|series| series["id"] == SLOWER).unwrap()["points"];
    assert_eq!((each(points, "commit")[9], &points[9]["time"]), ("c9", &json!("2026-03-10T00:00:00Z")));
    assert!((points[9]["ns"].as_f64().unwrap() / (86e3 * 1.08) - 1.0).abs() < 0.005, "{points}");
}

#[test]
fn one_commit_on_three_runners_is_one_step() {
    let site = Site::new();
    for (commit, machine) in (0..12).flat_map(|commit| ["a", "b", "c"].map(|machine| (commit, machine))) {
        record(
            &site,
            &sweep("copy").slowed(&["=1MiB"], if commit >= 6 { 1.2 } else { 1.0 }),
            commit,
            machine,
        );
    }
    let result = site.run("hiplab history --format json --html h.html").assert_exit_code(0).json();
    assert_eq!(result["events"].as_array().unwrap().len(), 1, "{}", result["events"]);
    assert_eq!(result["events"][0]["machines"], json!(["a", "b", "c"]));
    assert_eq!(section(&site.read("h.html"), "changes").matches("c5..c6").count(), 1);
}

#[test]
fn points_from_before_a_case_changed_its_work_are_said_to_be_left_out() {
    let site = Site::new();
    for commit in 0..8 {
        record(&site, &sweep("copy").slowed(&[], if commit >= 5 { 2.0 } else { 1.0 }), commit, "runner");
        let file = format!("baselines/main/any/runner-{commit:02}.json");
        site.edit(&file, &file, |json| {
            let cases = json["cases"].as_array_mut().unwrap().iter_mut().filter(|_| commit >= 5);
            cases.for_each(|case| case["case"]["work"]["revision"] = 1.into());
        });
    }
    site.run("hiplab history --html h.html").assert_exit_code(0).assert_output_contains("0 steps");
    assert_says(
        &section(&site.read("h.html"), "all"),
        "leaves out 5 of the points; the case then did other work",
    );
}

#[test]
fn a_commit_that_is_deployed_again_steps_again() {
    let site = Site::new();
    for day in 0..24 {
        let is_bad = day / 6 % 2 == 1;
        let flags =
            format!("--commit {} --time 2026-03-{:02}T00:00:00Z", if is_bad { "b" } else { "a" }, day + 1);
        sweep("copy").slowed(&[], if is_bad { 1.2 } else { 1.0 }).record(
            &site,
            &format!("days/{day}.json"),
            &flags,
        );
    }
    site.run("hiplab history days").assert_exit_code(0).assert_output_contains("3 steps");
}

#[test]
fn cases_that_take_turns_have_not_stopped_and_a_short_series_is_not_steady() {
    let site = Site::new();
    for commit in 0..9 {
        let mut figures = sweep(["even", "odd"][commit % 2]);
        figures.0.extend((commit >= 7).then(|| ("late".to_owned(), 1e3 * commit as f64)));
        record(&site, &figures, commit, "runner");
    }
    site.run("hiplab history --html h.html").assert_exit_code(0).assert_output_excludes("stopped");
    assert_says(&section(&site.read("h.html"), "all"), "12 steady 1 too short");
}

#[test]
fn recordings_of_other_cases_do_not_excuse_a_later_loss() {
    let site = Site::new();
    for commit in 0..14 {
        let (is_filtered, is_lost) = ((2..8).contains(&commit), commit >= 10);
        let mut figures = sweep("kept");
        figures.0.extend((!is_filtered && !is_lost).then(|| ("lost".to_owned(), 1e3 + commit as f64)));
        record(&site, &figures, commit, "runner");
        if is_filtered {
            let file = format!("baselines/main/any/runner-{commit:02}.json");
            site.edit(&file, &file, |json| json["selection"]["globs"] = json!(["kept/*"]));
        }
    }
    site.run("hiplab history").assert_exit_code(0).assert_output_contains("not measured since c9");
}

#[test]
fn a_slowdown_that_was_repaired_is_no_regression() {
    let site = Site::new();
    for commit in 0..18 {
        let [repaired, halved] = [[1.0, 1.2, 1.0], [1.0, 1.2, 1.1]].map(|levels| levels[commit / 6]);
        let figures = sweep("copy").slowed(&["KiB"], repaired).slowed(&["=64MiB"], halved);
        record(&site, &figures, commit, "runner");
    }
    site.run("hiplab history --html h.html").assert_exit_code(0);
    let page = site.read("h.html");
    assert_says(&page, "1 of 6 series has become slower");
    assert_says(&section(&page, "all"), "1 slower 2 recovered 3 steady");
}
