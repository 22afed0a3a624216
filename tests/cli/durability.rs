//! Whatever happens to a writer, every stored recording stays whole.

use std::time::Instant;

use crate::support::{Site, eight_gpus, wait_until};

/// Files that no reader skips as unfinished. They must all open.
fn whole_recordings(site: &Site, pattern: &str) -> usize {
    let files = site.files(pattern);
    for file in &files {
        assert!(site.json(file.to_str().unwrap())["cases"].is_array());
    }
    files.len()
}

fn with_id(site: &Site, id: usize) {
    site.write(
        &format!("{id}.json"),
        site.read("first.json").replacen("\"id\":\"", &format!("\"id\":\"{id}"), 1),
    );
}

fn site_with_a_baseline() -> Site {
    let site = Site::new();
    eight_gpus().record(&site, "first.json", "");
    site.run("hiplab baseline save main first.json").assert_exit_code(0);
    site
}

#[test]
fn random_kills_lose_and_damage_nothing() {
    let (site, mut random) = (site_with_a_baseline(), fastrand::Rng::with_seed(1));
    let run =
        "exec hiplab run '*engine=api/src=0/dst=0*clock=device*' $SIM --sizes 4KiB --runs 1 --devices 0";
    site.run(run).assert_exit_code(0);
    for (line, pattern) in [
        ("exec hiplab baseline save main ID.json", "baselines/main/*/*.json"),
        (run, "reports/recordings/*.json"),
    ] {
        let (mut life, mut known) = (None, site.files(pattern));
        for id in 0..=20 {
            with_id(&site, id);
            let (began, process) =
                (Instant::now(), site.start(&line.replace("ID.json", &format!("{id}.json"))));
            // The first one lives, to show which moments there are. Writing comes last.
            let ran = match life {
                None => process.finish().assert_exit_code(0),
                Some(life) => {
                    std::thread::sleep(std::time::Duration::mul_f64(life, 1.1 * random.f64().sqrt()));
                    process.kill()
                }
            };
            life.get_or_insert(began.elapsed());
            let now = site.files(pattern);
            assert!(
                known.iter().all(|file| now.contains(file))
                    && (ran.code != Some(0) || now.len() == known.len() + 1)
            );
            known = now;
        }
        assert_eq!(whole_recordings(&site, pattern), known.len());
    }
    site.run("hiplab baseline show main && hiplab history && hiplab report").assert_exit_code(0);
    wait_until("every worker ends", || site.workers() == 0);
}

/// `SIGXFSZ` ends a writer at the very byte that the limit on a file's size gives, so every kill hits a write.
#[test]
fn kill_during_a_write_loses_and_damages_nothing() {
    let (site, mut random) = (site_with_a_baseline(), fastrand::Rng::with_seed(1));
    with_id(&site, 1);
    let block_count = site.read("first.json").len() as u64 / 512;
    for (command, directory) in
        [("baseline save main 1.json", "baselines/main/*"), ("import 1.json --out out/r.json", "out")]
    {
        site.run("hiplab import first.json --out out/r.json").assert_exit_code(0);
        let read_recordings = || {
            site.files(&format!("{directory}/*.json"))
                .iter()
                .map(|it| std::fs::read(it).unwrap())
                .collect::<Vec<_>>()
        };
        let before = read_recordings();
        for _ in 0..10 {
            let limit = random.u64(1..block_count / 2);
            assert_eq!(
                site.run(&format!("ulimit -c 0; ulimit -f {limit}; exec hiplab {command}")).code,
                None
            );
            let partial_files = site.files("**/.partial-*");
            assert!(
                partial_files.iter().any(|file| file.metadata().unwrap().len() == 512 * limit),
                "{command}"
            );
            assert_eq!(read_recordings(), before);
        }
        site.run(&format!("hiplab {command}")).assert_exit_code(0);
    }
    assert_eq!(whole_recordings(&site, "baselines/main/*/*.json"), 2);
    site.run("hiplab baseline show main && hiplab history && hiplab report out/r.json").assert_exit_code(0);
}

#[test]
fn a_write_that_runs_out_of_room_leaves_what_was_there() {
    let site = site_with_a_baseline();
    let before = site.read("first.json");
    with_id(&site, 1);
    // The limit on a file's size fails a write halfway, as a full disk does, and needs no privilege.
    let full = "trap '' XFSZ; ulimit -f 16;";
    site.run(&format!("{full} hiplab baseline save main 1.json"))
        .assert_exit_code(2)
        .assert_output_contains("cannot write");
    site.run(&format!("{full} hiplab import 1.json --out first.json"))
        .assert_exit_code(2)
        .assert_output_contains("cannot write first.json");
    site.run("hiplab import 1.json --out /dev/full")
        .assert_exit_code(2)
        .assert_output_contains("No space left");
    assert_eq!((site.read("first.json"), site.files("baselines/main/*/*").len()), (before, 1));
    assert_eq!(whole_recordings(&site, "baselines/main/*/*.json"), 1);
}

#[test]
fn eight_saves_at_once_all_arrive_in_the_store_and_on_the_data_branch() {
    let site = site_with_a_baseline();
    (0..8).for_each(|id| with_id(&site, id));
    let at_once = |line: &str| {
        for job in (0..8).map(|id| site.start(&line.replace('#', &id.to_string()))).collect::<Vec<_>>() {
            job.finish().assert_exit_code(0);
        }
    };
    at_once("hiplab baseline save main #.json");
    assert_eq!(whole_recordings(&site, "baselines/main/*/*.json"), 9);

    site.run("git init -q --bare remote; git init -q").assert_exit_code(0);
    at_once(
        "git init -q job#; cd job#; hiplab baseline save main ../#.json && hiplab baseline push --remote ../remote",
    );
    site.run("hiplab baseline pull --remote remote --store pulled")
        .assert_exit_code(0)
        .assert_output_contains("pulled 8");
    assert_eq!(whole_recordings(&site, "pulled/main/*/*.json"), 8);
}
