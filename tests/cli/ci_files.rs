//! What `init` writes: valid, and working when its steps are run.

use crate::ab::repository_with_a_regression;
use crate::support::{Site, needs_program, repository};

#[test]
fn the_workflows_pass_actionlint_whatever_the_commands_hold() {
    if !needs_program("actionlint") {
        return;
    }
    for flags in ["", "--stored --source https://example.org/x.git --cmd 'a: \"$b\" # c' --runner gpu"] {
        let site = Site::new();
        site.run(&format!("git init -q; hiplab init github {flags}")).assert_exit_code(0);
        site.run("actionlint -ignore 'label \"gpu\" is unknown'").assert_exit_code(0);
    }
}

#[test]
fn this_repository_uses_what_init_writes() {
    let site = Site::new();
    let own = "--build-cmd 'cargo build --release' --cmd 'target/release/hiplab run --runs 1 --out \"$HIPLAB_RESULT\"'";
    site.run(&format!("hiplab init github --source . --runner ubuntu-latest {own}")).assert_exit_code(0);
    for file in [".github/workflows/hiplab.yml", ".ci/hiplab.sh"] {
        assert_eq!(site.read(file), std::fs::read_to_string(repository(file)).unwrap());
    }
}

#[test]
fn nothing_of_the_users_is_overwritten() {
    let site = Site::new();
    site.write(".gitlab-ci.yml", "mine");
    site.write("hiplab.toml", "# mine");
    site.run("hiplab init gitlab").assert_exit_code(0).assert_output_contains("include");
    site.run("hiplab init gitlab --runner other").assert_exit_code(2).assert_output_contains("--force");
    assert_eq!([site.read(".gitlab-ci.yml"), site.read("hiplab.toml")], ["mine", "# mine"]);
}

#[test]
fn init_says_what_its_files_cannot_see_to() {
    let (variables, pipelines) = ("their jobs get no CI variables", "run in merge request pipelines");
    Site::new()
        .run("hiplab init github")
        .assert_exit_code(0)
        .assert_output_contains(variables)
        .assert_output_contains("require approval");
    Site::new()
        .run("hiplab init github --source .")
        .assert_exit_code(0)
        .assert_output_excludes(variables)
        .assert_output_contains("require approval");
    Site::new()
        .run("hiplab init gitlab")
        .assert_exit_code(0)
        .assert_output_excludes(pipelines)
        .assert_output_contains("GITLAB_TOKEN");
    Site::new()
        .run("touch .gitlab-ci.yml; hiplab init gitlab")
        .assert_exit_code(0)
        .assert_output_contains(pipelines)
        .assert_output_contains("`stages`");
}

#[test]
fn a_second_push_cannot_hide_a_regression_and_never_becomes_the_baseline() {
    let site = repository_with_a_regression();
    site.run("git init -q --bare .state/remote; git remote add origin .state/remote; hiplab init github")
        .assert_exit_code(0);
    let step = |method: &str, step: &str| {
        format!(
            "HIPLAB_BUILD=true HIPLAB_COMMAND='sh bench.sh' HIPLAB_METHOD={method} sh .ci/hiplab.sh {step}"
        )
    };
    site.run(&format!("git checkout -q v5 && {} && {}", step("ab", "record"), step("ab", "publish")))
        .assert_exit_code(0)
        .assert_output_contains("pushed 1");
    for method in ["ab", "stored"] {
        site.run(&format!("rm -r reports; git checkout -q v8; {}", step(method, "gate v5")))
            .assert_exit_code(1);
        assert!(
            site.read("reports/comment.md").contains("slower, in 1 finding")
                && site.path("reports/index.html").exists()
        );
    }
    assert_eq!(site.run("git -C .state/remote ls-tree -r hiplab-data").out.lines().count(), 1);
}

#[test]
fn the_stored_gate_replays_our_own_suites_and_marks_a_result_without_verdict() {
    let site = repository_with_a_regression();
    site.run(
        "git init -q --bare .state/remote; git remote add origin .state/remote; hiplab init github --stored",
    )
    .assert_exit_code(0);
    // The template measures a whole profile, so this narrows it.
    let cases = "'*pair/engine=api/src=0/dst=3/*clock=device*' $BRIEF --sizes 4KiB --runs 3";
    let narrow = format!(
        "hiplab() {{ case $1 in run|check) command hiplab \"$@\" {cases};; *) command hiplab \"$@\";; esac; }}"
    );
    site.write(".state/step.sh", format!("{narrow}\n. ./.ci/hiplab.sh"));
    let step = |variables: &str, step: &str| {
        let job = "HIPLAB_BUILD=true HIPLAB_COMMAND= HIPLAB_METHOD=stored HIPLAB_LIB_DIR=$STANDIN";
        site.run(&format!("{variables} {job} sh .state/step.sh {step}"))
    };
    step("git checkout -q v5;", "record").assert_exit_code(0);
    step("", "publish").assert_exit_code(0);
    step("git checkout -q v8; STANDIN_MACHINE=mi250x", "gate v5").assert_exit_code(4);
    assert!(site.read("reports/no-verdict").contains("neither a pass nor a regression"));
    step("HIP_STANDIN_SLOW=0-3:1.2", "gate v5").assert_exit_code(1);
    assert!(!site.path("reports/no-verdict").exists());
    step("STANDIN_SLOW=0-3:1.2", "gate v5").assert_exit_code(0).assert_output_contains("replaying");
}
