//! Controls in imported runs, the machine's change in each report, and how much a pass must decide.

use crate::support::{Figures, Site, each};

/// A host on which the link to the GPU takes `factor` times as long.
fn host(factor: f64) -> Figures {
    let cases = [
        ("device/h2d/67108864", 1.2e6 * factor),
        ("device/d2d/67108864", 1e6),
        ("probe/upload", 2e5 * factor),
    ];
    Figures(cases.map(|(id, time)| (id.to_owned(), time)).into())
}

fn site_whose_link_has_slowed(factor: f64, flags: &str) -> Site {
    let site = Site::new();
    host(1.0).record(&site, "base.json", flags);
    host(factor).record(&site, "head.json", flags);
    site
}

#[test]
fn marked_controls_excuse_a_drift_and_every_report_tells_of_it() {
    site_whose_link_has_slowed(1.08, "").run("hiplab compare base.json head.json").assert_exit_code(1);

    let site = site_whose_link_has_slowed(1.08, "--controls 'probe/*'");
    let result = site
        .run("hiplab compare base.json head.json --format json --markdown c.md")
        .assert_exit_code(0)
        .json();
    assert_eq!(each(&result["cases"], "basis"), ["runs", "excused"]);
    assert_eq!((&result["decided"], &result["drift"][0]["fails_the_gate"]), (&0.5.into(), &false.into()));
    let terminal = site.run("hiplab compare base.json head.json").out;
    for report in [terminal, site.read("c.md"), site.read("reports/index.html")] {
        for text in ["% slower than when the baseline was saved", "among 1 of 2", "enough to excuse 1 case"] {
            assert!(
                report.split_whitespace().collect::<Vec<_>>().join(" ").contains(text),
                "{text}: {report}"
            );
        }
    }
}

#[test]
fn with_a_changed_driver_the_gpus_controls_excuse_nothing() {
    let site = site_whose_link_has_slowed(1.08, "--controls 'probe/*'");
    site.edit("head.json", "head.json", |json| json["environment"]["system"]["driver"] = "7.0".into());
    site.run("hiplab compare base.json head.json")
        .assert_exit_code(1)
        .assert_output_contains("device/h2d")
        .assert_output_contains("driver has changed");
}

#[test]
fn a_team_can_require_a_share_of_decided_cases() {
    let site = site_whose_link_has_slowed(1.08, "--controls 'probe/*'");
    let compare = "hiplab compare base.json head.json";
    site.run(&format!("{compare} --min-decided 50%")).assert_exit_code(0);
    site.run(&format!("{compare} --min-decided 90%"))
        .assert_exit_code(4)
        .assert_output_contains("Only 50% of the cases were decided");
    site.run(&format!("{compare} --min-decided 101%"))
        .assert_exit_code(2)
        .assert_output_contains("0% to 100%");
    site.write("hiplab.toml", "min_decided = '90%'");
    site.run(compare).assert_exit_code(4);
    site.run(&format!("{compare} --min-decided 0%")).assert_exit_code(0);
}

#[test]
fn controls_that_only_one_side_marks_are_not_missing() {
    let site = Site::new();
    host(1.0).record(&site, "plain.json", "");
    host(1.0).record(&site, "marked.json", "--controls 'probe/*'");
    for sides in ["plain.json marked.json", "marked.json plain.json"] {
        site.run(&format!("hiplab compare {sides}"))
            .assert_exit_code(0)
            .assert_output_contains("controls on one side only");
    }
}

#[test]
fn a_large_excused_slowdown_is_no_pass_in_any_format() {
    let site = site_whose_link_has_slowed(1.4, "--controls 'probe/*'");
    let compare =
        |flags: &str| site.run(&format!("hiplab compare base.json head.json {flags}")).assert_exit_code(4);
    let result = compare("--format json").json();
    assert_eq!(
        (&result["verdict"], &result["suspected"][0]),
        (&"suspected".into(), &"device/h2d/67108864".into())
    );
    assert!(
        result["drift"][0]["summary"]
            .as_str()
            .unwrap()
            .contains("is 40% slower than when the baseline was saved")
    );

    let terminal = compare("").out;
    let first_line = terminal.lines().next().unwrap();
    assert!(
        first_line.starts_with("Suspected regression in ") && first_line.contains("40% more time"),
        "{terminal}"
    );
    assert!(first_line.ends_with(result["deciding_command"].as_str().unwrap()), "{terminal}");
    compare("--format markdown")
        .assert_output_contains("Suspected regression")
        .assert_output_excludes("No regression");
    compare("--format junit").assert_output_contains("<error");
    assert!(site.read("reports/index.html").contains("Suspected regression"));
}
