//! A surveyed backend: what it is, and what can be measured on it.
//! Only workers load vendor libraries, so a broken one cannot take the parent down.

use std::rc::Rc;

use anyhow::{Context, Result, anyhow};

use super::protocol::RunPlan;
use super::runner::{Halt, Runner, Worker};
use super::team::{RankLost, RankWorkers, Team};
use super::{Group, Observer, Setup};
use crate::backend::{self, BackendChoice, Platform, WorkerNeeds};
use crate::model::{
    Build, CaseInfo, DeviceId, Environment, Gpu, Hardware, Library, Link, Machine, Rate, Recording, Sampling,
    Seat, Selection, Warning,
};
use crate::suites::{self, Omission};
use crate::system::{self, Launch, Telemetry, numa};

pub struct PlannedCase {
    pub info: CaseInfo,
    /// Why the case cannot run, if that is already known.
    pub skip: Option<String>,
    pub needs: WorkerNeeds,
    pub group: Group,
}

pub struct Lab {
    pub(super) setup: Setup,
    pub(super) platform: Platform,
    pub(super) telemetry: Telemetry,
    /// The number and the name of each GPU that was hidden from the runtime.
    hidden: Vec<(usize, String)>,
    /// The other processes, if this one leads a job across ranks.
    pub(super) team: Option<Rc<Team>>,
}

impl Lab {
    pub fn open(mut setup: Setup) -> Result<Self> {
        if let Some(directory) = &mut setup.target.lib_dir {
            *directory =
                directory.canonicalize().with_context(|| format!("--lib-dir {}", directory.display()))?;
        }
        let mut platform = setup.survey()?;
        let hidden = setup.hide_incidental_gpus(&platform.gpus);
        if !hidden.is_empty() {
            platform = setup.survey()?;
        }
        for (name, value) in backend::default_settings(&platform) {
            if setup.setting(name).is_none() {
                setup.variables.insert(name.into(), value.into());
            }
        }
        Ok(Self { setup, telemetry: Telemetry::new(platform.hardware.backend), platform, hidden, team: None })
    }

    /// Notes on the choice of devices, to be shown before measuring.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        let hidden = self.hidden.iter().map(|(ordinal, name)| {
            format!(
                "the integrated GPU ({name}) is left out; `--devices` still counts it, as device {ordinal}"
            )
        });
        let is_a_desktops = |gpu: &Gpu| gpu.is_integrated && !gpu.architecture.starts_with("gfx94");
        let chosen =
            self.setup.target.devices.iter().zip(&self.platform.gpus).find(|(_, gpu)| is_a_desktops(gpu));
        hidden.chain(chosen.map(|(ordinal, _)| {
            format!(
                "device {ordinal} of `--devices` is the CPU's integrated GPU, for which RCCL may have no code"
            )
        }))
    }

    /// A note on how the collective library behaves here, if it differs from what frameworks get.
    pub fn note_on_collectives(&self) -> Option<&'static str> {
        let has_msccl = self.platform.rocm.is_some_and(|rocm| rocm.has_msccl);
        (has_msccl && self.team.is_none() && self.hardware().physical_count() > 1).then_some(
            "with all ranks in one process, this RCCL leaves its MSCCL paths off, which frameworks use; \
             `--across-ranks` under a launcher measures those",
        )
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn hardware(&self) -> &Hardware {
        &self.platform.hardware
    }

    pub fn gpus(&self) -> &[Gpu] {
        &self.platform.gpus
    }

    pub fn link_rate(&self, link: &Link) -> Option<Rate> {
        self.platform.link_rate(link.source, link.destination)
    }

    /// The libraries that the survey found. Their hashes are not filled in.
    pub fn libraries(&self) -> &[Library] {
        &self.platform.libraries
    }

    pub fn is_host(&self) -> bool {
        self.setup.target.backend == BackendChoice::Host
    }

    pub fn machine(&self) -> Machine {
        let uuids: std::collections::BTreeSet<_> =
            self.platform.gpus.iter().map(|gpu| gpu.uuid.as_str()).collect();
        // Some consumer cards report a blank UUID, which would make all their machines one.
        let is_blank = |uuid: &&str| uuid.trim_start_matches("58").bytes().all(|digit| digit == b'0');
        let identity = if uuids.iter().all(is_blank) {
            system::machine_identity()
        } else {
            uuids.into_iter().collect::<Vec<_>>().join(",")
        };
        Machine::new(&identity, self.setup.machine_name())
    }

    /// The node and local rank of each rank, if each is a process.
    pub fn seats(&self) -> Vec<Seat> {
        self.team.as_ref().map_or_else(Vec::new, |team| team.seats())
    }

    pub fn lost_rank(&self) -> Option<RankLost> {
        self.team.as_ref()?.lost()
    }

    pub fn plan(&self, selection: &Selection) -> Result<Vec<PlannedCase>> {
        let cases = suites::plan(&self.platform, selection).map_err(|reason| anyhow!(reason))?;
        let planned = |case: suites::Case| PlannedCase {
            info: case.info,
            skip: case.setup.err(),
            needs: case.needs,
            group: case.group,
        };
        Ok(cases.into_iter().map(planned).collect())
    }

    /// The kinds of case that the plan for this machine leaves out.
    pub fn omissions(&self, selection: &Selection) -> Result<Vec<Omission>> {
        suites::omissions(&self.platform, selection).map_err(|reason| anyhow!(reason))
    }

    /// The environment to record. This hashes the libraries, which takes a moment.
    pub fn environment(&self) -> Environment {
        let mut settings = system::recorded_settings(system::own_variables());
        settings.extend(system::given_settings(&self.setup.variables));
        let mut warnings = system::setting_warnings(&settings);
        if Build::THIS == Build::Debug {
            warnings
                .push(Warning::new("this is a debug build", "measure with `cargo xtask` or `cargo bench`"));
        }
        let mut libraries = self.platform.libraries.clone();
        for library in &mut libraries {
            library.sha256 = system::file_hash(&library.path).unwrap_or_default();
        }
        let mut facts = system::describe();
        facts.extend(self.platform.driver_version.clone().map(|version| ("driver".to_owned(), version)));
        facts.extend(Launch::current().map(|launch| ("launcher".to_owned(), launch.launcher.to_owned())));
        if let Some((cpus, warning)) = numa::cpu_binding() {
            facts.insert("cpu binding".into(), cpus.to_string());
            warnings.extend(warning);
        }
        if let Some(node) = self.platform.home_node(DeviceId(0)) {
            let cpus = numa::cpus_near(node);
            warnings.extend(cpus.is_none().then(|| {
                Warning::new(
                    format!("the process may use no CPU of NUMA node {node}, where GPU 0 is"),
                    "bind it to that node, or not at all",
                )
            }));
            let cpus = cpus.map_or(String::new(), |cpus| format!(", CPUs {cpus}"));
            facts.insert("pinned to".into(), format!("NUMA node {node}{cpus}"));
        }
        self.telemetry.read_into(&self.platform.gpus, &mut facts, &mut warnings);
        Environment {
            system: facts,
            files: if self.is_host() { Default::default() } else { system::hash_setting_files(&settings) },
            settings,
            libraries,
            mapped: Vec::new(),
            gpus: self.platform.gpus.clone(),
            foreign_load: None,
            warnings,
        }
    }

    pub(super) fn lock_gpus(&self, observer: &mut dyn Observer) -> Result<(), RankLost> {
        match &self.team {
            Some(team) => team.lock_gpus(observer)?,
            None => system::lock_gpus(&self.platform.gpus, &mut |text| observer.note(text), &|| false),
        }
        Ok(())
    }

    pub(super) fn start(&self, plan: RunPlan, sampling: Option<Sampling>) -> Result<Box<dyn Runner>, Halt> {
        Ok(match &self.team {
            Some(team) => Box::new(RankWorkers::start(Rc::clone(team), &plan, sampling)),
            None => Box::new(Worker(self.setup.start_worker(plan, sampling)?)),
        })
    }

    /// A recording of this lab with no case in it yet.
    pub(super) fn blank_recording(&self) -> Recording {
        let mut recording = Recording {
            build: Some(Build::THIS),
            environment: self.environment(),
            ..Recording::begin(self.hardware().clone(), self.machine())
        };
        self.team.iter().for_each(|team| team.describe(&mut recording));
        recording
    }
}
