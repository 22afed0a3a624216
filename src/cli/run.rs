//! `run`: measure, and write one recording.

use anyhow::Result;
use clap::Args;

use super::console::{Progress, print, print_lines, say};
use super::exit::Exit;
use super::flags::{Places, RunFlags};
use super::launched;
use crate::harness::{Lab, Measurement, Method};
use crate::model::{IdGlob, Recording, Selection};
use crate::system::Launch;
use crate::workflow::{self, Schedule};
use crate::{compare, report};

/// Measure, and write a recording
#[derive(Args)]
#[command(after_help = "Examples:
  hiplab run --profile standard
  hiplab run 'stream_memcpy/*stream=per_thread*' --threads 1,8,64 --sizes 4KiB,1M
  hiplab run reduce_scatter --mode 2 --num-devices 2 --ranks-per-device 2 --out before.json
  mpirun --map-by ppr:1:node --bind-to none hiplab run --out /shared/today/     a recording of each node
  mpirun -np 16 --bind-to none hiplab run --across-ranks --out /shared/job.json     one of them all")]
pub struct Run {
    /// Only the cases that match; `*` crosses `/`
    #[arg(value_name = "GLOB")]
    globs: Vec<IdGlob>,
    /// Make each process of mpirun, mpiexec, srun or `flux run` one rank of the collectives; all must see the recording's directory
    #[arg(long, help_heading = "Cases")]
    across_ranks: bool,
    #[command(flatten)]
    flags: RunFlags,
}

impl Run {
    pub fn run(self, places: &Places) -> Result<Exit> {
        let (flags, selection) = (&self.flags, self.flags.cases.selection(&self.globs));
        let measure = |lab: &Lab, selection| {
            record(lab, flags.method(lab, selection), flags, places, |method| {
                measure(lab, method, &flags.schedule())
            })
        };
        match Launch::current() {
            _ if self.across_ranks => {
                launched::as_one_rank(&flags.target, &flags.directory(places), selection, measure)
            }
            Some(launch) if launch.ranks > 1 || flags.out.is_some() && flags.out_file().is_none() => {
                launched::as_one_node(&launch, selection, flags, places)
            }
            launch => {
                if launch.is_none()
                    && let Some(remedy) = Launch::remedy()
                {
                    say(&format!(
                        "warning: the launcher gave no size of its job, so this process measures as if alone; {remedy}"
                    ));
                }
                measure(&flags.target.open()?, selection)
            }
        }
    }
}

/// Says where the ranks of a placement that the user asked for will sit.
pub fn show_rank_map(lab: &Lab, selection: &Selection) {
    let physical = &lab.hardware().devices;
    if let Ok(Some(placement)) = selection.overrides.placement.resolve(physical.len()) {
        let gpus: Vec<_> = placement.map().iter().map(|device| physical[device.0].to_string()).collect();
        say(&format!("mode {}: the ranks sit on GPUs [{}]", placement.mode, gpus.join(",")));
    }
}

pub fn measure(lab: &Lab, method: Method, schedule: &Schedule) -> Result<Recording> {
    let progress = &mut Progress::new();
    let mut measurement = Measurement::new([lab], method, progress)?;
    schedule.run_all(&mut measurement, progress)?;
    let [recording] = measurement.recordings();
    workflow::note_software(lab, &recording);
    Ok(recording)
}

/// Makes a recording with `measure`, saves it and prints it.
pub fn record(
    lab: &Lab,
    method: Method,
    flags: &RunFlags,
    places: &Places,
    measure: impl FnOnce(Method) -> Result<Recording>,
) -> Result<Exit> {
    flags.expect_room(places)?;
    show_rank_map(lab, &method.selection);
    let shows_criterion = method.criterion_output.is_some();
    let recording = measure(method)?;
    let path = flags.keep(&recording, places)?;
    print(&report::terminal::recording(
        &compare::summarize_recording(&recording.clone().into()),
        &[],
        !shows_criterion,
    ))?;
    print_lines([format!("recording: {}", path.display())])?;
    let exit = Exit::after_measuring(&recording);
    if exit == Exit::NotJudged {
        say("nothing was measured: every case was skipped");
    }
    Ok(exit)
}
