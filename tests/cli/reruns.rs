//! The command of a finding: it works when typed, it is whole, and it holds no secret.

use serde_json::Value;

use crate::support::{Figures, Site, each, sweep};

const LINKS: &str = "'*pair/engine=api/src=0/*clock=device*' $SIM --sizes 4KiB --runs 3";

fn first_rerun(result: &Value) -> &str {
    result["findings"][0]["rerun"].as_str().unwrap()
}

#[test]
fn the_command_has_the_heads_settings_and_gives_a_verdict() {
    let site = Site::new();
    let places = "--store 'my store' --baseline nightly";
    site.run(&format!("HIP_GONE=1 hiplab check {LINKS} {places}")).assert_exit_code(0);
    let check =
        format!("HIP_STANDIN_SLOW=0-3:1.5 hiplab check {LINKS} {places} --threshold 7% --format json");
    let result = site.run(&check).assert_exit_code(1).json();
    let rerun = first_rerun(&result);
    assert!(rerun.starts_with("env -u HIP_GONE HIP_STANDIN_SLOW=0-3:1.5 hiplab check peer_copy/"), "{rerun}");
    assert!(rerun.ends_with("--baseline nightly --store 'my store' --threshold '7%'"), "{rerun}");
    site.run(&format!("{rerun} --runs 3 $BRIEF"))
        .assert_exit_code(1)
        .assert_output_contains("1 of 1 case is slower, in 1 finding.");
}

#[test]
fn the_examples_commands_measure_its_head() {
    let compare = "hiplab compare example $REPO/reports/example/max-ctas-8.json --store $REPO/baselines";
    let result = Site::new().run(&format!("{compare} --format json")).assert_exit_code(1).json();
    for rerun in each(&result["findings"], "rerun") {
        assert!(rerun.starts_with("NCCL_MAX_CTAS=8 hiplab check "), "{rerun}");
    }
}

#[test]
fn an_imports_command_explains_its_placeholders_and_works_once_they_are_set() {
    let site = Site::new();
    let figures = sweep("peer_copy/src=0/dst=1");
    site.write("old", figures.lines(5, 1));
    site.write("new", figures.slowed(&["=1MiB"], 1.3).lines(5, 2));
    for format in ["table", "markdown"] {
        site.run(&format!("hiplab compare old new --format {format}"))
            .assert_exit_code(1)
            .assert_output_contains("first set BASE_COMMAND to");
    }
    assert!(site.read("reports/index.html").contains("first set BASE_COMMAND to"));
    let result = site.run("hiplab compare old new --format json").json();
    let rerun = first_rerun(&result);
    assert_eq!(
        rerun,
        r#"hiplab ab peer_copy/src=0/dst=1/size=1MiB --base-cmd "${BASE_COMMAND:?}" --head-cmd "${HEAD_COMMAND:?}""#
    );
    site.run(rerun).assert_output_contains("BASE_COMMAND").assert_output_excludes("regression");
    site.run(&format!("BASE_COMMAND='head -1 old'; HEAD_COMMAND='head -1 new'; {rerun}"))
        .assert_exit_code(1)
        .assert_output_contains("1 of 1 case is slower, in 1 finding.");
}

#[test]
fn nothing_that_is_published_holds_a_users_command() {
    let site = Site::new();
    site.write("old", sweep("copy").lines(1, 1));
    site.write("new", sweep("copy").slowed(&[], 1.3).lines(1, 2));
    let secrets =
        r#"-u bob:hush1 --password "my hush2" -H "Authorization: token hush3" '{"token":"hush4"}' hush5"#;
    site.write(".state/works", format!("cat new; : {secrets}"));
    site.write(".state/fails", format!("false {secrets}"));
    let ab =
        "NCCL_ACCESSKEY=hush6 hiplab ab --head-env NCCL_X_DSN=bob:hush7@db --base-cmd 'cat old' --runs 3";
    for (command, code) in [("works", 1), ("fails", 3)] {
        for format in ["table", "json", "junit"] {
            let ran = site
                .run(&format!(
                    "{ab} --head-cmd \"$(cat ~/{command})\" --markdown reports/c.md --format {format}"
                ))
                .assert_exit_code(code)
                .assert_output_excludes("hush");
            assert!(format == "junit" || ran.out.contains("may hold a secret and so is in no report"));
        }
        site.run("grep -r hush reports").assert_exit_code(1);
        let comment = site.read("reports/c.md");
        assert!(
            comment.contains(r#"--head-cmd "${HEAD_COMMAND:?}""#) && comment.contains("may hold a secret")
        );
        assert!(site.read("reports/index.html").contains("may hold a secret"));
    }
}

#[test]
fn a_path_with_a_build_id_is_kept() {
    let site = Site::new();
    let directory = "/builds/3f2a91c8be07d45a6c1e9f0b2d4c6a8e0f1b3d5a/lib";
    site.write("old", sweep("copy").lines(1, 1));
    site.write("new", sweep("copy").slowed(&[], 1.3).lines(1, 2));
    let ab = "hiplab ab --base-cmd 'cat old' --head-cmd 'LD_PRELOAD=libccl.so cat new' --runs 3";
    let flags = format!("--head-env PLUGINS={directory} --head-lib-dir .{directory}");
    site.run(&format!(
        "mkdir -p .{directory}; c++ -shared -x c++ /dev/null -o .{directory}/libccl.so; {ab} {flags}"
    ))
    .assert_exit_code(1)
    .assert_output_contains(&flags)
    .assert_output_excludes("(hidden)");
}

#[test]
fn a_long_command_is_whole_or_said_to_be_left_out() {
    let site = Site::new();
    for (length, in_text, on_page) in [(500, true, true), (3000, false, true), (12_000, false, false)] {
        let figures = Figures(vec![(format!("copy/{}", "a".repeat(length)), 1000.0)]);
        figures.record(&site, "base.json", "");
        figures.slowed(&[], 1.5).record(&site, "head.json", "");
        let compare = |format| {
            site.run(&format!("hiplab compare base.json head.json --format {format}")).assert_exit_code(1)
        };
        let result = compare("json").json();
        let rerun = first_rerun(&result);
        assert!(rerun.len() > length);
        for text in [compare("table").out, compare("markdown").out] {
            assert_eq!((text.contains(rerun), text.contains("hiplab ab")), (in_text, in_text), "{text}");
            assert_eq!(text.contains("--format json"), !in_text, "{text}");
        }
        let page = site.read("reports/index.html");
        assert_eq!(
            (page.contains("HEAD_COMMAND:?}"), page.contains("too long for this page")),
            (on_page, !on_page)
        );
    }
}
