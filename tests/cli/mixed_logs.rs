//! What else stands in a job's log or lies in its directory: none of it may add, hide or fail a case.

use crate::imports::{cases, cases_of, sample};
use crate::support::{Site, sweep};

const JOB: &str = "nccl-tests/collective=all_reduce/job";

#[test]
fn json_in_a_log_hides_no_crash() {
    let log = sample("nccl-tests.log");
    let in_a_command = format!("{log}job.sh: line 3: 81 Segmentation fault ./t --tag '{{\"job\":1}}'\n");
    let after_cut_json = format!("{log}payload: {{\"env\": ...\nSegmentation fault\n");
    let stamped = after_cut_json.lines().map(|line| format!("[2026-03-09T14:20:05Z] {line}\n")).collect();
    for log in [in_a_command, stamped] {
        assert_eq!(cases_of(&log)[JOB], "crashed", "{log}");
    }
}

#[test]
fn other_programs_neither_fail_a_finished_test_nor_add_rows_to_it() {
    let later = [
        ("nccl-tests.log", "2: Test timeout computed to be: 1500"),
        ("nccl-tests.log", "job.sh: line 9: 4242 Terminated nvidia-smi dmon"),
        ("nvbandwidth-multinode.txt", "NOTE: The reported results may not reflect it\nERROR: no upload"),
        ("osu_bw.log", "+ ib_write_bw\n 8388608 5000 11500.20 11499.10\n12 40.5"),
    ];
    for (name, lines) in later {
        assert_eq!(cases_of(&format!("{}{lines}\n", sample(name))), cases_of(&sample(name)), "{lines}");
    }
    let log = sample("nccl-tests.log");
    let warned = log.replace("-1    42.50", "-1[1700.25] [n1:40 :0] ib_md.c:9 UCX WARN no memory\n 42.50");
    assert_eq!(cases_of(&warned), cases_of(&log));
    let unfinished = &log[..log.find("     1048576 ").unwrap()];
    assert_eq!(cases_of(&format!("{unfinished}Terminated\n"))[JOB], "crashed");
}

#[test]
fn what_a_cut_leaves_of_a_figure_is_no_measurement() {
    let osu = "# OSU MPI Allreduce Latency Test v7.0\n# Size Avg Latency(us) Min Max\n4 2.50 2.25 2.75\n";
    let cuda = sample("bandwidthTest.log");
    let cuda = &cuda[..cuda.rfind("32000000").unwrap()];
    for (whole, rest) in [(osu, "8 40"), (osu, "8 400.5"), (cuda, "32000000 11")] {
        assert_eq!(cases_of(&format!("{whole}{rest}")), cases_of(whole), "{rest}");
    }
    let site = Site::new();
    site.write("runs", sample("gpu-runs.jsonl") + "{\"host/h2d/size=4KiB\": [2104.5, 20");
    site.run("hiplab report runs")
        .assert_exit_code(2)
        .assert_output_contains("line 4: the file is truncated");
}

#[test]
fn a_table_saved_by_another_program_is_read_or_its_fault_is_named() {
    let csv = sample("rccl-tests.csv");
    let (header, rows) = csv.split_once('\n').unwrap();
    for saved in
        [format!("{}\n{rows}", header.to_uppercase()), csv.replace("\n0,", "\n0.0,").replace(",8,", ",8.0,")]
    {
        assert_eq!(cases_of(&saved), cases_of(&csv));
    }
    let site = Site::new();
    let faults = [
        (csv.replace("numCycle,", "").replace("\n0,", "\n"), "starts with numCycle and collective"),
        (sample("nccl-tests.json").replace("6.5", "NaN"), "in result 1: its time is not a number"),
        (sample("nccl-tests.json").replace("4096", "\"4k\""), "its size, `4k`, is not a whole number"),
    ];
    for (text, cause) in faults {
        site.write("bad", text);
        site.run("hiplab report bad").assert_exit_code(2).assert_output_contains(cause);
    }
}

#[test]
fn a_jobs_directory_is_read_and_whatever_is_left_out_or_failed_is_named() {
    let (site, log) = (Site::new(), sample("jenkins-iso.log"));
    site.write("job/1.out", &log);
    site.write("job/1.err", "");
    site.write("job/copy.out", &log);
    site.write("job/job.sh", "srun ./test\n");
    assert_eq!(cases(&site, "job"), cases_of(&log));
    site.run("hiplab report job")
        .assert_exit_code(0)
        .assert_output_contains("1 run")
        .assert_output_contains("job/1.err is not read, since it is empty")
        .assert_output_contains("job/job.sh is not read, since it is in no known format")
        .assert_output_contains("job/copy.out is left out, since it has the very figures of job/1.out");
    site.write("job/2.out", format!("{log}Segmentation fault\n"));
    site.run("hiplab report job")
        .assert_exit_code(3)
        .assert_output_contains(&format!("job/2.out: {JOB} failed"));
    site.write("job/2.err", "Segmentation fault\n");
    site.run("hiplab report job")
        .assert_exit_code(2)
        .assert_output_contains("job/2.err")
        .assert_output_contains("a job died");
    site.run("mkdir all; mv job all; hiplab report all")
        .assert_exit_code(2)
        .assert_output_contains("directories within it are not read");
}

#[test]
fn many_notes_of_one_kind_do_not_crowd_out_another() {
    let site = Site::new();
    for run in 10..40 {
        site.write(&format!("logs/{run}"), sweep("copy").lines(1, run) + "{\"other\": 1}\n");
    }
    site.write("logs/last", format!("Segmentation fault\n{}", sample("osu_bw.log")));
    site.run("hiplab report logs")
        .assert_output_contains("logs/last: a job died before the first test")
        .assert_output_contains("27 more notes");
}

#[test]
fn a_test_with_other_settings_leaves_no_verdict_though_others_pass() {
    let site = Site::new();
    for (side, run) in ["plain", "graph"].into_iter().flat_map(|side| (1..=3).map(move |run| (side, run))) {
        let log = sample(&format!("settings/{side}/run{run}.log"));
        site.write(&format!("{side}/{run}"), log + &sample("osu_bw.log"));
    }
    site.run("hiplab compare plain graph")
        .assert_exit_code(4)
        .assert_output_contains("6 unchanged")
        .assert_output_contains("different settings");
    site.run("hiplab baseline save main plain").assert_exit_code(0);
    site.run("hiplab baseline save main graph")
        .assert_exit_code(2)
        .assert_output_contains("other work: graph: 0 against graph: 20");
    site.run("hiplab baseline save main graph --force && hiplab baseline prune main --keep 1")
        .assert_exit_code(0);
    assert_eq!(site.files("baselines/main/*/*").len(), 2);
}

#[test]
fn a_failed_base_a_stalled_log_and_sides_with_other_ids_are_told_of() {
    let (site, log) = (Site::new(), sample("nccl-tests.log"));
    site.write("whole", log.replace("42.50", "42.60"));
    site.write("died", format!("{}Segmentation fault\n", &log[..log.find("     1048576 ").unwrap()]));
    site.run("hiplab compare died whole")
        .assert_output_contains(&format!("1 case failed in the base, such as {JOB}"));
    site.write("other", log.replace("float", "half"));
    site.run("hiplab compare whole other")
        .assert_exit_code(3)
        .assert_output_contains("no case in common")
        .assert_output_contains("dtype=half");
    site.write("base", sweep("copy").lines(5, 1));
    site.write("head", sweep("copy").lines(4, 2) + &sweep("copy").slowed(&[], 5.0).lines(1, 3));
    site.run("hiplab compare base head")
        .assert_exit_code(0)
        .assert_output_contains("left out of 6 of 6 tested cases");
}
