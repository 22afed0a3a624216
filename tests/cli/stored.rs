//! Baselines: which recording counts, their history, and the files of earlier releases.

use serde_json::Value;

use crate::pages::section;
use crate::support::{Figures, Site, each, repository, sweep};

/// Adds a recording to `main` on a day of January.
pub fn save(site: &Site, figures: &Figures, day: usize, flags: &str) {
    figures.record(site, &format!("{day}.json"), &format!("--time 2026-01-{:02}T00:00:00Z {flags}", day + 1));
    site.run(&format!("hiplab baseline save main {day}.json")).assert_exit_code(0);
}

/// `whole` has every value of `part` in the same place, and perhaps more fields.
fn expect_to_hold(whole: &Value, part: &Value) {
    match (whole, part) {
        (_, Value::Object(fields)) => {
            fields.iter().for_each(|(name, part)| expect_to_hold(&whole[name], part))
        }
        (Value::Array(wholes), Value::Array(parts)) if wholes.len() == parts.len() => {
            wholes.iter().zip(parts).for_each(|(whole, part)| expect_to_hold(whole, part));
        }
        _ => assert_eq!(whole, part),
    }
}

#[test]
fn every_released_format_opens_whole() {
    let site = Site::new();
    let files = std::fs::read_dir(repository("tests/data/recordings"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect::<Vec<_>>();
    sweep("copy").record(&site, "now.json", "");
    assert_eq!(
        files.len() as u64,
        site.json("now.json")["schema"],
        "each format version needs a recording here"
    );
    for (version, file) in files.iter().enumerate() {
        site.write("old.json", std::fs::read(file).unwrap());
        site.run(&format!("hiplab baseline save old{version} old.json --force")).assert_exit_code(0);
        let [saved] = &site.files(&format!("baselines/old{version}/stand_in-stand-in-gpu-*/*.json"))[..]
        else {
            panic!("it is filed elsewhere")
        };
        let mut old = site.json("old.json");
        old["schema"] = site.json("now.json")["schema"].take();
        expect_to_hold(&site.json(saved.to_str().unwrap()), &old);
        site.run("hiplab report old.json").assert_exit_code(3).assert_output_contains("1 failed");
    }
    site.run("hiplab compare example $REPO/baselines/example/*/*.json --store $REPO/baselines")
        .assert_exit_code(4)
        .assert_output_contains("with itself");
}

#[test]
fn a_filtered_recording_drops_nothing_and_a_prune_keeps_what_is_needed() {
    let site = Site::new();
    let run = |glob: &str| {
        format!("hiplab run 'peer_copy/pattern=self/{glob}clock=device*' $SIM --sizes 4KiB --runs 3")
    };
    for glob in ["*", "*", "engine=kernel*"] {
        site.run(&format!("{} && hiplab baseline save main", run(glob))).assert_exit_code(0);
    }
    site.run("hiplab baseline prune main --keep 1")
        .assert_exit_code(0)
        .assert_output_contains("removed")
        .assert_output_contains("kept");
    site.run(&format!("{} && hiplab compare", run("*")))
        .assert_exit_code(0)
        .assert_output_contains("No regression; 2 unchanged.");
    site.run("hiplab baseline list").assert_exit_code(0).assert_output_contains("2 recordings");
    site.run("hiplab baseline show mian").assert_exit_code(2).assert_output_contains("Did you mean `main`?");
    site.run("hiplab baseline save ../up")
        .assert_exit_code(2)
        .assert_output_contains("cannot name a baseline");
}

#[test]
fn another_machine_gates_only_once_there_are_three() {
    let (site, fast) = (Site::new(), Figures(vec![("copy/src=0/dst=0/size=1GiB".into(), 7e5)]));
    fast.clone().slowed(&[], 1.1).record(&site, "head.json", "--machine new");
    for (day, code) in [4, 4, 1].into_iter().enumerate() {
        save(&site, &fast, day, &format!("--machine m{day}"));
        site.run("hiplab compare main head.json")
            .assert_exit_code(code)
            .assert_output_contains("other machine");
    }
}

#[test]
fn a_base_commit_takes_the_nearest_recorded_ancestor() {
    let site = Site::new();
    site.run("git init -q; for tag in first b c; do git commit -qm $tag --allow-empty; git tag $tag; done")
        .assert_exit_code(0);
    save(&site, &sweep("copy"), 0, "--commit first");
    save(&site, &sweep("copy").slowed(&[], 1.2), 1, "--commit $(git rev-parse c)");
    sweep("copy").slowed(&[], 1.2).record(&site, "head.json", "");
    site.run("hiplab compare main head.json").assert_exit_code(0);
    site.run("hiplab compare main head.json --base-commit b")
        .assert_exit_code(1)
        .assert_output_contains("nearest recorded ancestor of b (1 commit before it)");
}

#[test]
fn history_places_a_step_with_its_cause_and_passes_over_a_spike() {
    let site = Site::new();
    for day in 0..24 {
        let figures = sweep("copy")
            .slowed(&["=1MiB"], if day >= 15 { 1.1 } else { 1.0 })
            .slowed(&["=4KiB"], if day == 7 { 2.0 } else { 1.0 });
        figures.record(
            &site,
            &format!("{day}.json"),
            &format!("--time 2026-01-{:02}T00:00:00Z --commit c{day}", day + 1),
        );
        site.edit(&format!("{day}.json"), "r.json", |json| {
            json["environment"]["system"]["driver"] = (if day >= 15 { "7.0" } else { "6.4" }).into()
        });
        site.run("hiplab baseline save main r.json").assert_exit_code(0);
    }
    let series = site.run("hiplab history --format json").assert_exit_code(0).json()["series"].take();
    let stepped = series_with_steps(&series);
    assert_eq!(each(&stepped, "id"), ["copy/size=1MiB"]);
    assert_eq!(
        (&stepped[0]["steps"][0]["index"], each(&stepped[0]["steps"], "commit")),
        (&15.into(), vec!["c15"])
    );
    site.run("hiplab history --html h.html")
        .assert_exit_code(0)
        .assert_output_contains("c14..c15")
        .assert_output_contains("driver 6.4 → 7.0");
    assert!(section(&site.read("h.html"), "all").contains("driver 6.4 → 7.0 at c14..c15"));
}

fn series_with_steps(series: &Value) -> Value {
    series.as_array().unwrap().iter().filter(|series| series["steps"][0].is_object()).cloned().collect()
}

#[test]
fn format_1_gets_the_routes_that_the_suites_declare() {
    let site = Site::new();
    let suites = "peer_copy stream_memcpy reduce_scatter scatter window";
    site.run(&format!("STANDIN_DEVICES=4 hiplab run {suites} $SIM --sizes 4KiB --runs 1 --out new.json"))
        .assert_exit_code(0);
    site.edit("new.json", "old.json", |json| {
        json["schema"] = 1.into();
        for result in json["cases"].as_array_mut().unwrap() {
            let case = result["case"].as_object_mut().unwrap();
            assert!(case.remove("route").and(case.remove("clock")).is_some(), "{case:?}");
        }
    });
    site.run("hiplab import old.json --out migrated.json").assert_exit_code(0);
    let [declared, migrated] = ["new.json", "migrated.json"].map(|file| site.json(file)["cases"].take());
    for (declared, migrated) in declared.as_array().unwrap().iter().zip(migrated.as_array().unwrap()) {
        assert_eq!(declared["case"], migrated["case"]);
    }
}

#[test]
fn an_imported_upload_is_allowed_what_healthy_hosts_differ_by() {
    let site = Site::new();
    let log = std::fs::read_to_string(repository("tests/data/imports/rocm-bandwidth-test.log")).unwrap();
    for (host, time) in [("a", "1300.0"), ("b", "1302.0"), ("c", "1304.0"), ("d", "1550.0")] {
        site.write("log", log.replace("2 MB", "64 MB").replace("85.500", time));
        site.run(&format!("hiplab import log log log --machine {host} --out {host}.json"))
            .assert_exit_code(0);
    }
    site.run("for host in a b c; do hiplab baseline save main $host.json; done").assert_exit_code(0);
    let result = site.run("hiplab compare main d.json --format json").assert_exit_code(4).json();
    assert_eq!(result["cases"][1]["verdict"], "inconclusive");
    assert!((0.18..0.2).contains(&result["cases"][1]["change"].as_f64().unwrap()));
}
