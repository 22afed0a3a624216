//! hiplab.toml: how it is read, and what a result says of it.

use serde_json::json;

use crate::support::{Site, sweep};

/// `a.json`, and `b.json` in which one case takes 27% more time.
fn site() -> Site {
    let site = Site::new();
    sweep("copy").record(&site, "a.json", "--machine one");
    sweep("copy").slowed(&["=1MiB"], 1.27).record(&site, "b.json", "--machine one");
    site
}

#[test]
fn a_configuration_is_read_from_a_pipe_and_however_short() {
    let site = site();
    let piped =
        |text: &str| site.run(&format!("printf '{text}' | hiplab compare a.json b.json --config /dev/stdin"));
    piped("threshold = \"40%%\"").assert_exit_code(0);
    piped("garbage").assert_exit_code(2).assert_output_contains("/dev/stdin: line 1");
    piped("")
        .assert_exit_code(1)
        .assert_output_contains("--config \"${CONFIG_FILE:?}\"")
        .assert_output_contains("first set CONFIG_FILE to a file");
    site.run("hiplab compare a.json b.json --config /dev/null")
        .assert_exit_code(1)
        .assert_output_contains("--config /dev/null");
    for (text, code) in [("x", 2), ("", 1), ("\n \n\n\n\n", 1)] {
        site.write("hiplab.toml", text);
        site.run("hiplab compare a.json b.json").assert_exit_code(code);
    }
}

#[test]
fn a_glob_that_matches_no_case_gets_a_warning() {
    let site = site();
    site.write("hiplab.toml", "ignore = ['*=4KiB', 'cpoy']\n[thresholds]\n'*=1MB' = '40%'\n'*=4MiB' = '2%'");
    let warnings = [
        "`cpoy` under ignore in the configuration matches no case here",
        "`*=1MB` under [thresholds] in the configuration matches no case here",
    ];
    let compare = "hiplab compare a.json b.json";
    assert_eq!(
        site.run(&format!("{compare} --format json")).assert_exit_code(1).json()["warnings"],
        json!(warnings)
    );
    site.run(&format!("{compare} --markdown c.md"))
        .assert_output_contains(warnings[0])
        .assert_output_contains(warnings[1]);
    for page in ["c.md", "reports/index.html"] {
        assert!(site.read(page).contains("under ignore in the configuration matches no case"), "{page}");
    }

    sweep("copy").record(&site, "before/two.json", "--machine two");
    site.run("mkdir after; cp a.json before; cp b.json after").assert_exit_code(0);
    for verb in ["fleet before", "compare before after"] {
        assert_eq!(
            site.run(&format!("hiplab {verb} --format json")).json()["notes"],
            json!(warnings),
            "{verb}"
        );
    }
}

#[test]
fn a_slowdown_within_its_threshold_is_named_with_that_threshold() {
    let site = site();
    site.write("hiplab.toml", "[thresholds]\n'*=1MiB' = '40%'");
    let (compare, note) =
        ("hiplab compare a.json b.json", "copy/size=1MiB takes 27% more time, within its threshold of 40%");
    for format in ["table", "markdown"] {
        site.run(&format!("{compare} --format {format}")).assert_exit_code(0).assert_output_contains(note);
    }
    assert!(site.read("reports/index.html").contains(note));
    site.run(&format!("{compare} --format junit"))
        .assert_output_contains("; within its threshold of 40%</system-out>");
    let result = site.run(&format!("{compare} --format json")).json();
    assert_eq!(result["notes"], json!([note]));
    let noted = result["cases"].as_array().unwrap().iter().filter(|case| !case["note"].is_null());
    assert_eq!(
        noted.map(|case| json!([case["id"], case["verdict"], case["note"]])).collect::<Vec<_>>(),
        [json!(["copy/size=1MiB", "unchanged", "within its threshold of 40%"])]
    );

    sweep("copy").slowed(&[], 1.27).record(&site, "b.json", "--machine one");
    site.run(&format!("{compare} --threshold 50%"))
        .assert_exit_code(0)
        .assert_output_contains("up to 27% more time in 1 more case");
}
