//! Time and memory of importing and judging, on synthetic input of growing size.

use anyhow::Result;

use crate::bench::Bench;
use crate::product::Product;
use crate::synthetic::{between_distinct_devices, on_eight_gpus, write_log, write_recording};

pub fn run(product: &Product) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (bench, file) =
        (Bench { product, directory: scratch.path().to_owned() }, |name: &str| scratch.path().join(name));
    println!("| work | time | memory | page |\n|---|---|---|---|");
    for cases in [300, 500, 5000] {
        write_recording(&file("base.json"), "a", 1, (0..cases).map(on_eight_gpus), |_| 1.0)?;
        write_recording(&file("head.json"), "a", 0, (0..cases).map(on_eight_gpus), |case| {
            if case % 6 == 3 || case % 97 == 0 { 1.14 } else { 1.0 }
        })?;
        bench.row(
            &format!("`compare`, {cases} cases"),
            "compare base.json head.json --format json --no-html",
            1,
        )?;
    }
    for cases in [1500, 15_000] {
        let shapes = || (0..cases).map(between_distinct_devices);
        write_recording(&file("base.json"), "a", 1, shapes(), |_| 1.0)?;
        write_recording(&file("head.json"), "a", 0, shapes(), |case| [1.2, 3.0, 0.7, 1.5][case / 3 % 4])?;
        for format in ["table --all", "markdown", "json", "junit"] {
            bench.row(
                &format!("`compare`, {cases} changed cases, `--format {format}`"),
                &format!("compare base.json head.json --format {format} --no-html"),
                1,
            )?;
        }
    }
    for count in [300, 3000] {
        (0..count).try_for_each(|node| write_log(&file(&format!("logs/{node:04}.log")), node))?;
        bench.row(
            &format!("`import`, {count} logs of 56 cases"),
            "import logs --machine any --out logs.json",
            0,
        )?;
        bench.row(&format!("`fleet`, those {count} logs"), "fleet logs", 0)?;
    }
    for count in [100, 1000] {
        for age in 0..count {
            let stepped = |case| if case % 10 == 0 && age < count / 2 { 1.1 } else { 1.0 };
            write_recording(
                &file(&format!("baselines/main/any/{age:04}.json")),
                "a",
                age,
                (0..300).map(on_eight_gpus),
                stepped,
            )?;
        }
        bench.row(&format!("`history`, {count} recordings of 300 cases"), "history --format json", 0)?;
    }
    fleets(&bench)?;
    nights(&bench)
}

/// With a written limit for each case, and with one that every node misses.
fn fleets(bench: &Bench) -> Result<()> {
    std::fs::write(bench.directory.join("strict.toml"), "[[limit]]\ncases = '*'\nmin = '100 GB/s'")?;
    for count in [100, 1000] {
        for node in 0..count {
            let slowed = |case| if node == 7 && case / 6 == 20 { 2.0 } else { 1.0 };
            let path = bench.directory.join(format!("nodes/{node:04}.json"));
            write_recording(&path, &format!("node{node}"), 0, (0..336).map(on_eight_gpus), slowed)?;
        }
        let title = format!("`fleet`, {count} nodes of 8 GPUs and 336 cases");
        bench.row(&format!("{title}, writing limits"), "fleet nodes --write-limits limits.toml", 1)?;
        bench.row(
            "the same with those 336 limits",
            "fleet nodes --limits limits.toml --html page.html",
            1,
        )?;
        for format in ["json", "csv", "prometheus"] {
            bench.row(
                &format!("the same, `--format {format}`"),
                &format!("fleet nodes --limits limits.toml --format {format}"),
                1,
            )?;
        }
        bench.row(
            "the same where every case misses its limit, as JSON",
            "fleet nodes --limits strict.toml --format json",
            1,
        )?;
    }
    Ok(())
}

/// One case in ten steps on every node, and another on one.
fn nights(bench: &Bench) -> Result<()> {
    for count in [3, 30] {
        for (age, node) in (0..=count).flat_map(|age| (0..64).map(move |node| (age, node))) {
            let stepped =
                |case| if age < 15 && (case % 10 == 0 || case == 5 && node == 7) { 1.1 } else { 1.0 };
            let place = if age == 0 { "tonight" } else { "baselines/nightly/any" };
            let path = bench.directory.join(format!("{place}/{age:02}-{node:02}.json"));
            write_recording(&path, &format!("node{node}"), age, (0..336).map(on_eight_gpus), stepped)?;
        }
        bench.row(
            &format!("`history`, {count} nights of 64 such nodes"),
            "history nightly --html page.html",
            0,
        )?;
        bench.row("the same, `--format csv`", "history nightly --format csv", 0)?;
        bench.row("`compare` of one more night with them", "compare nightly tonight --no-html", 0)?;
    }
    Ok(())
}
