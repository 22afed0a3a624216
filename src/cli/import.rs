//! `import`: other tools' output as a recording.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;

use super::console::{print_lines, say, say_notes};
use super::exit::Exit;
use super::flags::Places;
use super::log_flags::LogFlags;
use super::outputs;
use super::sides::{machine_ids, no_results};
use crate::forge::git::Repository;
use crate::import;
use crate::model::{Hardware, IdGlob, Machine, Recording, RecordingId, count};
use crate::store;

/// Make a recording of another tool's output
#[derive(Args)]
#[command(
    after_help = format!("It reads {}.

Examples:
  hiplab import run1.log run2.log run3.log --name all_reduce --out before.json
  hiplab import runs.jsonl --machine node7 --hardware '8 x MI300X' --out node7.json
  hiplab import logs/ --hardware '8 x MI300X' --out nodes/
  hiplab import runs.jsonl --controls 'control/*' --out today.json", import::readable())
)]
pub struct Import {
    /// Files or directories. Each log of the same test is one run, as is each line of a gpu-runs file
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The recording to write; or, ending in a slash, a directory for one of each host and day
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The machine that made them [default: the hosts that they name]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// Its hardware; only equal names are compared [default: the GPU that they name]
    #[arg(long, value_name = "NAME")]
    hardware: Option<String>,
    /// The code under test
    #[arg(long)]
    commit: Option<String>,
    /// When they were made, like 2026-03-01T12:00:00Z [default: the date that they give, or now]
    #[arg(long, value_name = "RFC3339")]
    time: Option<Timestamp>,
    #[command(flatten)]
    logs: LogFlags,
    /// Cases that the software under test cannot change, and so show the machine's drift; may be repeated
    #[arg(long, value_name = "GLOB")]
    controls: Vec<IdGlob>,
}

impl Import {
    pub fn run(self, places: &Places) -> Result<Exit> {
        if self.out.to_string_lossy().ends_with('/') || self.out.is_dir() {
            return self.each_host_and_day();
        }
        let recording = import::read_all(&self.paths, &self.logs.hints())?;
        self.expect_one_machine()?;
        let recording = Recording { id: RecordingId::random(), ..self.completed(recording)? };
        outputs::write_import(&self.out, &recording, &self.paths, places)?;
        print_summary(&self.out, &recording).map(|()| Exit::Pass)
    }

    /// Files that are named one by one are meant as runs, wherever they ran. A directory may hold a whole fleet.
    fn expect_one_machine(&self) -> Result<()> {
        for directory in self.paths.iter().filter(|path| path.is_dir() && self.machine.is_none()) {
            let slim = |recording| Recording { cases: Vec::new(), ..recording };
            let found = import::split(std::slice::from_ref(directory), &self.logs.hints(), slim)?;
            if let machines @ 2.. = machine_ids(&found.all).len() {
                bail!(
                    "{} holds logs of {machines} machines. End --out with a slash for a recording of each, or give \
                     --machine NAME to take them as runs of one",
                    directory.display()
                );
            }
        }
        Ok(())
    }

    fn each_host_and_day(&self) -> Result<Exit> {
        let found = import::split(&self.paths, &self.logs.hints(), |recording| recording)?.all;
        say_notes(found.notes());
        ensure!(!found.members.is_empty(), no_results(&self.paths[0]));
        let machines = machine_ids(&found).len();
        ensure!(
            self.machine.is_none() || machines == 1,
            "--machine names one machine, and these logs are of {machines}"
        );
        let exit = if found.unreadable.is_empty() { Exit::Pass } else { Exit::BadInput };
        let recordings = found.into_contents().into_iter().map(|recording| self.completed(recording));
        for recording in recordings.collect::<Result<Vec<_>>>()? {
            print_summary(&store::add_to_shared(&self.out, &recording)?, &recording)?;
        }
        Ok(exit)
    }

    /// Completes `recording` with what the flags say of it.
    fn completed(&self, mut recording: Recording) -> Result<Recording> {
        for glob in &self.controls {
            recording.mark_controls(glob);
            ensure!(
                recording.controls.iter().any(|control| glob.matches(&control.result.case.id)),
                "no case matches --controls `{}`; `hiplab report PATH` shows the ids",
                glob.as_str()
            );
        }
        ensure!(!recording.cases.is_empty(), "--controls matches every case, which leaves none to judge");
        recording.machine = self.machine.as_deref().map_or(recording.machine, Machine::named);
        recording.hardware = self.hardware.as_deref().map_or(recording.hardware, Hardware::imported);
        recording.commit =
            self.commit.as_deref().map(|name| Repository::current().pin(name)).or(recording.commit);
        recording.time = self.time.unwrap_or(recording.time);
        Ok(recording)
    }
}

/// Says what was written to `path`.
fn print_summary(path: &Path, recording: &Recording) -> Result<()> {
    say_notes(recording.notes.clone());
    for (id, failure) in recording.failed().take(10) {
        say(&format!("failed: {id}: {failure}"));
    }
    let controls = match recording.controls.len() {
        0 => String::new(),
        controls => format!("; {}", count(controls, "control")),
    };
    let line = format!(
        "{}: {}; {}{controls}",
        path.display(),
        count(recording.most_runs(), "run"),
        recording.tally("measured")
    );
    if path.starts_with("/dev") {
        say(&line)
    } else {
        print_lines([line])?
    }
    Ok(())
}
