//! Signals, and what the commands of `ab` leave behind.

use crate::ab::repository_with_a_regression;
use crate::support::{Site, sweep, wait_until};

/// How many of the processes whose ids are in `file` are still there.
fn survivors(site: &Site, file: &str) -> usize {
    site.read(file).lines().filter(|id| std::path::Path::new("/proc").join(id).exists()).count()
}

fn wait_for_line(site: &Site, file: &str) {
    wait_until("the command starts", || site.path(file).exists() && site.read(file).ends_with('\n'));
}

#[test]
fn a_signal_that_comes_twice_is_one_request() {
    for _ in 0..4 {
        let site = Site::new();
        let run = site.start("echo $$ > id; exec hiplab run '*pattern=self*' $SIM --runs 10000 --out r.json");
        wait_until("a worker measures", || site.files(".state/gpu-*").len() == 8 && site.workers() > 0);
        site.run("id=$(cat id); for n in $(seq 300); do kill -s INT $id || break; done");
        run.finish().assert_exit_code(130);
        assert_eq!(site.json("r.json")["interrupted"], true);
    }
}

#[test]
fn a_hang_up_ends_the_build_and_removes_the_worktrees() {
    let site = repository_with_a_regression();
    let ab =
        site.start("exec hiplab ab --base-rev v1 --build-cmd 'echo $$ > ~/id; exec sleep 600' --cmd true");
    wait_for_line(&site, ".state/id");
    ab.signal("HUP");
    ab.finish().assert_exit_code(130);
    assert_eq!((survivors(&site, ".state/id"), site.run("git worktree list").out.lines().count()), (0, 1));
}

#[test]
fn under_nohup_a_hang_up_changes_nothing() {
    let site = Site::new();
    site.write("runs", sweep("copy").lines(1, 0));
    site.run("exec nohup hiplab ab --cmd 'kill -s HUP $PPID; cat runs' --runs 3").assert_exit_code(0);
}

#[test]
fn nothing_that_a_command_starts_outlives_its_run() {
    let site = Site::new();
    site.write("runs", sweep("copy").lines(1, 0));
    site.write(
        "bench.sh",
        "for id in $(cat ids); do [ ! -e /proc/$id ] || exit 1; done
         sleep 600 & echo $! >> ids
         setsid sleep 600 & echo $! >> ids
         cat runs",
    );
    site.run(
        ": > ids; sleep 600 > /dev/null 2>&1 & echo $! > own; exec hiplab ab --cmd 'sh bench.sh' --runs 3",
    )
    .assert_exit_code(0);
    let outcome = (site.read("ids").lines().count(), survivors(&site, "ids"), survivors(&site, "own"));
    site.run("kill $(cat own)");
    assert_eq!(outcome, (12, 0, 1));
}

#[test]
fn a_signal_is_heard_while_a_commands_output_is_read() {
    let site = Site::new();
    // A request to end comes with the command's last act, after much output.
    let flood = "yes 'word word word' | head -c 100000000; kill -s TERM $PPID; false";
    site.run(&format!("exec hiplab ab --cmd \"{}\"", flood.replace('$', "\\$")))
        .assert_exit_code(130)
        .assert_output_excludes("word word");
}

#[test]
fn a_command_that_prints_without_end_is_stopped() {
    Site::new()
        .run("hiplab ab --cmd 'truncate -s 2G /dev/stdout; sleep 600'")
        .assert_exit_code(3)
        .assert_output_contains("was stopped for printing over 1 GiB");
}

#[test]
fn a_command_ends_with_a_killed_hiplab() {
    let site = Site::new();
    let ab = site.start("exec hiplab ab --cmd 'echo $$ > ~/id; exec sleep 600' > /dev/null 2>&1");
    wait_for_line(&site, ".state/id");
    ab.kill();
    // Without a reaper, as in some containers, the command stays as a zombie, which has no command line.
    let command_line = format!("/proc/{}/cmdline", site.read(".state/id").trim());
    wait_until("the command ends", || std::fs::read(&command_line).unwrap_or_default().is_empty());
}

#[test]
fn two_commands_never_measure_on_one_gpu_at_once() {
    let site = Site::new();
    site.write("runs", sweep("copy").lines(1, 0));
    let ab = |command: &str| {
        format!("hiplab ab --lib-dir $STANDIN --runs 3 --no-html --cmd '{command}; cat runs'")
    };
    let first = site.start(&ab("echo first >> order; until [ -e release ]; do sleep 0.01; done"));
    wait_for_line(&site, "order");
    let second = site.start(&(ab("echo second >> order") + " 2> second.log"));
    wait_until("the second job waits", || {
        site.path("second.log").exists() && site.read("second.log").contains("waiting")
    });
    site.write("release", "");
    for job in [first, second] {
        job.finish().assert_exit_code(0);
    }
    assert_eq!(site.read("order"), "first\n".repeat(6) + &"second\n".repeat(6));
}
