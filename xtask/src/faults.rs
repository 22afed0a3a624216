//! Which faults of tests/faults the default `ab` catches, and names rightly.

#[path = "../../tests/faults/catalogue.rs"]
mod catalogue;
#[path = "../../tests/faults/layer.rs"]
mod layer;

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use catalogue::{Fault, GROUPS, Outcome, Symptom};
use serde_json::Value;

use crate::product::{Product, output};

/// Each group's comparison, page and recordings stay here.
const RESULTS: &str = "target/faults";

/// `words` are the names of faults or the numbers of groups, and then flags and globs for `hiplab ab` after `--`.
pub fn run(product: &Product, words: &[&str]) -> Result<()> {
    let (chosen, flags) = words.split_at(words.iter().position(|word| *word == "--").unwrap_or(words.len()));
    let (groups, mut flags) = (choose(chosen)?, flags.iter().skip(1).copied().collect::<Vec<_>>());
    let beneath: Vec<_> = match flags.iter().position(|flag| flag.starts_with("--lib-dir")) {
        Some(at) if flags[at].contains('=') => vec![flags.remove(at)],
        Some(at) => flags.drain(at..flags.len().min(at + 2)).collect(),
        None => Vec::new(),
    };
    let (libraries, hardware) = (tempfile::tempdir()?, tempfile::NamedTempFile::new()?);
    output(
        product
            .command()
            .args(["run", "runtime/op=launch", "--runs=1", "--out"])
            .arg(hardware.path())
            .args(beneath),
    )?;
    layer::build(&serde_json::from_slice(&fs::read(hardware.path())?)?, libraries.path())?;

    let (mut named, mut possible, mut remarks) = (0, 0, Vec::new());
    println!("| fault | what goes wrong | metric | result |\n|---|---|---|---|");
    for (number, faults) in groups {
        let began = Instant::now();
        let comparison = measure(
            product,
            libraries.path(),
            &faults,
            &flags,
            &Path::new(RESULTS).join(number.to_string()),
        )?;
        for fault in faults {
            let outcome = fault.outcome(&comparison);
            named += usize::from(matches!(outcome, Outcome::Named(_)));
            possible += usize::from(outcome != Outcome::CannotRun);
            println!("{}", row(fault, &outcome));
        }
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (hardware, disclaimer) = (text(&comparison["head"]["hardware"]), text(&comparison["disclaimer"]));
        remarks
            .push(format!("Group {number} took {} s on {hardware}. {disclaimer}", began.elapsed().as_secs()));
    }
    println!("\n{named} of the {possible} faults that can run here were caught and named.");
    remarks.iter().for_each(|remark| println!("{}", remark.trim_end()));
    println!("The comparisons are in {RESULTS}.");
    Ok(())
}

/// The groups that have any chosen fault, each with its number. If nothing is chosen, all faults are.
fn choose(chosen: &[&str]) -> Result<Vec<(usize, Vec<&'static Fault>)>> {
    let selects = |word: &str, number: usize, fault: &Fault| word == fault.name || word == number.to_string();
    let all = || (1..).zip(GROUPS).flat_map(|(number, group)| group.iter().map(move |fault| (number, fault)));
    if let Some(word) = chosen.iter().find(|word| !all().any(|(number, fault)| selects(word, number, fault)))
    {
        let names: Vec<_> = all().map(|(_, fault)| fault.name).collect();
        bail!(
            "`{word}` is neither a group from 1 to {} nor a fault; flags for `ab` go after `--`. The faults are {}",
            GROUPS.len(),
            names.join(", ")
        );
    }
    let groups = (1..).zip(GROUPS).map(|(number, group)| {
        let is_chosen =
            |fault: &&Fault| chosen.is_empty() || chosen.iter().any(|word| selects(word, number, fault));
        (number, group.iter().filter(is_chosen).collect::<Vec<_>>())
    });
    Ok(groups.filter(|(_, faults)| !faults.is_empty()).collect())
}

/// Both sides have the layer, so they differ only in its rules.
fn measure(
    product: &Product,
    libraries: &Path,
    faults: &[&Fault],
    flags: &[&str],
    results: &Path,
) -> Result<Value> {
    fs::create_dir_all(results)?;
    let rules: Vec<_> = faults.iter().map(|fault| fault.rule).collect();
    let mut ab = product.command();
    ab.args(["ab", "--format=json", &format!("--head-env=HIPLAB_FAULTS={}", rules.join(";"))]).args(flags);
    ab.arg("--lib-dir").arg(libraries).arg("--reports").arg(results);
    let ended = ab.stderr(Stdio::inherit()).output().context("cannot run hiplab")?;
    fs::write(results.join("comparison.json"), &ended.stdout)?;
    serde_json::from_slice(&ended.stdout)
        .with_context(|| format!("`hiplab ab` gave no verdict, and ended with {}", ended.status))
}

fn row(fault: &Fault, outcome: &Outcome) -> String {
    let symptom = match fault.symptom {
        Symptom::Time => "time",
        Symptom::Metric(name) => name,
        Symptom::WrongData => "wrong data",
    };
    let result = match outcome {
        Outcome::Named(finding) => format!("named: {finding}"),
        Outcome::Misnamed => "**caught, but not named**".into(),
        Outcome::Missed => "**missed**".into(),
        Outcome::NoCase => "**missed**: no selected case has it".into(),
        Outcome::CannotRun => "cannot run here".into(),
    };
    format!("| `{}` | {} | {symptom} | {result} |", fault.name, fault.what)
}
