//! Keeping the software that measured a baseline, and running it again beside today's.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::ab::{INITIAL_PAIR_COUNT, MAX_PAIR_COUNT};
use super::{Budget, Schedule};
use crate::compare::{self, Base, Options, PendingCases, StoppingRule};
use crate::harness::{self, Focus, Lab, Measurement, Method, Observer, Setup};
use crate::model::{
    Bytes, CaseId, CaseResult, Environment, Overall, Recording, RecordingId, Replay, count, digest,
};
use crate::store::{self, KeptCopy, Manifest, Original, SoftwareCache};
use crate::system;

/// The default room for copies, which is enough for several releases of ROCm.
const DEFAULT_LIMIT: Bytes = Bytes::gib(8);
const PRELOAD: &str = "LD_PRELOAD";
const DEFAULT_BUDGET: Duration = Duration::from_secs(45);

/// The room for copies. Commands that use them ask first, so that a mistyped limit stops them early.
pub fn replay_limit() -> Result<Bytes> {
    match std::env::var("HIPLAB_REPLAY_LIMIT").ok().filter(|text| !text.is_empty()) {
        Some(text) if text.trim() == "0" => Ok(Bytes(0)),
        Some(text) => text.parse().map_err(|why| anyhow!("HIPLAB_REPLAY_LIMIT must be 0 or a size: {why}")),
        None => Ok(DEFAULT_LIMIT),
    }
}

fn cache() -> Result<SoftwareCache> {
    let directory = system::cache_directory().context("there is no cache directory; set HIPLAB_CACHE")?;
    Ok(SoftwareCache {
        directory: std::path::absolute(directory.join("replay"))?,
        limit: replay_limit()?,
        hash: |path| system::file_hash(path),
    })
}

/// Notes what has just measured `recording`, in case it becomes a baseline. If the cache cannot be written,
/// that is reported only then.
pub fn note_software(lab: &Lab, recording: &Recording) {
    if lab.seats().is_empty() && recording.sampling.is_some() {
        let _ = manifest(lab, recording).and_then(|manifest| cache()?.note(&recording.id, &manifest));
    }
}

fn withheld(lab: &Lab, salt: &RecordingId) -> BTreeMap<String, String> {
    let hashed = |(name, value)| (name, digest(format!("{salt}{value}"), 16));
    system::withheld_settings(&lab.setup().variables).into_iter().map(hashed).collect()
}

fn manifest(lab: &Lab, recording: &Recording) -> Result<Manifest> {
    let Environment { libraries, mapped, settings, .. } = &recording.environment;
    let in_copy = |path: &Path| Path::new(Manifest::LIBRARIES).join(path.file_name().unwrap_or_default());
    let hashed = |path: PathBuf| system::file_hash(&path).map(|sha256| Original { path, sha256 });
    let mut files = BTreeMap::from([(PathBuf::from(Manifest::PROGRAM), hashed(harness::own_program())?)]);
    // The loader asks for a library by the name that it was mapped under, and `--lib-dir` by its plain name.
    let names = mapped.iter().map(|library| (PathBuf::from(&library.path), library));
    for (name, library) in
        names.chain(libraries.iter().map(|library| (format!("{}.so", library.name).into(), library)))
    {
        let original = Original { path: library.path.clone().into(), sha256: library.sha256.clone() };
        files.entry(in_copy(&name)).or_insert(original);
    }
    // The kernel compiler loads its built-in headers only when its result is not in the cache.
    for library in libraries {
        let prefix = format!("{}-builtins.so", library.name);
        let siblings =
            store::entries(Path::new(&library.path).parent().unwrap_or(Path::new("/")))?.into_iter();
        for path in siblings
            .filter(|path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix)))
        {
            files.extend(hashed(path.clone()).ok().map(|original| (in_copy(&path), original)));
        }
    }
    for (name, file) in recording.environment.files.iter().filter(|(name, _)| settings.contains_key(*name)) {
        files.insert(
            Manifest::locate_setting_file(name),
            Original { path: file.path.clone().into(), sha256: file.sha256.clone() },
        );
    }
    let preload = settings.get(PRELOAD).cloned().or_else(|| std::env::var(PRELOAD).ok()).unwrap_or_default();
    let preloaded = preload
        .split([':', ' '])
        .map(|path| in_copy(Path::new(path)))
        .filter(|name| files.contains_key(name));
    Ok(Manifest {
        protocol: harness::PROTOCOL,
        machine: recording.machine.clone(),
        environment: recording.environment.clone(),
        preloaded: preloaded.collect(),
        withheld: withheld(lab, &recording.id),
        has_all_settings: true,
        files,
    })
}

/// Keeps what measured a recording that has become a baseline, and says how that went. There is
/// nothing to say of an import.
pub fn keep_software(recording: &Recording) -> Option<String> {
    recording.sampling?;
    let kept = cache().and_then(|cache| {
        let used = cache
            .keep(&recording.id)?
            .context("it was measured by an earlier release, or with another cache than this one")?;
        Ok(format!(
            "kept its software for replay; {} holds {} of at most {}, and may be deleted",
            cache.directory.display(),
            used.rounded(),
            cache.limit.rounded()
        ))
    });
    Some(
        kept.unwrap_or_else(|error| {
            format!("its software was not kept, so it cannot be replayed: {error:#}")
        }),
    )
}

/// How to replay.
pub struct Replayer<'a> {
    pub lab: &'a Lab,
    pub method: Method,
    /// The number of runs that the user asked for, which every replayed case then gets.
    pub runs: Option<usize>,
    pub base: &'a Base,
    pub options: &'a Options,
}

impl Replayer<'_> {
    /// Measures `cases` of `head` in lockstep with the software of the recording `baseline`, and
    /// adds that to `head`. The error says why that cannot be done, for some of them or for all.
    pub fn replay(
        &self,
        head: &mut Recording,
        baseline: &RecordingId,
        cases: HashSet<CaseId>,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let copy = cache()?.kept(baseline).context(
            "this machine has kept no copy of it; a baseline that is measured and saved here gets one",
        )?;
        let kept_lab = self.open(&copy, baseline, head)?;
        observer.note(&format!(
            "replaying the baseline's software beside {} in doubt",
            count(cases.len(), "case")
        ));
        let first = self.runs.map_or(INITIAL_PAIR_COUNT, |runs| runs.max(compare::MIN_RUN_COUNT));
        let schedule =
            Schedule::one_by_one(first, MAX_PAIR_COUNT.max(first)).within(Budget::AtLeast(DEFAULT_BUDGET));
        // Today's side and any failure are kept even if the copy did not load the baseline's software, since
        // corruption counts on either side.
        let collect_results = |lockstep: &Measurement<2>| {
            let [kept, today] = lockstep.recordings();
            let verified = verify(&kept.environment, &copy.manifest);
            let measured = |recording: Recording| -> Vec<CaseResult> {
                recording.cases.into_iter().filter(|result| cases.contains(&result.case.id)).collect()
            };
            let mut base = measured(kept);
            base.retain(|result| verified.is_ok() || result.failure().is_some());
            let follow_up = schedule.follow_up();
            (Replay { baseline: baseline.clone(), follow_up, base, head: measured(today) }, verified)
        };
        let select_pending = |lockstep: &Measurement<2>| {
            let (replay, Ok(())) = collect_results(lockstep) else { return PendingCases::default() };
            let head = Recording { replays: vec![replay], ..head.clone() };
            let cases = compare::compare_cases(self.base, &head.into(), self.options).cases;
            StoppingRule::NextPair.select_pending(&cases).with_all_as_candidates()
        };
        let method = Method { has_controls: false, ..self.method.clone() };
        let mut lockstep = Measurement::new([&kept_lab, self.lab], method, observer)?;
        schedule.run(&mut lockstep, &Focus::Only(cases.clone()), select_pending, observer)?;
        let (replay, verified) = collect_results(&lockstep);
        let unmeasured = replay.base.iter().find_map(|result| match result.overall() {
            Overall::Measured => None,
            Overall::Skipped(why) => Some(anyhow!("the copy skipped {}: {why}", result.case.id)),
            Overall::Failed(why) => Some(anyhow!("the copy failed in {}: {why}", result.case.id)),
        });
        head.replays.push(replay);
        verified.and(unmeasured.map_or(Ok(()), Err))
    }

    fn open(&self, copy: &KeptCopy, baseline: &RecordingId, head: &Recording) -> Result<Lab> {
        let KeptCopy { directory, manifest } = copy;
        ensure!(manifest.machine.id == head.machine.id, "the copy is of another machine");
        ensure!(
            manifest.protocol == harness::PROTOCOL,
            "its worker protocol has version {}, and this program needs version {}",
            manifest.protocol,
            harness::PROTOCOL
        );
        for name in ["driver", "kernel"] {
            let [then, now] = [&manifest.environment, &head.environment].map(|side| side.system.get(name));
            ensure!(then == now, "the {name} has changed, and the old one cannot be brought back");
        }
        let program = directory.join(Manifest::PROGRAM);
        let expected = manifest.files.get(Path::new(Manifest::PROGRAM)).map(|original| &original.sha256);
        ensure!(system::file_hash(&program).ok().as_ref() == expected, "{} is damaged", program.display());

        // The copy inherits a withheld setting if its value is unchanged, and goes without one that is new.
        let mut new_settings = withheld(self.lab, baseline);
        for (name, then) in &manifest.withheld {
            ensure!(
                new_settings.remove(name).as_ref() == Some(then),
                "{name} has changed, and its old value was not kept because it looked like a secret"
            );
        }
        // Which GPUs this job may use is the scheduler's choice, and no part of the software.
        let is_software = |name: &String| !name.ends_with("_VISIBLE_DEVICES");
        let mut variables = manifest.environment.settings.clone();
        variables.retain(|name, value| is_software(name) && value != Environment::HIDDEN);
        variables.extend(restore_setting_files(copy, &head.environment)?);
        let preloaded: Vec<_> =
            manifest.preloaded.iter().map(|name| directory.join(name).display().to_string()).collect();
        variables.insert(PRELOAD.into(), preloaded.join(":"));
        let mut setup = Setup {
            program: Some(program),
            unset: head
                .environment
                .settings
                .keys()
                .chain(new_settings.keys())
                .filter(|name| is_software(name))
                .cloned()
                .collect(),
            variables,
            ..self.lab.setup().clone()
        };
        setup.target.lib_dir = (!self.lab.is_host()).then(|| directory.join(Manifest::LIBRARIES));
        let lab = Lab::open(setup).context("the copy does not start")?;
        ensure!(lab.machine() == self.lab.machine(), "the copy sees other GPUs");
        Ok(lab)
    }
}

/// The settings that give the copy the files that the baseline's software read. Fails if it would read a file
/// that has changed and cannot be put back, since that change would then pass for the machine's.
fn restore_setting_files(copy: &KeptCopy, head: &Environment) -> Result<BTreeMap<String, String>> {
    let KeptCopy { directory, manifest } = copy;
    let base = &manifest.environment;
    let is_transport =
        |name: &String| Environment::TRANSPORT_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    ensure!(
        manifest.has_all_settings || head.files.is_empty() && !head.settings.keys().any(is_transport),
        "the baseline does not record the configuration files and transport variables that are in use; save a new one"
    );
    let mut variables = BTreeMap::new();
    for name in base.files.keys().chain(head.files.keys()) {
        let current_hash = base.files.get(name).and_then(|file| system::file_hash(&file.path).ok());
        match (base.files.get(name), base.settings.contains_key(name)) {
            (Some(file), true) => {
                let kept = directory.join(Manifest::locate_setting_file(name));
                ensure!(
                    system::file_hash(&kept).is_ok_and(|hash| hash == file.sha256),
                    "{} is damaged",
                    kept.display()
                );
                variables.insert(name.clone(), kept.display().to_string());
            }
            (Some(file), false) if current_hash.as_ref() == Some(&file.sha256) => {}
            // The copy runs without a setting that only the head has.
            (None, false) if head.settings.contains_key(name) => {}
            // It also runs with the old value of a setting that leads to a new directory or configuration file.
            (None, false)
                if let Some((_, owner)) = name.rsplit_once(" in ")
                    && base.settings.get(owner) != head.settings.get(owner) => {}
            (None, true) if base.settings.get(name) != head.settings.get(name) => {}
            _ => bail!("the contents of {name} have changed, and the old ones cannot be restored"),
        }
    }
    Ok(variables)
}

/// Checks that the replay loaded only the baseline's libraries. A library that is loaded by its full path, or
/// is new, would be today's on both sides. Its slowdown would then pass for the machine's.
fn verify(loaded: &Environment, manifest: &Manifest) -> Result<()> {
    ensure!(
        manifest.environment.mapped.is_empty() || !loaded.mapped.is_empty(),
        "the copy never ended cleanly, so what it loaded is not known"
    );
    let then = manifest.environment.mapped.iter().map(|library| &library.sha256);
    let known: HashSet<_> = then.chain(manifest.files.values().map(|original| &original.sha256)).collect();
    match loaded.libraries.iter().chain(&loaded.mapped).find(|library| !known.contains(&library.sha256)) {
        Some(unknown) => bail!("the copy loaded {}, which is not a library of the baseline", unknown.path),
        None => Ok(()),
    }
}
