//! The command that measures some cases again as the head measured them, and judges them if it can.

use std::fmt;

use super::glob_builder::GlobBuilder;
use super::hardware_loss::is_hardware_loss;
use super::variant::Variant;
use crate::model::{BackendKind, CaseId, Environment, Profile, Recording, Word};

/// The most characters of globs in a command that stands in a sentence.
const MAX_SHORT_GLOBS_LENGTH: usize = 150;

/// The flags of the command line that no recording holds, and that a command to judge again must repeat.
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// The flags that chose the store and the thresholds.
    pub comparison_flags: Vec<Word>,
    /// The flags that chose among the baseline's recordings, which only `check` takes.
    pub baseline_flags: Vec<Word>,
    /// For `ab`, the flags that made its two sides.
    pub variants: Option<Vec<Word>>,
}

/// A command that measures cases again. It is displayed as a shell command.
#[derive(Clone, Debug)]
pub struct ReproCommand {
    /// The words up to and including the verb.
    start: Vec<Word>,
    globs: Vec<String>,
    flags: Vec<Word>,
    /// What its reader must do or know first.
    pub note: Option<String>,
    pub is_imported: bool,
}

impl fmt::Display for ReproCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let globs: Vec<_> = self.globs.iter().map(Word::text).collect();
        let words: Vec<_> = self.start.iter().chain(&globs).chain(&self.flags).map(Word::to_string).collect();
        f.write_str(&words.join(" "))
    }
}

/// Makes the commands for the cases of one head.
pub struct ReproCommandBuilder<'a> {
    ids: GlobBuilder<'a>,
    /// The command for all that the head was asked for.
    full_command: ReproCommand,
}

impl<'a> ReproCommandBuilder<'a> {
    pub fn for_comparison(
        base: Option<&Variant>,
        head: &Recording,
        Invocation { comparison_flags, baseline_flags, variants }: &Invocation,
        ids: impl IntoIterator<Item = &'a CaseId>,
    ) -> Self {
        let ids = GlobBuilder::new(ids);
        let baseline = base.filter(|base| base.is_checkable(head)).and_then(|base| base.baseline.as_deref());
        let mut full_command = match (variants, baseline) {
            (Some(variants), _) => {
                // The variants say which libraries each side has.
                let mut either = head.clone();
                either.selection.lib_dir = None;
                ReproCommand::new(&either, "ab", [variants, &comparison_flags[..]].concat())
            }
            _ if is_imported(head) => ReproCommand::for_import(head, comparison_flags),
            (None, Some(name)) => {
                let baseline =
                    Word::flag("baseline", Word::text(name)).into_iter().filter(|_| name != "main");
                ReproCommand::new(
                    head,
                    "check",
                    baseline.chain(baseline_flags.iter().chain(comparison_flags).cloned()).collect(),
                )
            }
            (None, None) => ReproCommand::new(head, "run", Vec::new()),
        };
        if let Some(base) = base.filter(|_| variants.is_none() && !is_imported(head)) {
            full_command
                .start
                .splice(..0, build_setting_prefix(&base.metadata.environment, &head.environment));
        }
        Self { ids, full_command: full_command.with_instructions(head) }
    }

    /// The commands for a recording that has no base.
    pub fn for_recording(head: &Recording, all: impl IntoIterator<Item = &'a CaseId>) -> Self {
        let full_command = if is_imported(head) {
            ReproCommand::for_import(head, &[])
        } else {
            ReproCommand::new(head, "run", Vec::new())
        };
        Self { ids: GlobBuilder::new(all), full_command: full_command.with_instructions(head) }
    }

    pub fn build(&self, ids: &[&CaseId]) -> ReproCommand {
        // Such ids stand for a whole job or machine, and no glob selects them.
        if ids.iter().any(|id| id.segments().next_back() == Some("job") || is_hardware_loss(id)) {
            return self.full_command.clone();
        }
        let ReproCommand { start, flags, note, is_imported, .. } = &self.full_command;
        ReproCommand {
            start: start.clone(),
            globs: self.ids.build_globs(ids),
            flags: flags.clone(),
            note: note.clone(),
            is_imported: *is_imported,
        }
    }

    /// Makes the commands an `ab` of the libraries and settings that `base` and `head` had. An import's command
    /// is one already.
    pub fn with_both_variants(self, base: &Recording, head: &Recording, invocation: &Invocation) -> Self {
        if is_imported(head) {
            return self;
        }
        let mut flags = Vec::new();
        let has_other_libraries = base.environment.libraries != head.environment.libraries;
        let variants =
            [("base", "BASE_", "BASE_LIB_DIR", base, head), ("head", "HEAD_", "HEAD_LIB_DIR", head, base)];
        for (role, prefix, variable, own, other) in variants {
            let changed = list_changed_settings(&other.environment, &own.environment, prefix);
            flags.extend(changed.flat_map(|setting| Word::flag(&format!("{role}-env"), setting)));
            let directory =
                own.selection.lib_dir.as_ref().filter(|&it| Some(it) != other.selection.lib_dir.as_ref());
            let directory = directory.map_or(Word::LibraryDirectory { variable }, Word::text);
            flags.extend(
                Word::flag(&format!("{role}-lib-dir"), directory).into_iter().filter(|_| has_other_libraries),
            );
        }
        let mut either = head.clone();
        either.selection.lib_dir.take_if(|_| has_other_libraries);
        flags.extend(invocation.comparison_flags.iter().cloned());
        Self { full_command: ReproCommand::new(&either, "ab", flags).with_instructions(head), ..self }
    }

    /// Like [`Self::build`], but short enough for a sentence: it selects every case if the globs are long.
    pub fn build_short(self, ids: &[&CaseId]) -> ReproCommand {
        let command = self.build(ids);
        if command.globs.concat().len() <= MAX_SHORT_GLOBS_LENGTH { command } else { self.full_command }
    }
}

/// The `run` that measures what `recording` was asked for.
pub fn build_run_command(recording: &Recording) -> ReproCommand {
    ReproCommand::new(recording, "run", Vec::new())
}

fn is_imported(recording: &Recording) -> bool {
    recording.environment.system.contains_key(Environment::IMPORTED_FROM)
}

impl ReproCommand {
    pub fn with_run_count(mut self, run_count: Option<usize>) -> Self {
        self.flags.extend(
            run_count.into_iter().flat_map(|count| Word::flag("runs", Word::text(count.to_string()))),
        );
        self
    }

    fn new(head: &Recording, subcommand: &str, more: Vec<Word>) -> Self {
        Self {
            start: ["hiplab", subcommand].map(Word::text).into(),
            globs: head.selection.globs.iter().map(|glob| glob.as_str().to_owned()).collect(),
            flags: [build_selection_flags(head), more].concat(),
            note: None,
            is_imported: is_imported(head),
        }
    }

    fn for_import(head: &Recording, comparison_flags: &[Word]) -> Self {
        let commands = [("base-cmd", "BASE_COMMAND"), ("head-cmd", "HEAD_COMMAND")];
        let commands =
            commands.into_iter().flat_map(|(flag, variable)| Word::flag(flag, Word::Command { variable }));
        let note = "first set BASE_COMMAND to a command that prints the good figures, and HEAD_COMMAND to one \
                    that prints those in question, since an import does not say what printed it";
        Self {
            note: Some(note.into()),
            ..Self::new(head, "ab", commands.chain(comparison_flags.iter().cloned()).collect())
        }
    }

    /// Adds a note that explains the command's placeholders and its launcher.
    fn with_instructions(mut self, head: &Recording) -> Self {
        let (mut secrets, mut steps) = (Vec::new(), Vec::new());
        for word in self.start.iter().chain(&self.flags) {
            match word {
                Word::HiddenSetting { variable, .. } => secrets.push(variable.as_str()),
                Word::Command { variable } => secrets.push(variable),
                Word::PipedFile { variable } => {
                    steps.push(format!("first set {variable} to a file that holds what came through a pipe"))
                }
                Word::LibraryDirectory { variable } => {
                    steps.push(format!("first set {variable} to the directory of that side's GPU libraries"))
                }
                Word::Text(_) | Word::Setting { .. } => {}
            }
        }
        let why_hidden = (!secrets.is_empty()).then(|| {
            let variables = secrets.join(" and ");
            format!("first set {variables} to what was given, which may hold a secret and so is in no report")
        });
        let ranks = head.selection.overrides.placement.seats.len();
        steps.extend((ranks > 0).then(|| format!("start it under mpirun or srun, as {ranks} processes")));
        let steps = self.note.take().or(why_hidden).into_iter().chain(steps);
        Self { note: steps.reduce(|first, next| format!("{first}; {next}")), ..self }
    }
}

/// Whether a command repeats the setting `name`. Which GPUs a job may use is its scheduler's choice. A shell would
/// take a name that is not a valid variable name for a program to run.
fn is_repeated(name: &str) -> bool {
    !name.ends_with("_VISIBLE_DEVICES")
        && name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The settings of `own` that `other` lacks or has with another value. `prefix` is that of a hidden value's
/// variable.
fn list_changed_settings(other: &Environment, own: &Environment, prefix: &str) -> impl Iterator<Item = Word> {
    let changed = own
        .settings
        .iter()
        .filter(|(name, value)| is_repeated(name) && other.settings.get(*name) != Some(value));
    changed.map(move |(name, value)| Word::setting(name, value, prefix))
}

/// What goes before a program so that it has the head's settings wherever the base's differ.
fn build_setting_prefix(base: &Environment, head: &Environment) -> Vec<Word> {
    let removed = base.settings.keys().filter(|name| is_repeated(name) && !head.settings.contains_key(*name));
    let mut words: Vec<_> = removed.flat_map(|name| ["-u", name].map(Word::text)).collect();
    if !words.is_empty() {
        words.insert(0, Word::text("env"));
    }
    words.extend(list_changed_settings(base, head, "HEAD_"));
    words
}

/// The flags that are needed to plan the recording's cases again.
fn build_selection_flags(recording: &Recording) -> Vec<Word> {
    fn join_values<T: ToString>(values: impl IntoIterator<Item = T>) -> String {
        values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
    }
    let (hardware, overrides) = (&recording.hardware, &recording.selection.overrides);
    let is_host = hardware.backend == BackendKind::Host;
    let flags = [
        ("profile", join_values(recording.selection.profile.filter(|&profile| profile != Profile::Quick))),
        ("backend", join_values(is_host.then_some("host"))),
        ("devices", join_values(&recording.selection.devices)),
        ("lib-dir", join_values(&recording.selection.lib_dir)),
        ("sizes", join_values(&overrides.sizes)),
        ("threads", join_values(&overrides.threads)),
        ("dtype", join_values(&overrides.dtypes)),
        ("op", join_values(&overrides.ops)),
        ("mode", join_values(overrides.placement.mode)),
        ("start-device", join_values(overrides.placement.start_device)),
        ("num-devices", join_values(overrides.placement.num_devices)),
        ("ranks-per-device", join_values(overrides.placement.ranks_per_device)),
        ("root", join_values(overrides.root)),
        ("rows", join_values(overrides.rows)),
    ];
    flags
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .flat_map(|(name, value)| Word::flag(name, Word::Text(value)))
        .chain((!overrides.placement.seats.is_empty()).then(|| Word::text("--across-ranks")))
        .collect()
}
