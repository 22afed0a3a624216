//! Slowdowns that hiplab.toml accepts.

use crate::ab::repository_with_a_regression;
use crate::support::{Site, each, sweep};

const ACCEPT: &str =
    "[[accept]]\ncases = 'copy/*=1MiB'\nup_to = '30%'\nreason = 'fences the copy, <b>@all</b>'\n";

/// `head.json` is 20% slower at 1 MiB.
fn site(configuration: &str) -> Site {
    let site = Site::new();
    sweep("copy").record(&site, "base.json", "");
    sweep("copy").slowed(&["=1MiB"], 1.2).record(&site, "head.json", "");
    site.write("hiplab.toml", configuration);
    site
}

#[test]
fn an_accepted_slowdown_passes_and_every_format_shows_why() {
    let site = site(&format!("{ACCEPT}until = 2999-01-31"));
    for format in ["table", "json", "markdown", "junit"] {
        site.run(&format!("hiplab compare base.json head.json --format {format}"))
            .assert_exit_code(0)
            .assert_output_contains("accepted up to 30% until 2999-01-31: fences the copy");
    }
    site.run("hiplab compare base.json head.json --format markdown")
        .assert_output_excludes("<b>")
        .assert_output_excludes("@all");
    let page = site.read("reports/index.html");
    assert!(page.contains("fences the copy") && !page.contains("<b>@all"));
    let result = site.run("hiplab compare base.json head.json --format json").json();
    assert_eq!(each(&result["cases"], "verdict").iter().filter(|&&each| each == "accepted").count(), 1);
}

#[test]
fn it_covers_nothing_beyond_its_bound_its_last_day_or_its_cases() {
    let entries = [
        (ACCEPT.replace("30%", "15%"), "some of them are slower than that"),
        (format!("{ACCEPT}until = 2020-01-31"), "that has ended"),
        (ACCEPT.replace("1MiB", "4MiB"), "slower, in 1 finding"),
        (ACCEPT.replace("copy/", "cpy/"), "cpy/*=1MiB"),
    ];
    for (entry, words) in entries {
        site(&entry)
            .run("hiplab compare base.json head.json")
            .assert_exit_code(1)
            .assert_output_contains(words);
    }
    let site = site(ACCEPT);
    sweep("copy").without("=1MiB").record(&site, "gone.json", "");
    site.run("hiplab compare base.json gone.json").assert_exit_code(3);
}

#[test]
fn bisect_calls_a_commit_with_an_accepted_slowdown_good() {
    let site = repository_with_a_regression();
    let ab = "hiplab ab --cmd 'sh bench.sh' --runs 3 --bisect --base-rev v1 --head-rev v7";
    for (bound, code) in [("30%", 0), ("10%", 1)] {
        site.write("hiplab.toml", ACCEPT.replace("/*=1MiB", "").replace("30%", bound));
        site.run(ab).assert_exit_code(code).assert_output_contains("fences the copy");
    }
}

#[test]
fn of_several_entries_the_longest_glob_decides() {
    let site = Site::new();
    sweep("copy").record(&site, "base.json", "");
    sweep("copy").slowed(&["=1MiB"], 1.4).record(&site, "head.json", "");
    for (broad, narrow, exit) in [("50%", "10%", 1), ("10%", "50%", 0)] {
        let entries = [("*", broad), ("*/size=1MiB", narrow)].map(|(cases, bound)| {
            format!("[[accept]]\ncases = '{cases}'\nup_to = '{bound}'\nreason = 'x'\n")
        });
        site.write("hiplab.toml", entries.concat());
        site.run("hiplab compare base.json head.json")
            .assert_exit_code(exit)
            .assert_output_contains(&format!("up to {narrow}"));
    }
}
