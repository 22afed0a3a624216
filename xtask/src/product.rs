//! The release binary: building it, running it, and reading the figures of its recordings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// What `command` prints, if it succeeds. Its errors go to ours.
pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} ended with {}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// A command for `subcommand` of cargo on this repository.
pub fn create_cargo_command(subcommand: &str) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args([subcommand, "--manifest-path"]).arg(repository().join("Cargo.toml"));
    // A build script that watches these variables would run again whenever `cargo bench` came in between.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The middle value, or the larger of the two in the middle.
pub fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

pub struct Product(pub PathBuf);

/// For each measured case, its rate in GB/s in each run.
pub type Rates = BTreeMap<String, Vec<f64>>;

impl Product {
    pub fn build() -> Result<Self> {
        if let Some(path) = std::env::var_os("HIPLAB_BIN") {
            return Ok(Self(std::path::absolute(path)?));
        }
        let mut cargo = create_cargo_command("build");
        let messages =
            output(cargo.args(["--release", "--bin=hiplab", "--message-format=json-render-diagnostics"]))?;
        let built =
            |line| Some(PathBuf::from(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?));
        messages.lines().find_map(built).map(Self).context("cargo built no binary")
    }

    pub fn command(&self) -> Command {
        Command::new(&self.0)
    }

    /// Runs a verb that writes a recording, and gives its hardware and rates.
    pub fn rates(&self, arguments: &[&str]) -> Result<(String, Rates)> {
        let file = tempfile::NamedTempFile::new()?;
        output(self.command().args(arguments).arg("--out").arg(file.path()))?;
        let recording: Value = serde_json::from_slice(&std::fs::read(file.path())?)?;
        let hardware = &recording["hardware"];
        ensure!(hardware["backend"] != "host" && hardware["backend"] != "stand_in", "this needs a GPU");
        let rates = |result: &Value| {
            let rate = |run: &Value| {
                let time = median(run["samples"].as_array()?.iter().filter_map(Value::as_f64))?;
                Some(result["case"]["work"]["bytes"].as_f64()? / time)
            };
            let runs = result["outcome"]["measured"].as_array()?.iter().map(rate);
            Some((result["case"]["id"].as_str()?.to_owned(), runs.collect::<Option<_>>()?))
        };
        let cases = recording["cases"].as_array().into_iter().flatten();
        Ok((hardware["model"].as_str().unwrap_or_default().to_owned(), cases.filter_map(rates).collect()))
    }
}
