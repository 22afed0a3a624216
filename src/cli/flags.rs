//! The flags that several verbs share, and what they come to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use clap::builder::RangedU64ValueParser;

use super::console::{say, say_notes};
use super::outputs;
use crate::forge::git::Repository;
use crate::harness::{BackendChoice, Lab, Method, Setup, Target, default_sampling, for_lockstep};
use crate::model::{
    DataType, IdGlob, Mode, Overrides, PlacementRequest, Policy, Profile, Rank, Recording, ReduceOp,
    Sampling, Selection, SizeRange, Turn, Word,
};
use crate::store::{self, Reports, Store};
use crate::workflow::Schedule;

/// A parser that lists an enum's names in help, errors and completions.
macro_rules! one_of {
    ($choice:ty) => {
        one_of!($choice, <$choice>::ALL)
    };
    ($choice:ty, $some:expr) => {
        clap::builder::TypedValueParser::try_map(
            clap::builder::PossibleValuesParser::new($some.iter().map(|choice| choice.name())),
            |name| name.parse::<$choice>(),
        )
    };
}

pub(super) use one_of;

pub fn between(range: std::ops::RangeInclusive<u64>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(range)
}

/// Reads `90`, `1.5s`, `250ms`, `5m`, `2h` or `3d`. A bare number is seconds, as it is for Criterion.
pub fn duration(text: &str) -> Result<Duration, String> {
    duration_up_to(text, 1e7)
}

/// An age needs its unit, since nobody means seconds.
pub fn age(text: &str) -> Result<Duration, String> {
    if text.ends_with(char::is_alphabetic) {
        duration_up_to(text, 1e10)
    } else {
        Err("write it with its unit, like 36h or 30d".into())
    }
}

fn duration_up_to(text: &str, most_seconds: f64) -> Result<Duration, String> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale =
        [("", 1.0), ("s", 1.0), ("ms", 1e-3), ("m", 60.0), ("min", 60.0), ("h", 3600.0), ("d", 86_400.0)]
            .into_iter()
            .find(|(name, _)| *name == unit);
    match number.trim().parse::<f64>().ok().zip(scale).map(|(number, (_, scale))| number * scale) {
        Some(seconds) if (1e-6..=most_seconds).contains(&seconds) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err("write a positive time, like 90, 1.5s, 250ms, 5m, 2h or 3d".into()),
    }
}

fn root(text: &str) -> Result<Rank, String> {
    text.parse().map(Rank).map_err(|_| "the root is a rank: a whole number from 0, never negative".into())
}

#[derive(Args)]
#[command(next_help_heading = "Places")]
pub struct Places {
    /// Where baselines are kept
    #[arg(long, global = true, value_name = "DIR", default_value = "baselines")]
    store: PathBuf,
    /// Where new recordings and reports go
    #[arg(long, global = true, value_name = "DIR", default_value = "reports")]
    reports: PathBuf,
    /// Thresholds and ignored cases [default: hiplab.toml, if there is one]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl Places {
    pub fn store(&self) -> Store {
        Store(self.store.clone())
    }

    pub fn reports(&self) -> Reports {
        Reports(self.reports.clone())
    }

    /// The flags that another command needs to find the same baselines and thresholds.
    pub fn given(&self) -> Vec<Word> {
        let store = Some(&self.store).filter(|store| *store != Path::new("baselines"));
        let store = store.map(|store| Word::flag("store", Word::text(store.to_string_lossy())));
        let config = self.config.as_ref().map(|path| {
            let lasts = path.is_file() && !path.starts_with("/dev/fd") && path != Path::new("/dev/stdin")
                || path == Path::new("/dev/null");
            let piped = Word::PipedFile { variable: "CONFIG_FILE" };
            Word::flag("config", if lasts { Word::text(path.to_string_lossy()) } else { piped })
        });
        store.into_iter().chain(config).flatten().collect()
    }

    /// The configuration's file, which need not exist unless it was asked for.
    pub fn config(&self) -> &Path {
        self.config.as_deref().unwrap_or(Path::new("hiplab.toml"))
    }

    pub fn policy(&self) -> Result<Policy> {
        let has_one = self.config.is_some() || self.config().exists();
        if has_one { store::read_config(self.config()) } else { Ok(Policy::default()) }
    }
}

pub const HOST_BACKEND_ADVICE: &str =
    "check the driver and the job's devices, or pass `--backend host` to measure without a GPU";

#[derive(Debug, thiserror::Error)]
#[error("no GPU is visible; {HOST_BACKEND_ADVICE}")]
pub struct NoGpu;

#[derive(Args)]
#[command(next_help_heading = "Devices")]
pub struct TargetFlags {
    /// `auto` takes the GPU; with none it takes the host, except in `ab` and `verify`
    #[arg(long, default_value = "auto", value_parser = one_of!(BackendChoice))]
    pub backend: BackendChoice,
    /// The physical device behind each logical one, like 0,1 or 0,0,0,0 [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = between(0..=1023))]
    devices: Vec<usize>,
    /// Take GPU libraries from this directory first
    #[arg(long, value_name = "DIR")]
    pub lib_dir: Option<PathBuf>,
    /// Fail a case that makes no progress for this long
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = duration)]
    timeout: Duration,
    /// What to call this machine [default: its host name]
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
}

impl TargetFlags {
    pub fn setup(&self) -> Setup {
        let target =
            Target { backend: self.backend, devices: self.devices.clone(), lib_dir: self.lib_dir.clone() };
        Setup {
            target,
            variables: BTreeMap::new(),
            unset: Vec::new(),
            program: None,
            skips_refusals: false,
            timeout: self.timeout,
            machine: self.machine.clone(),
        }
    }

    /// Whether `lab` is the host backend only because no GPU is visible.
    pub fn has_fallen_back(&self, lab: &Lab) -> bool {
        self.backend == BackendChoice::Auto && lab.is_host()
    }

    /// Fails if `lab` is the host backend only because no GPU is visible, since a pass would say nothing of GPUs.
    pub fn ensure_gpu(&self, lab: &Lab) -> Result<(), NoGpu> {
        if self.has_fallen_back(lab) { Err(NoGpu) } else { Ok(()) }
    }

    /// Opens the lab, and says what it is.
    pub fn open(&self) -> Result<Lab> {
        let lab = Lab::open(self.setup())?;
        announce(&lab);
        Ok(lab)
    }
}

pub fn announce(lab: &Lab) {
    say(&format!("on {}", lab.hardware()));
    say_notes(lab.notes());
}

#[derive(Args)]
#[command(next_help_heading = "Cases")]
pub struct CaseFlags {
    /// `quick` suits a pull request, and `standard` a night
    #[arg(long, default_value = "quick", value_parser = one_of!(Profile))]
    profile: Profile,
    /// Sizes instead of the profile's, like 4KiB,1M; 8..1G doubles, and 1M..64M/4 takes four to a doubling
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    sizes: Vec<SizeRange>,
    /// Thread counts of stream_memcpy instead of the profile's
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = between(1..=256))]
    threads: Vec<usize>,
    /// Element types of the collectives instead of the profile's
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = one_of!(DataType))]
    dtype: Vec<DataType>,
    /// Reductions instead of the profile's
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = one_of!(ReduceOp))]
    op: Vec<ReduceOp>,
    /// How ranks sit on devices: 0 or distinct, 1 or same, 2 or contiguous, 3 or round_robin
    #[arg(long, value_parser = Mode::parse, allow_negative_numbers = true)]
    mode: Option<Mode>,
    /// The first device that gets a rank [default: 0]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    start_device: Option<usize>,
    /// How many devices get ranks [default: the profile's; 2 beside another flag that places ranks]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    num_devices: Option<usize>,
    /// Ranks on each device [default: 2; mode distinct has 1]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    ranks_per_device: Option<usize>,
    /// The root of broadcast, reduce, scatter and gather [default: 0]
    #[arg(long, value_name = "RANK", value_parser = root, allow_negative_numbers = true)]
    root: Option<Rank>,
    /// The rows of scatter's tensor [default: one for each rank]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    rows: Option<u64>,
}

impl CaseFlags {
    pub fn selection(&self, globs: &[IdGlob]) -> Selection {
        fn set<T: Ord + Copy>(values: &[T]) -> Vec<T> {
            values.iter().copied().collect::<std::collections::BTreeSet<_>>().into_iter().collect()
        }
        let Self { mode, start_device, num_devices, ranks_per_device, root, rows, .. } = *self;
        let placement =
            PlacementRequest { mode, start_device, num_devices, ranks_per_device, seats: Vec::new() };
        if let Some(note) = placement.ignored_flag() {
            say(&format!("note: {note}"));
        }
        let overrides = Overrides {
            sizes: set(&self.sizes.iter().flat_map(|range| range.sizes()).collect::<Vec<_>>()),
            threads: set(&self.threads),
            dtypes: set(&self.dtype),
            ops: set(&self.op),
            placement,
            root,
            rows,
        };
        Selection { profile: Some(self.profile), overrides, globs: globs.to_vec(), ..Selection::default() }
    }
}

/// Everything that `run` takes but its globs.
#[derive(Args)]
pub struct RunFlags {
    /// Fresh processes that each measure every case [default: 10, and 5 for brief cases]
    #[arg(long, value_name = "N", value_parser = between(1..=10_000), help_heading = "Measuring")]
    pub runs: Option<usize>,
    /// The code under test [default: this repository's HEAD]
    #[arg(long, help_heading = "Measuring")]
    commit: Option<String>,
    /// Write the recording to this file, or under a name of its own in this directory/
    #[arg(long, value_name = "PATH", help_heading = "Measuring")]
    pub out: Option<PathBuf>,
    /// Repeats a recording's order of cases and its data [default: random]
    #[arg(long, value_name = "N", help_heading = "Measuring")]
    seed: Option<u32>,
    /// Samples of each case in each run [default: the profile's]
    #[arg(long, value_name = "N", value_parser = between(10..=10_000), help_heading = "Measuring")]
    sample_size: Option<usize>,
    /// Warm-up of each case in each run [default: the profile's]
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Measuring")]
    warm_up_time: Option<Duration>,
    /// Measuring time of each case in each run [default: the profile's]
    #[arg(long, value_name = "TIME", value_parser = duration, help_heading = "Measuring")]
    measurement_time: Option<Duration>,
    #[command(flatten)]
    pub cases: CaseFlags,
    #[command(flatten)]
    pub target: TargetFlags,
}

impl RunFlags {
    pub fn runs(&self) -> usize {
        self.runs.unwrap_or(10)
    }

    /// The schedule for runs that are made whatever they show.
    pub fn schedule(&self) -> Schedule {
        self.runs.map_or_else(|| Schedule::fixed_with_fewer_for_brief_cases(self.runs()), Schedule::fixed)
    }

    pub fn commit(&self) -> Option<String> {
        let repository = Repository::current();
        self.commit.as_ref().map(|name| repository.pin(name)).or_else(|| repository.resolve("HEAD").ok())
    }

    pub fn seed(&self) -> u32 {
        self.seed.unwrap_or_else(|| fastrand::u32(..))
    }

    pub fn method(&self, lab: &Lab, selection: Selection) -> Method {
        let usual = default_sampling(self.cases.profile, lab.is_host(), self.seed());
        let least_samples = usual.least_samples.filter(|_| self.measurement_time.is_none());
        self.method_with(Sampling { least_samples, ..usual }, selection)
    }

    /// The method for two sides that are only compared with each other.
    pub fn lockstep_method(&self, lab: &Lab, selection: Selection) -> Method {
        let usual = default_sampling(self.cases.profile, lab.is_host(), self.seed());
        let sampling = if self.sample_size.is_some() { usual } else { for_lockstep(usual) };
        self.method_with(Sampling { turn: Turn::Sample, ..sampling }, selection)
    }

    fn method_with(&self, mut sampling: Sampling, mut selection: Selection) -> Method {
        selection.devices = self.target.devices.clone();
        selection.lib_dir = self.target.lib_dir.as_ref().map(|directory| directory.display().to_string());

        sampling.samples = self.sample_size.unwrap_or(sampling.samples);
        sampling.least_samples.take_if(|_| self.sample_size.is_some());
        sampling.warm_up_seconds =
            self.warm_up_time.map_or(sampling.warm_up_seconds, |time| time.as_secs_f64());
        sampling.measurement_seconds =
            self.measurement_time.map_or(sampling.measurement_seconds, |time| time.as_secs_f64());
        Method {
            selection,
            sampling: Some(sampling),
            commit: self.commit(),
            criterion_output: None,
            has_controls: true,
        }
    }

    /// Fails before measuring if the recording could not be kept.
    pub fn expect_room(&self, places: &Places) -> Result<()> {
        self.out_file().iter().try_for_each(|path| outputs::expect_replaceable("--out", path, places))?;
        store::expect_writable(
            &self.out_file().map_or_else(|| self.directory(places).join("new.json"), Path::to_owned),
        )
    }

    /// `--out`, unless that is a directory or ends like one.
    pub fn out_file(&self) -> Option<&Path> {
        self.out
            .as_deref()
            .filter(|path| !path.is_dir() && !path.as_os_str().as_encoded_bytes().ends_with(b"/"))
    }

    /// Where the recording goes.
    pub fn directory(&self, places: &Places) -> PathBuf {
        let given = self.out_file().and_then(Path::parent).or(self.out.as_deref());
        given.map_or_else(|| places.reports().recordings(), Path::to_owned)
    }

    /// Writes the head where it was asked for and the base beside the other recordings, and says where.
    pub fn keep_pair(&self, [base, head]: [&Recording; 2], places: &Places) -> Result<String> {
        Ok(format!(
            "recordings: {} {}",
            places.reports().add(base)?.display(),
            self.keep(head, places)?.display()
        ))
    }

    /// Writes `recording` where it was asked for, and says where that is.
    pub fn keep(&self, recording: &Recording, places: &Places) -> Result<PathBuf> {
        let path = match (self.out_file(), &self.out) {
            (Some(path), _) => outputs::write_out(path, recording, places)?,
            (None, Some(directory)) => store::add_to_shared(directory, recording)?,
            (None, None) => return places.reports().add(recording),
        };
        if let Err(error) = places.reports().point_to(&path, recording) {
            say(&format!(
                "note: name this recording to judge it, since it could not be made the latest: {error:#}"
            ));
        }
        Ok(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_take_units_and_default_to_seconds() {
        let read = ["0.5", "250ms", "5m", "2h"].map(|text| duration(text).unwrap().as_millis());
        assert_eq!(read, [500, 250, 300_000, 7_200_000]);
        assert!(["0", "-1", "5 days", "inf", ""].iter().all(|text| duration(text).is_err()));
    }
}
