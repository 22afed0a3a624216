//! `calibrate`: this machine's false alarms, and the smallest change that it can detect.

use anyhow::{Result, ensure};
use clap::Args;

use super::console::{Progress, print_lines, say, say_notes};
use super::exit::Exit;
use super::flags::{Places, RunFlags, between};
use super::sides::Reader;
use crate::compare::{Options, Summary};
use crate::harness::{Focus, Measurement, Observer};
use crate::import::Hints;
use crate::model::{IdGlob, Percent, Recording};
use crate::report::terminal::aligned;
use crate::workflow::{self, Schedule};

/// Measure unchanged code, and say how often the gate would raise a false alarm and what it could find
#[derive(Args)]
#[command(after_help = "Examples:
  hiplab calibrate
  hiplab calibrate --from forty-runs.json --runs 5    what 5 runs a side would do")]
pub struct Calibrate {
    /// Only the cases that match; `*` crosses `/`
    #[arg(value_name = "GLOB")]
    globs: Vec<IdGlob>,
    /// Measure this many times --runs pairs in lockstep; --runs is the size of one side
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = between(2..=100))]
    rounds: usize,
    /// Use the runs of this recording as whole runs that alternate, and measure nothing; lockstep finds more
    #[arg(long, value_name = "FILE", conflicts_with = "rounds")]
    from: Option<String>,
    #[command(flatten)]
    flags: RunFlags,
}

impl Calibrate {
    pub fn run(self, places: &Places) -> Result<Exit> {
        let policy = places.policy()?;
        ensure!(self.flags.runs() >= 3, "calibrating needs --runs 3 or more, since fewer never gate");
        let (partner, mut recording) = match &self.from {
            Some(file) => {
                let mut reader = Reader::new(places, Hints::default());
                let recording = reader.recording(Some(file))?;
                say_notes(reader.notes);
                (None, recording)
            }
            None => self.measure(places).map(|[first, second]| (Some(first), second))?,
        };
        let exit = [&recording]
            .into_iter()
            .chain(&partner)
            .map(Exit::after_measuring)
            .find(|&exit| exit != Exit::Pass);
        let exit = exit.unwrap_or(Exit::Pass);
        if exit == Exit::Interrupted {
            say("interrupted");
            return Ok(exit);
        }
        recording.cases.retain(|result| {
            self.globs.is_empty() || self.globs.iter().any(|glob| glob.matches(&result.case.id))
        });
        let hardware = recording.hardware.clone();
        let (unit, partner) =
            (if partner.is_some() { "pairs in lockstep" } else { "runs" }, partner.map(Summary::from));
        let found = workflow::calibrate(&recording.into(), partner.as_ref(), self.flags.runs(), &policy)?;

        let shown = |change: Option<Percent>| change.map_or(String::new(), |change| change.to_string());
        let rows = found.cases.iter().map(|(id, noise, [alternated, stored])| {
            vec![id.to_string(), noise.to_string(), shown(*alternated), shown(*stored)]
        });
        let header = ["case", "noise", "detects interleaved", "detects stored"].map(str::to_owned).into();
        print_lines(aligned(&[header].into_iter().chain(rows).collect::<Vec<_>>()))?;
        let [alternated, stored] = found.false_alarms;
        print_lines([
            String::new(),
            format!(
                "{} unchanged {unit} on {hardware}, cut {} times into two sides of {}.",
                found.runs,
                found.splits,
                self.flags.runs()
            ),
            "\"Detects\" is the smallest slowdown that would be found four times in five.".to_owned(),
            format!("False alarms: {alternated} of interleaved comparisons, and {stored} of stored ones."),
            "The cuts share their runs and span minutes, so the stored rate leaves out drift between days."
                .to_owned(),
        ])?;
        Ok(exit)
    }

    fn measure(&self, places: &Places) -> Result<[Recording; 2]> {
        let (lab, progress) = (self.flags.target.open()?, &mut Progress::new());
        self.flags.expect_room(places)?;
        let method = self.flags.lockstep_method(&lab, self.flags.cases.selection(&self.globs));
        let mut lockstep = Measurement::new([&lab, &lab], method, progress)?;
        let schedule = Schedule::fixed(self.rounds * self.flags.runs());
        let [first, second] =
            workflow::measure_pairs(&mut lockstep, &Focus::All, &schedule, &Options::default(), progress)?;
        progress.note(&self.flags.keep_pair([&first, &second], places)?);
        Ok([first, second])
    }
}
