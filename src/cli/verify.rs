//! `verify`: correctness only.

use anyhow::Result;
use clap::Args;

use super::console::{print_lines, say};
use super::exit::Exit;
use super::flags::{CaseFlags, Places, TargetFlags};
use crate::harness::{Lab, Method};
use crate::model::{IdGlob, Overall, Recording, Selection};
use crate::workflow::Schedule;

/// Run each case once and check its data, without measuring
#[derive(Args)]
#[command(after_help = "Examples:
  hiplab verify                                    what to run first on new hardware
  hiplab verify --profile standard --devices 0,0,0,0")]
pub struct Verify {
    /// Only the cases that match; `*` crosses `/`
    #[arg(value_name = "GLOB")]
    globs: Vec<IdGlob>,
    /// Make each process of mpirun, mpiexec, srun or `flux run` one rank of the collectives; all must see the reports directory
    #[arg(long, help_heading = "Cases")]
    across_ranks: bool,
    #[command(flatten)]
    cases: CaseFlags,
    #[command(flatten)]
    target: TargetFlags,
}

impl Verify {
    pub fn run(self, places: &Places) -> Result<Exit> {
        let selection = self.cases.selection(&self.globs);
        let verify_on_gpus = |lab: &Lab, selection| {
            self.target.ensure_gpu(lab)?;
            verify(lab, selection)
        };
        if self.across_ranks {
            return super::launched::as_one_rank(
                &self.target,
                &places.reports().0,
                selection,
                verify_on_gpus,
            );
        }
        verify_on_gpus(&self.target.open()?, selection)
    }
}

/// One checked batch of each case. The times mean nothing, and are not kept.
pub fn try_cases(lab: &Lab, selection: Selection) -> Result<Recording> {
    let method =
        Method { selection, sampling: None, commit: None, criterion_output: None, has_controls: false };
    super::run::measure(lab, method, &Schedule::fixed(1))
}

pub fn verify(lab: &Lab, selection: Selection) -> Result<Exit> {
    super::run::show_rank_map(lab, &selection);
    let trial = try_cases(lab, selection)?;
    let rows = trial.cases.iter().map(|result| match result.overall() {
        Overall::Measured => format!("ok       {}", result.case.id),
        Overall::Skipped(reason) => format!("skipped  {}: {reason}", result.case.id),
        Overall::Failed(failure) => format!("FAILED   {}: {failure}", result.case.id),
    });
    print_lines(rows.chain([format!("{} on {}", trial.tally("verified"), trial.hardware)]))?;
    let exit = Exit::after_measuring(&trial);
    if exit == Exit::NotJudged {
        say("nothing was verified: every case was skipped");
    }
    Ok(exit)
}
