//! Runs the simulation tests in a release build, and prints their rows for docs/statistics.md.

use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};

use crate::product::create_cargo_command;

const DEFAULT_TRIAL_COUNT: &str = "1000";

pub fn run(flags: &[&str]) -> Result<()> {
    let mut cargo = create_cargo_command("test");
    cargo.args(["--release", "--lib", "--", "tests::simulation", "--nocapture"]);
    cargo.env("HIPLAB_TRIALS", DEFAULT_TRIAL_COUNT);
    for flag in flags.chunks(2) {
        match *flag {
            ["--trials", count] if matches!(count.parse(), Ok(1..=1_000_000)) => {
                cargo.env("HIPLAB_TRIALS", count)
            }
            ["--splits", directory] => {
                cargo.arg("--include-ignored").env("HIPLAB_SPLITS", std::path::absolute(directory)?)
            }
            _ => bail!(
                "`evaluate` takes --trials with 1 to 1000000, and --splits DIRECTORY; got `{}`",
                flag.join(" ")
            ),
        };
    }
    let output = cargo.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    let text = String::from_utf8_lossy(&output.stdout);
    text.lines().filter(|line| line.starts_with('|')).for_each(|row| println!("{row}"));
    ensure!(output.status.success(), "the simulation tests ended with {}", output.status);
    Ok(())
}
