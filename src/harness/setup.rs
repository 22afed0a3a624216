//! How workers are started: their program, their libraries and their environment.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::child::{Capture, ChildProcess, own_program};
use super::protocol::{Job, RunPlan, WorkerEvent};
use super::runner::Halt;
use crate::backend::{Platform, Target, Vendor, WorkerNeeds};
use crate::model::{
    CaseId, CaseInfo, CaseResult, Failure, FailureKind, Gpu, Hardware, Machine, Outcome, Recording, Sampling,
};
use crate::system;

#[derive(Clone, Debug)]
pub struct Setup {
    pub target: Target,
    /// Variables that are set for workers, on top of this process's environment.
    pub variables: BTreeMap<String, String>,
    /// Variables that are first removed from that environment.
    pub unset: Vec<String>,
    /// The hiplab that workers run, if not this one.
    pub program: Option<PathBuf>,
    /// Whether a case that the collective library refuses to set up is skipped, and not failed.
    pub skips_refusals: bool,
    /// How long a worker may go without progress.
    pub timeout: Duration,
    /// What to call this machine, instead of its host name.
    pub machine: Option<String>,
}

impl Setup {
    /// The value that a worker would find for the variable `name`.
    pub(super) fn setting(&self, name: &str) -> Option<String> {
        let inherited = || std::env::var(name).ok().filter(|_| !self.unset.iter().any(|unset| unset == name));
        self.variables.get(name).cloned().or_else(inherited)
    }

    /// The settings that meet `needs`, except those that the user has set.
    pub(super) fn settings_for(&self, needs: WorkerNeeds) -> BTreeMap<String, String> {
        let open = needs.settings().filter(|(name, _)| self.setting(name).is_none());
        open.map(|(name, value)| (name.to_owned(), value.to_string())).collect()
    }

    fn command(&self, needs: WorkerNeeds) -> Result<Command> {
        let mut command = Command::new(self.program.clone().unwrap_or_else(own_program));
        for name in &self.unset {
            command.env_remove(name);
        }
        command.envs(self.settings_for(needs));
        self.apply(&mut command).map(|()| command)
    }

    /// Gives `command` the variables and the libraries.
    pub fn apply(&self, command: &mut Command) -> Result<()> {
        command.envs(&self.variables);
        if let Some(directory) = &self.target.lib_dir {
            // The dependencies of these libraries must come from the same directory.
            let inherited = self
                .variables
                .get("LD_LIBRARY_PATH")
                .map(Into::into)
                .or_else(|| std::env::var_os("LD_LIBRARY_PATH"));
            let inherited = inherited.filter(|path| !path.is_empty());
            let path =
                [directory.clone()].into_iter().chain(inherited.iter().flat_map(std::env::split_paths));
            command.env(
                "LD_LIBRARY_PATH",
                std::env::join_paths(path).context("--lib-dir cannot go on the loader's path")?,
            );
        }
        Ok(())
    }

    fn start(&self, job: &Job, timeout: Duration) -> Result<ChildProcess> {
        let needs = if let Job::Run(_, plan) = job { plan.needs } else { WorkerNeeds::default() };
        ChildProcess::start(self.command(needs)?, job, Capture::Errors, timeout)
            .context("cannot start a worker process")
    }

    pub(super) fn start_worker(
        &self,
        plan: RunPlan,
        sampling: Option<Sampling>,
    ) -> Result<ChildProcess, Halt> {
        let longest_sample =
            sampling.map_or(0.0, |sampling| 2.0 * sampling.warm_up_seconds + sampling.measurement_seconds);
        let timeout = self.timeout + Duration::from_secs_f64(longest_sample);
        self.start(&Job::Run(self.target.clone(), Box::new(plan)), timeout)
            .map_err(|error| Halt::Failed(Failure::new(FailureKind::Crashed, format!("{error:#}"))))
    }

    pub fn machine_name(&self) -> String {
        self.machine.clone().unwrap_or_else(system::host_name)
    }

    /// The recording of a machine on which no lab could be opened.
    pub fn failure(&self, error: &anyhow::Error) -> Recording {
        let machine = Machine::new(&system::machine_identity(), self.machine_name());
        let mut recording = Recording::begin(Hardware::unknown(), machine);
        recording.environment.system = system::describe();
        let outcome = Outcome::Failed(Failure::new(FailureKind::DeviceError, format!("{error:#}")));
        recording.cases.push(CaseResult::once(CaseInfo::named(CaseId::new("node/job")), outcome));
        recording
    }

    /// Has a worker do a job that has one answer.
    fn ask(&self, job: &Job) -> Result<WorkerEvent> {
        // The first use of a GPU can take long, and the kernels may have to be compiled.
        let timeout = self.timeout.max(Duration::from_secs(180));
        match self.start(job, timeout)?.receive(&system::interrupted) {
            Ok(WorkerEvent::Fault(fault)) => Err(fault.into()),
            Ok(event) => Ok(event),
            Err(Halt::Failed(failure)) => {
                bail!("cannot load the GPU libraries and compile the kernels: {}", failure.message)
            }
            Err(_) => bail!("interrupted"),
        }
    }

    /// Has a worker describe the platform. This also settles which backend `auto` means.
    pub(super) fn survey(&mut self) -> Result<Platform> {
        let WorkerEvent::Surveyed(backend, platform) = self.ask(&Job::Survey(self.target.clone()))? else {
            bail!("a worker answered out of turn");
        };
        self.target.backend = backend;
        Ok(*platform)
    }

    /// Hides a desktop's integrated GPU from the runtime, unless the user has chosen the devices. `gpus` are
    /// those that the runtime now shows. Returns the numbers and names of the hidden ones.
    pub(super) fn hide_incidental_gpus(&mut self, gpus: &[Gpu]) -> Vec<(usize, String)> {
        // HIP reads the second variable only if the first is empty.
        const VISIBLE: [&str; 2] = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"];
        let list = VISIBLE.iter().filter_map(|name| self.setting(name)).find(|list| !list.is_empty());
        let listed: Vec<_> = list.iter().flat_map(|list| list.split(',')).collect();
        let (mut kept, mut hidden) = (Vec::new(), Vec::new());
        for (ordinal, gpu) in gpus.iter().enumerate().filter(|_| self.target.devices.is_empty()) {
            if gpu.is_incidental_among(gpus) {
                hidden.push((ordinal, gpu.name.clone()));
            } else {
                kept.push(listed.get(ordinal).map_or(ordinal.to_string(), |&entry| entry.to_owned()));
            }
        }
        self.variables.extend((!hidden.is_empty()).then(|| (VISIBLE[0].into(), kept.join(","))));
        hidden
    }

    /// Reports which of a vendor's libraries work, with or without a device.
    pub fn inspect(&self, vendor: Vendor, architectures: &[String]) -> Vec<Result<String, String>> {
        match self.ask(&Job::Inspect {
            target: self.target.clone(),
            vendor,
            architectures: architectures.to_vec(),
        }) {
            Ok(WorkerEvent::Inspected(lines)) => lines,
            Ok(_) => Vec::new(),
            Err(error) => vec![Err(format!("{error:#}"))],
        }
    }
}
