//! `ab`: settings, libraries, revisions and commands.

use crate::support::{Figures, Site, compile, each, stand_in, sweep};

const LINKS: &str = "'peer_copy/pattern=pair/engine=api/src=0/*clock=device*' --sizes 4KiB --runs 3";

#[test]
fn a_setting_that_slows_a_link_is_found_and_named() {
    let site = Site::new();
    site.run(&format!("hiplab ab {LINKS} $SIM")).assert_exit_code(0).assert_output_contains("interleaved");
    let ran =
        site.run(&format!("hiplab ab {LINKS} $SIM --head-env STANDIN_SLOW=0-2:1.2 --head-env MY_TOKEN=hush"));
    let ran = ran
        .assert_exit_code(1)
        .assert_output_contains("STANDIN_SLOW unset → 0-2:1.2")
        .assert_output_contains("src=0/dst=2")
        .assert_output_excludes("hush");
    let rerun = ran.out.lines().find(|line| line.contains("hiplab ab ")).unwrap();
    site.run(&format!("{rerun} --runs 3 $BRIEF"))
        .assert_exit_code(1)
        .assert_output_contains("1 of 1 case is slower, in 1 finding.");
    site.run(&format!("hiplab ab {LINKS} $SIM --head-env STANDIN_NODE=2"))
        .assert_exit_code(2)
        .assert_output_contains("different GPUs");
}

#[test]
fn two_libraries_must_be_two_files() {
    let site = Site::new();
    let ab = format!("hiplab ab {LINKS} $BRIEF --base-lib-dir $STANDIN --head-lib-dir");
    site.run(&format!("mkdir linked; ln -s $STANDIN/* linked; {ab} linked"))
        .assert_exit_code(2)
        .assert_output_contains("both sides loaded the same files");
    site.run(&format!("{ab} $STANDIN --cmd true"))
        .assert_exit_code(2)
        .assert_output_contains("the same directory");
    site.run(&format!("mkdir copy; cp -P $STANDIN/* copy; {ab} copy")).assert_exit_code(0);
}

#[test]
fn a_thin_layer_over_a_library_is_another_library() {
    let site = Site::new();
    site.write("layer.cpp", "int a_function_of_its_own() { return 0; }");
    let beneath = format!("-L{}", stand_in().display());
    let source = site.path("layer.cpp").display().to_string();
    let link = ["-shared", "-fPIC", &source, "-Wl,--no-as-needed", &beneath, "-l:libamdhip64.so.7"];
    compile(&link, &site.path("layer.so"));
    let layered = "mkdir $side; cp -P $STANDIN/lib*hip* $side; ln -s ../layer.so $side/librccl.so.1";
    site.run(&format!("for side in one other; do {layered}; done; cp -a one plain")).assert_exit_code(0);
    site.run("ln -f one/libamdhip64.so.7 plain; ln -sf libamdhip64.so.7 plain/librccl.so.1")
        .assert_exit_code(0);
    let ab = format!("hiplab ab {LINKS} $BRIEF --head-lib-dir one --base-lib-dir");
    site.run(&format!("{ab} plain"))
        .assert_exit_code(0)
        .assert_output_contains("changed       librccl-layer");
    // The same layer over two libraries is two libraries too.
    site.run(&format!("{ab} other")).assert_exit_code(0);
}

/// A program that prints the next line of the file that it is given, and notes that it ran.
fn site_with_a_benchmark() -> Site {
    let site = Site::new();
    site.write("bench.sh", "echo \"$1\" >> ~/order; sed -n \"$(grep -c \"$1\" ~/order)p\" \"$1\"");
    site
}

#[test]
fn commands_alternate_in_balanced_order_and_stop_once_decided() {
    let site = site_with_a_benchmark();
    site.write("old", sweep("copy").lines(30, 1));
    site.write("new", sweep("copy").slowed(&["=1MiB"], 1.05).lines(30, 2));
    let result = site
        .run("hiplab ab --base-cmd 'sh bench.sh old' --head-cmd 'sh bench.sh new' --format json --seed 1")
        .assert_exit_code(1)
        .json();
    assert_eq!(each(&result["findings"], "typical_case"), ["copy/size=1MiB"]);
    let order = site.read(".state/order");
    let firsts = order.lines().step_by(2).collect::<Vec<_>>();
    assert_eq!((firsts.len(), firsts.iter().filter(|side| **side == "old").count()), (10, 5));
}

#[test]
fn undecided_cases_get_more_runs_up_to_the_limit() {
    let site = site_with_a_benchmark();
    for (file, flip) in [("old", 0), ("new", 1)] {
        site.write(
            file,
            (0..30)
                .map(|run| format!("{{\"wild\": [{}]}}\n", 100 + (run + flip) % 2 * 60))
                .collect::<String>(),
        );
    }
    let ab = "hiplab ab --base-cmd 'sh bench.sh old' --head-cmd 'sh bench.sh new'";
    site.run(&format!("{ab} --runs 4 --max-runs 10"))
        .assert_exit_code(4)
        .assert_output_contains("1 undecided case further after 8 rounds")
        .assert_output_contains("10 runs a side");
    let cut_short =
        site.run(&format!("rm ~/order; {ab} --budget 0.001ms --format markdown")).assert_exit_code(4);
    assert!(cut_short.out.contains("the budget allowed only 1 run a side"), "{}", cut_short.out);
    cut_short.assert_output_contains("the budget ran out after 1 round");
    site.run("rm ~/order; hiplab ab --base-cmd 'sh bench.sh old' --head-cmd 'echo broken >&2; false'")
        .assert_exit_code(3)
        .assert_output_contains("broken");
}

/// Commits 1 to 8, tagged. Commit 3 does not build, and from commit 6 on `bench.sh runs` is slower.
pub fn repository_with_a_regression() -> Site {
    let site = Site::new();
    site.write("bench.sh", "cat runs");
    site.write(".gitignore", ".state\nreports\n");
    site.run("git init -q -b main").assert_exit_code(0);
    for commit in 1..=8 {
        site.write("runs", sweep("copy").slowed(&[], if commit >= 6 { 1.2 } else { 1.0 }).lines(1, 0));
        site.write("build.sh", format!("exit {} # {commit}", u8::from(commit == 3)));
        site.run(&format!("git add -A; git commit -qm change{commit}; git tag v{commit}"))
            .assert_exit_code(0);
    }
    site
}

#[test]
fn revisions_are_built_apart_and_speak_the_codes_of_bisect() {
    let site = repository_with_a_regression();
    site.write("runs", "work in progress");
    let ab = "hiplab ab --build-cmd 'sh build.sh' --cmd 'sh bench.sh' --runs 3 --bisect --base-rev v1";
    for (flags, code) in [
        ("--head-rev v5", 0),
        ("", 1),
        ("--head-rev v3", 125),
        ("--head-rev v9", 128),
        ("--no-such-flag", 128),
    ] {
        site.run(&format!("{ab} {flags}")).assert_exit_code(code);
    }
    assert_eq!(
        (site.read("runs").as_str(), site.run("git worktree list").out.lines().count()),
        ("work in progress", 1)
    );
}

#[test]
fn a_revision_can_supply_the_libraries() {
    let site = repository_with_a_regression();
    let ab = format!(
        "hiplab ab {LINKS} $BRIEF --base-rev v1 --build-cmd \"mkdir lib; cp -P $STANDIN/* lib\" --built-lib-dir"
    );
    site.run(&format!("{ab} lib")).assert_exit_code(0).assert_output_contains("7 unchanged");
    site.run(&format!("{ab} out")).assert_exit_code(2).assert_output_contains("left no directory out");
    site.run(&format!(
        "{} lib --bisect",
        ab.replace("* lib", "* lib; rm lib/librccl*; date > lib/librccl.so.1")
    ))
    .assert_exit_code(125)
    .assert_output_contains("does not load");
    let one_is_broken = format!("STANDIN_FAULT=short@8192 {ab} lib --bisect --sizes 8KiB");
    site.run(&one_is_broken).assert_exit_code(0).assert_output_contains("the base side had failures");
}

#[test]
fn a_command_gets_each_revisions_libraries_or_does_not_run() {
    let site = repository_with_a_regression();
    // The command loads a side's library and prints the figure next to it, which is twice as large in the head.
    site.write(
        "figure.sh",
        r#"echo "{\"copy\": [$(LD_PRELOAD=libccl.so.1 cat "${LD_LIBRARY_PATH%%:*}/figure")]}""#,
    );
    let build = "mkdir -p out/lib; c++ -shared -x c++ /dev/null -o out/lib/libccl.so.1; \
                 [ $(git rev-parse HEAD) = $(git rev-parse v1) ]; echo $((100 + 100 * $?)) > out/lib/figure";
    let command = format!("sh {}", site.path("figure.sh").display());
    let ab = format!("hiplab ab --base-rev v1 --build-cmd '{build}' --cmd '{command}' --built-lib-dir");
    site.run(&format!("{ab} out/lib")).assert_exit_code(1).assert_output_contains("100% more time");
    site.run(&format!("{ab} out"))
        .assert_exit_code(2)
        .assert_output_contains("holds no shared library")
        .assert_output_excludes("new benchmark");
    site.run(&format!("{ab} out --bisect")).assert_exit_code(125);
    let constant = r#"--cmd 'echo "{\"copy\": [100]}"'"#;
    site.run(&format!("hiplab ab --lib-dir . {constant}"))
        .assert_exit_code(0)
        .assert_output_contains("so the command gets the installed ones");
    site.run(&format!("hiplab ab --head-lib-dir . {constant}"))
        .assert_exit_code(2)
        .assert_output_contains("so the head would get the installed ones");
}

#[test]
fn bisect_calls_no_commit_good_that_seems_slower() {
    let site = site_with_a_benchmark();
    // +2.8%, from 1.6% to 4.0%, among enough quiet cases to leave it in doubt.
    for (file, level, flip) in [("old", 100.0, 0), ("new", 102.8, 1)] {
        let quiet = (0..60).map(|case| format!(", \"quiet{case}\": [100]")).collect::<String>();
        let time = |run: usize| level * [0.988, 1.012][(run + flip) % 2];
        site.write(
            file,
            (0..10).map(|run| format!("{{\"copy\": [{}]{quiet}}}\n", time(run))).collect::<String>(),
        );
    }
    let ab = "hiplab ab --base-cmd 'sh bench.sh old' --head-cmd 'sh bench.sh new' --max-runs 10 --bisect";
    assert_eq!(
        site.run(&format!("{ab} --format json")).assert_exit_code(125).json()["cases"][0]["verdict"],
        "inconclusive"
    );
    site.run(&format!("rm ~/order; {ab}"))
        .assert_exit_code(125)
        .assert_output_contains("seems 2.8% slower, and could hide")
        .assert_output_contains("1 case seems slower, though the runs do not prove it.");
}

#[test]
fn bisect_skips_a_commit_of_which_too_little_was_decided() {
    let ab = format!("hiplab ab {LINKS} --sizes 8KiB $SIM --base-env STANDIN_FAULT=crash@8192 --bisect");
    Site::new().run(&ab).assert_exit_code(0);
    Site::new().run(&format!("{ab} --min-decided 90%")).assert_exit_code(125);
}

#[test]
fn in_lockstep_quiet_cases_finish_early_unless_runs_are_named() {
    let site = Site::new();
    let ab = format!("hiplab ab {} $SIM --format json --out head.json", LINKS.replace(" --runs 3", ""));
    let runs = |flags: &str| -> Vec<_> {
        let result = site.run(&format!("{ab} {flags}")).json();
        result["cases"].as_array().unwrap().iter().map(|case| case["head_runs"].as_u64().unwrap()).collect()
    };
    let erratic = "--head-env STANDIN_SLOW=0-2:2 --head-env STANDIN_SLOW_IN=2";
    assert_eq!(runs(&format!("{erratic} --max-runs 12")), [10, 12, 10, 10, 10, 10, 10]);
    assert_eq!(site.json("head.json")["runs"][6]["pair"], 6);
    assert_eq!(runs("--runs 5"), [5; 7]);
    assert_eq!(runs("--budget 1ms"), [1; 7]);
}

#[test]
fn a_recording_of_lockstep_is_saved_with_a_note() {
    let site = Site::new();
    site.run(&format!("hiplab ab {LINKS} $SIM --sample-size 10 --out paired.json")).assert_exit_code(0);
    site.run("hiplab baseline save paired paired.json")
        .assert_exit_code(0)
        .assert_output_contains("stricter baseline");
    site.run(&format!("hiplab run {LINKS} $SIM --out alone.json")).assert_exit_code(0);
    site.run("hiplab baseline save alone alone.json")
        .assert_exit_code(0)
        .assert_output_excludes("stricter baseline");
}

#[test]
fn one_name_cannot_be_given_two_values() {
    let site = Site::new();
    site.write("runs", sweep("copy").lines(1, 0));
    let ab = "hiplab ab --cmd 'cat runs' --runs 3";
    for flag in ["--base-env", "--head-env"] {
        site.run(&format!("{ab} {flag} A=hush {flag} B=1 {flag} A=2"))
            .assert_exit_code(2)
            .assert_output_contains(&format!("{flag} gives A two different values"))
            .assert_output_excludes("hush");
    }
    site.run(&format!("{ab} --head-env A=1 --head-env A=1 --base-env A=2")).assert_exit_code(0);
    site.run(&format!("mkdir a b c; {ab} --base-lib-dir a --head-lib-dir b --lib-dir c"))
        .assert_output_contains("--lib-dir is not used");
}

#[test]
fn a_base_that_lacks_a_new_benchmark_comes_with_the_remedy() {
    let site = repository_with_a_regression();
    site.write("new.sh", sweep("new").lines(1, 0));
    site.run("git add -A; git commit -qm benchmark").assert_exit_code(0);
    let (ab, remedy) = ("hiplab ab --base-rev v8 --runs 3", "have it skip what is absent");
    site.run(&format!("{ab} --build-cmd 'cp new.sh built' --cmd 'cat runs'"))
        .assert_exit_code(2)
        .assert_output_contains("which is the base")
        .assert_output_contains(remedy)
        .assert_output_contains("new.sh");
    site.run(&format!("{ab} --cmd 'cat new.sh'")).assert_exit_code(4).assert_output_contains(remedy);
    site.run(&format!("{ab} --build-cmd '[ ! -e new.sh ]' --cmd 'cat runs'"))
        .assert_exit_code(2)
        .assert_output_contains("which is the head")
        .assert_output_excludes(remedy);
    site.write(
        ".state/both",
        Figures([sweep("copy").slowed(&[], 1.2).0, sweep("new").0].concat()).lines(1, 0),
    );
    site.run(&format!("{ab} --cmd 'if [ -e new.sh ]; then cat ~/both; else cat runs; fi'"))
        .assert_exit_code(0)
        .assert_output_contains("6 new");
}
