//! How long large pages take to write, to open and to search. It needs what the browser tests need.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::bench::Bench;
use crate::product::Product;
use crate::synthetic::{Shape, between_distinct_devices, on_eight_gpus, write_recording};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/browser/speed.mjs");
const QUERIES: [&str; 4] = ["copy 2 MiB", "src=3", "node17", "4K..16M"];

/// Prints a row for the page that `arguments` write.
fn row(bench: &Bench, title: &str, arguments: &str, expected_exit: i32) -> Result<()> {
    let writing = bench.measure(&format!("{arguments} --html page.html"), expected_exit)?;
    let read =
        Command::new("node").arg(SCRIPT).arg(bench.directory.join("page.html")).args(QUERIES).output()?;
    ensure!(read.status.success(), "the browser failed: {}", String::from_utf8_lossy(&read.stderr));
    let seconds = String::from_utf8(read.stdout)?;
    println!("| {title} | {writing} | {} s |", seconds.trim().replace(' ', " s | "));
    Ok(())
}

pub fn run(product: &Product) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (bench, file) =
        (&Bench { product, directory: scratch.path().to_owned() }, |name: &str| scratch.path().join(name));
    println!("| page | written in | memory | size | opens in | slowest search |\n|---|---|---|---|---|---|");
    let some: fn(usize) -> f64 = |case| if case % 6 == 3 || case % 97 == 0 { 1.14 } else { 1.0 };
    let all: fn(usize) -> f64 = |case| [1.2, 3.0, 0.7, 1.5][case / 3 % 4];
    let comparisons = [
        (1000, "a sixth of them slower", on_eight_gpus as fn(usize) -> Shape, some),
        (15_000, "a sixth of them slower", on_eight_gpus, some),
        (15_000, "all changed, in 5000 series", between_distinct_devices, all),
    ];
    for (cases, how, shape, factor) in comparisons {
        write_recording(&file("base.json"), "a", 1, (0..cases).map(shape), |_| 1.0)?;
        write_recording(&file("head.json"), "a", 0, (0..cases).map(shape), factor)?;
        row(bench, &format!("comparison of {cases} cases, {how}"), "compare base.json head.json", 1)?;
        if cases == 1000 {
            row(bench, "data sheet of 1000 cases", "report head.json", 0)?;
        }
    }

    for node in 0..1000 {
        let slowed = |case| if node % 100 == 7 && case / 6 == node / 100 { 2.0 } else { 1.0 };
        let path = file(&format!("nodes/{node:04}.json"));
        write_recording(&path, &format!("node{node}"), 0, (0..336).map(on_eight_gpus), slowed)?;
    }
    bench.measure("fleet nodes/0000.json nodes/0001.json --write-limits limits.toml", 0)?;
    row(bench, "fleet of 1000 nodes with 336 cases and limits", "fleet nodes --limits limits.toml", 1)?;

    for age in 0..300 {
        let stepped = |case| if case % 10 == 0 && age < 150 { 1.1 } else { 1.0 };
        let path = file(&format!("baselines/main/any/{age:04}.json"));
        write_recording(&path, "a", age, (0..1000).map(on_eight_gpus), stepped)?;
    }
    row(bench, "history of 1000 series over 300 recordings", "history", 0)
}
