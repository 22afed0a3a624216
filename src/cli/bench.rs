//! `cargo bench`: `run`'s flags and Criterion's everyday ones.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use clap::Parser;

use super::console::{say, say_notes};
use super::exit::Exit;
use super::flags::{Places, RunFlags, between};
use super::sides::{DEFAULT_BASELINE, Reader, Source};
use super::{check, list, run, verify};
use crate::compare::{Base, Options};
use crate::harness::{CriterionOutput, Lab, Method};
use crate::import::Hints;
use crate::model::{IdFilter, Recording, Selection};
use crate::store::{self, BaselineName};
use crate::workflow::{self, Checked};

/// Criterion's flags that would replace our measuring or have nothing to act on, and what to do.
const REFUSED: [(&str, &str); 5] = [
    ("--load-baseline", "compare stored recordings with `cargo xtask compare BASE HEAD`"),
    ("--profile-time", "profile `hiplab run GLOB --runs 1 --measurement-time 10` and its child processes"),
    ("--quick", "the default profile is already short; use --runs 3 for less"),
    ("--plotting-backend", "`cargo xtask compare` draws the plots"),
    ("--discard-baseline", "Criterion keeps no baseline here unless --save-baseline asks for one"),
];

/// Measure with Criterion, and write one recording for `cargo xtask compare`
#[derive(Parser)]
#[command(
    name = "cargo bench --",
    bin_name = "cargo bench --",
    after_help = "Examples:
  cargo bench
  cargo bench --bench stream_memcpy -- 'h2d.*size=4KiB' --runs 5
  cargo bench -- --save-baseline before --measurement-time 0.1"
)]
pub struct Bench {
    /// Only the cases whose id holds this regular expression
    filter: Option<String>,
    /// The filter is one whole id
    #[arg(long, requires = "filter")]
    exact: bool,
    /// List the cases
    #[arg(long)]
    list: bool,
    /// Check each case once, without measuring
    #[arg(long)]
    test: bool,
    /// Keep the first run as Criterion's own baseline (hiplab's is `cargo xtask baseline save`)
    #[arg(short, long, value_name = "NAME", conflicts_with_all = ["baseline", "baseline_lenient"])]
    save_baseline: Option<BaselineName>,
    /// Show Criterion's one-run verdict against its own baseline
    #[arg(short, long, value_name = "NAME", conflicts_with = "baseline_lenient")]
    baseline: Option<BaselineName>,
    /// The same, but the baseline may be absent
    #[arg(long, value_name = "NAME")]
    baseline_lenient: Option<BaselineName>,
    /// The hiplab baseline whose software is replayed beside the cases that its stored runs leave undecided
    #[arg(long, value_name = "NAME", default_value = DEFAULT_BASELINE, conflicts_with = "no_replay")]
    replay_baseline: BaselineName,
    /// Only measure, as `hiplab run` does
    #[arg(long)]
    no_replay: bool,
    /// Criterion's output format
    #[arg(long, value_name = "FORMAT", value_parser = ["criterion", "bencher"])]
    output_format: Option<String>,
    /// Colour in Criterion's output
    #[arg(short, long, default_value = "auto", value_parser = ["auto", "always", "never"])]
    color: String,
    /// More of Criterion's statistics
    #[arg(short, long)]
    verbose: bool,
    /// Less of them
    #[arg(long, conflicts_with = "verbose")]
    quiet: bool,
    /// Resamples for Criterion's intervals
    #[arg(long, value_name = "N", value_parser = between(1001..=10_000_000))]
    nresamples: Option<usize>,
    /// Cargo passes this to measure. Without it, as under `cargo test`, cases are only checked.
    #[arg(long, hide = true, overrides_with = "bench")]
    bench: bool,
    #[arg(short, long, hide = true, aliases = ["nocapture", "show-output", "include-ignored"])]
    noplot: bool,
    #[arg(long, hide = true)]
    ignored: bool,
    #[arg(long, hide = true, value_parser = ["pretty", "terse"])]
    format: Option<String>,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    places: Places,
}

pub fn main(suite: Option<&str>) -> Result<Exit> {
    for argument in std::env::args_os() {
        let flag = argument.to_str().and_then(|text| text.split('=').next());
        if let Some((flag, advice)) = REFUSED.iter().find(|(refused, _)| Some(*refused) == flag) {
            bail!("Criterion's {flag} does not apply here: {advice}");
        }
        if matches!(flag, Some("--noise-threshold" | "--confidence-level" | "--significance-level")) {
            bail!(
                "Criterion does not judge here, so {} does not apply: see `cargo xtask compare --threshold`",
                argument.display()
            );
        }
    }
    Bench::parse().run(suite)
}

impl Bench {
    fn run(self, suite: Option<&str>) -> Result<Exit> {
        if self.ignored {
            return Ok(Exit::Pass);
        }
        let selection = self.selection(suite)?;
        let lab = self.flags.target.open()?;
        if self.list {
            list::list(&lab, &selection, ": benchmark")
        } else if self.test || !self.bench {
            verify::verify(&lab, selection)
        } else {
            let (store, name) = (self.places.store(), &self.replay_baseline);
            if name.to_string() != DEFAULT_BASELINE && store.contents(name)?.is_empty() {
                bail!("--replay-baseline: {}", store.no_such(name));
            }
            let method = Method {
                criterion_output: Some(self.criterion_output()?),
                ..self.flags.method(&lab, selection)
            };
            run::record(&lab, method, &self.flags, &self.places, |method| self.measure(&lab, method))
        }
    }

    /// Measures as `check` does if there is a baseline for this machine, so that `compare` finds pairs of runs
    /// for the cases that the stored runs leave open.
    fn measure(&self, lab: &Lab, method: Method) -> Result<Recording> {
        // A baseline or a configuration that cannot be read is for `compare` to refuse. The runs are still useful.
        let baseline = self
            .read_baseline(lab)
            .inspect_err(|error| say(&format!("warning: nothing is replayed: {error:#}")));
        let Ok(Some((base, options))) = baseline else {
            return run::measure(lab, method, &self.flags.schedule());
        };
        let Checked { recording, obstacles } =
            check::measure_against(&base, lab, method, &self.flags, &options, true)?;
        say_notes(obstacles);
        Ok(recording)
    }

    /// Returns `None` if there is nothing to replay.
    fn read_baseline(&self, lab: &Lab) -> Result<Option<(Base, Options)>> {
        if self.no_replay {
            return Ok(None);
        }
        workflow::replay_limit()?;
        let source = Source::Baseline(self.replay_baseline.clone());
        let base =
            Reader::new(&self.places, Hints::default()).base(&source, lab.hardware(), &lab.machine())?;
        if !workflow::can_gate(&base, lab) {
            return Ok(None);
        }
        Ok(Some((base, Options { policy: self.places.policy()?, ..Options::default() })))
    }

    fn selection(&self, suite: Option<&str>) -> Result<Selection> {
        let mut selection = Selection { suite: suite.map(str::to_owned), ..self.flags.cases.selection(&[]) };
        match self.filter.clone() {
            Some(id) if self.exact => {
                selection.filter = Some(IdFilter::exact(&id).map_err(|reason| anyhow!(reason))?)
            }
            // No regular expression starts with a star, so this is one of `run`'s globs.
            Some(glob) if glob.starts_with('*') => {
                selection.globs = vec![glob.parse().map_err(|reason: String| anyhow!(reason))?]
            }
            Some(pattern) => {
                selection.filter = Some(pattern.try_into().map_err(|reason: String| anyhow!(reason))?)
            }
            None => {}
        }
        Ok(selection)
    }

    fn criterion_output(&self) -> Result<CriterionOutput> {
        let directory = locate_criterion_directory();
        // Criterion would only log this, and exit 0.
        store::expect_writable(&directory.join("report"))?;
        if let Some(name) = &self.baseline {
            let saved =
                format!("{}/**/{name}/sample.json", glob::Pattern::escape(&directory.to_string_lossy()));
            if glob::glob(&saved)?.next().is_none() {
                bail!(
                    "Criterion has no baseline `{name}` in {}; make it with --save-baseline {name}",
                    directory.display()
                );
            }
        }
        let colored = self.color == "always" || self.color == "auto" && std::io::stdout().is_terminal();
        let flags = [
            Some(format!("--color={}", if colored { "always" } else { "never" })),
            self.output_format.as_ref().map(|format| format!("--output-format={format}")),
            self.nresamples.map(|resamples| format!("--nresamples={resamples}")),
            self.verbose.then(|| "--verbose".to_owned()),
            self.quiet.then(|| "--quiet".to_owned()),
        ];
        Ok(CriterionOutput {
            directory,
            save_baseline: self.save_baseline.as_ref().map(ToString::to_string),
            compare_with: self.baseline.as_ref().or(self.baseline_lenient.as_ref()).map(ToString::to_string),
            flags: flags.into_iter().flatten().collect(),
        })
    }
}

/// Criterion's default directory, in the target directory that holds this benchmark. Cargo marks that with a
/// file, and does not promise how deep in it a benchmark is built.
fn locate_criterion_directory() -> PathBuf {
    let built_in = || {
        let program = std::env::current_exe().ok()?;
        program.ancestors().find(|directory| directory.join("CACHEDIR.TAG").is_file()).map(PathBuf::from)
    };
    std::env::var_os("CRITERION_HOME")
        .map_or_else(|| built_in().unwrap_or_else(|| "target".into()).join("criterion"), PathBuf::from)
}
