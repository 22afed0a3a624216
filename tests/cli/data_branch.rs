//! `baseline push` and `pull`, with a remote in a local directory.

use crate::left_out::truncate;
use crate::stored::save;
use crate::support::{Site, sweep};

/// A project whose `main` is pushed, with two recordings in its store.
fn project() -> Site {
    let site = Site::new();
    site.write("tests/data/case.json", "{}");
    site.run(
        "git init -q --bare -b main .state/remote && git init -q -b main && git remote add origin $PWD/.state/remote \
         && git add tests && git commit -qm first && git push -q origin main main:release",
    )
    .assert_exit_code(0);
    (0..2).for_each(|day| save(&site, &sweep("copy"), day, ""));
    site
}

#[test]
fn a_source_branch_is_neither_pushed_to_nor_pulled_from() {
    let site = project();
    site.run("git branch unpublished").assert_exit_code(0);
    let references = site.run("git ls-remote origin").out;
    for line in
        ["push --branch main", "pull --branch main", "push --branch release", "push --branch unpublished"]
    {
        site.run(&format!("hiplab baseline {line}"))
            .assert_exit_code(2)
            .assert_output_contains("the project's own")
            .assert_output_contains("--force");
    }
    assert_eq!(site.run("git ls-remote origin").out, references);
    site.run("hiplab baseline push --branch main --force")
        .assert_exit_code(0)
        .assert_output_contains("pushed 2");
    site.run("hiplab baseline pull --branch main --store new").assert_exit_code(2);
    site.run("hiplab baseline pull --branch main --store new --force")
        .assert_exit_code(0)
        .assert_output_contains("pulled 2");
    assert_eq!(site.files("new/*"), [site.path("new/main")]);
}

#[test]
fn a_misspelt_store_or_branch_is_not_taken_for_nothing_new() {
    let site = project();
    site.run("hiplab baseline pull").assert_exit_code(0).assert_output_contains("no branch `hiplab-data`");
    site.run("hiplab baseline pull --branch nightly")
        .assert_exit_code(0)
        .assert_output_contains("no branch `nightly`");
    site.run("hiplab baseline push --store baseline")
        .assert_exit_code(2)
        .assert_output_contains("no baselines in baseline ");
    site.run("hiplab baseline push")
        .assert_exit_code(0)
        .assert_output_contains("starts the branch `hiplab-data`");
    site.run("hiplab baseline pull --branch hiplab-dta")
        .assert_exit_code(2)
        .assert_output_contains("Did you mean `hiplab-data`?");
    for name in ["HEAD", "origin/main", "refs/heads/main"] {
        site.run(&format!("hiplab baseline push --branch {name}"))
            .assert_exit_code(2)
            .assert_output_contains("a plain name");
    }
    site.run("hiplab baseline push --branch nightly")
        .assert_exit_code(0)
        .assert_output_contains("starts the branch `nightly`");
    site.run("hiplab baseline pull --branch nightly --store new")
        .assert_exit_code(0)
        .assert_output_contains("pulled 2 new recordings into new");
}

#[test]
fn a_damaged_file_is_not_pushed_and_a_pull_mends_it() {
    let site = project();
    truncate(&site, 0);
    site.run("hiplab baseline push")
        .assert_exit_code(0)
        .assert_output_contains("pushed 1")
        .assert_output_contains("/20260101T")
        .assert_output_contains("truncated");
    let whole = site.run("cat baselines/main/*/20260102T*").out;
    truncate(&site, 1);
    site.run("hiplab baseline push").assert_exit_code(2).assert_output_contains("nothing whole");
    site.run("hiplab baseline pull")
        .assert_exit_code(0)
        .assert_output_contains("mended from the branch")
        .assert_output_contains("cannot mend");
    assert_eq!(site.run("cat baselines/main/*/20260102T*").out, whole);
}

#[test]
fn a_damaged_file_on_the_branch_is_not_pulled_and_a_push_mends_it() {
    let site = project();
    site.run("cp -r baselines good").assert_exit_code(0);
    truncate(&site, 0);
    site.run("cd baselines && git init -q && git add . && git commit -qm data && git push -q ../.state/remote HEAD:hiplab-data")
        .assert_exit_code(0);
    site.run("hiplab baseline pull --store new")
        .assert_exit_code(0)
        .assert_output_contains("pulled 1")
        .assert_output_contains("/20260101T")
        .assert_output_contains("truncated");
    site.run("hiplab baseline push --store good")
        .assert_exit_code(0)
        .assert_output_contains("mended the branch's");
    site.run("hiplab baseline pull --store new")
        .assert_exit_code(0)
        .assert_output_contains("pulled 1")
        .assert_output_excludes("truncated");
    site.run("diff -r good new").assert_exit_code(0);
}
