//! `doctor`: what this machine can run, how long that takes, and which figures to trust.

mod sections;
mod transcript;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use transcript::Transcript;

use super::console::{Progress, print_lines, say};
use super::exit::Exit;
use super::flags::{Places, TargetFlags};
use crate::compare::Summary;
use crate::harness::{BackendChoice, Lab, Vendor};
use crate::model::Mode;
use crate::workflow::{self, MachineSpeeds};
use crate::{store, system};

/// Say what this machine can run and how long that takes, and cross-check a short measurement
#[derive(Args)]
#[command(after_help = "Examples:
  hiplab doctor                                                                  what to run first on new hardware
  hiplab doctor --backend amd --lib-dir build/lib --compile-for gfx90a,gfx942    needs no GPU")]
pub struct Doctor {
    /// Only compile the kernels for these architectures, like gfx942 or sm_90
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    compile_for: Vec<String>,
    /// Where the file for a bug report goes [default: doctor.txt in the reports directory]
    #[arg(long, value_name = "FILE", conflicts_with = "compile_for")]
    out: Option<PathBuf>,
    #[command(flatten)]
    target: TargetFlags,
}

impl Doctor {
    pub fn run(self, places: &Places) -> Result<Exit> {
        let mut transcript = Transcript::default();
        if !self.compile_for.is_empty() {
            let is_nvidia =
                self.target.backend == BackendChoice::Nvidia || self.compile_for[0].starts_with("sm_");
            let lines =
                self.inspect(if is_nvidia { Vendor::Nvidia } else { Vendor::Amd }, &mut transcript)?;
            // The first line is the runtime's, which compiling does not need.
            return Ok(if lines.len() > 1 && lines[1..].iter().all(Result::is_ok) {
                Exit::Pass
            } else {
                Exit::BadInput
            });
        }
        self.out.iter().try_for_each(|path| expect_replaceable(path))?;
        let exit = self.examine(&mut transcript);
        if system::interrupted() {
            say("interrupted; no file was written");
            return Ok(Exit::Interrupted);
        }
        // A machine on which nothing starts is the one that most needs a report.
        transcript.keep(exit.as_ref().err().map(|error| format!("error: {error:#}")));
        let path = self.out.clone().unwrap_or_else(|| places.reports().0.join("doctor.txt"));
        let text = transcript.to_share(&self.target.setup().machine_name());
        match expect_replaceable(&path).and_then(|()| store::write_file(&path, text.as_bytes())) {
            Ok(()) => print_lines([String::new(), format!("to attach to a bug report: {}", path.display())])?,
            Err(error) if self.out.is_some() => return exit.and(Err(error)),
            Err(error) => {
                say(&format!("note: there is no file for a bug report: {error:#}; --out names another"))
            }
        }
        exit
    }

    fn examine(&self, transcript: &mut Transcript) -> Result<Exit> {
        let lab = Lab::open(self.target.setup());
        if !lab.as_ref().is_ok_and(|lab| !lab.is_host()) {
            let asked_for =
                |vendor: &Vendor| [BackendChoice::Auto, vendor.choice()].contains(&self.target.backend);
            Vendor::ALL
                .into_iter()
                .filter(asked_for)
                .try_for_each(|vendor| self.inspect(vendor, transcript).map(drop))?;
        }
        let lab = lab?;
        transcript.print(sections::describe(&lab))?;

        let look = workflow::first_look(&lab, &mut Progress::new())?;
        ensure!(!look.interrupted, "interrupted");
        let (speeds, mut has_failed) = (MachineSpeeds::of(&lab, &look), look.failed().next().is_some());
        let look = Summary::from(look);
        if !lab.is_host() {
            transcript.print(sections::cross_checks(&workflow::cross_checks(&look)))?;
        }
        transcript.print(sections::profiles(&lab, &look, speeds.as_ref())?)?;
        let heading = "distribution modes (2 devices, 2 ranks on each where the mode allows)";
        transcript.print([String::new(), heading.to_owned()])?;
        for (number, &mode) in Mode::ALL.iter().enumerate() {
            let (line, failed) = sections::try_mode(&lab, mode);
            ensure!(!system::interrupted(), "interrupted");
            transcript.print([format!("  {number} {mode:<12} {line}")])?;
            has_failed |= failed;
        }
        transcript.keep(sections::figures(&look));
        Ok(if has_failed { Exit::Broken } else { Exit::Pass })
    }

    fn inspect(&self, vendor: Vendor, transcript: &mut Transcript) -> Result<Vec<Result<String, String>>> {
        let lines = self.target.setup().inspect(vendor, &self.compile_for);
        let node =
            if vendor.has_device_node() { "the kernel shows a GPU" } else { "the kernel shows no GPU" };
        let shown = lines
            .iter()
            .flat_map(|line| line.as_ref().unwrap_or_else(|problem| problem).lines())
            .map(|line| format!("  {line}"));
        transcript.print([format!("{}: {node}", vendor.name())].into_iter().chain(shown))?;
        Ok(lines)
    }
}

/// Only an earlier file of `doctor` is written over.
fn expect_replaceable(path: &Path) -> Result<()> {
    let holds_something = path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    ensure!(
        !holds_something || store::read_text(path).is_ok_and(|text| text.starts_with(transcript::TITLE)),
        "{} holds something that `doctor` did not write",
        path.display()
    );
    store::expect_writable(path)
}
