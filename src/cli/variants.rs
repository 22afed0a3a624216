//! The flags that say how the two sides of `ab` differ, and those sides made ready.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::console::say;
use super::flags::duration;
use super::log_flags::LogFlags;
use crate::forge::git::Repository;
use crate::model::Word;
use crate::workflow::{Checkout, Role};
use crate::{store, system};

#[derive(Args)]
#[command(next_help_heading = "Variants")]
pub struct Variants {
    /// Set this for the base; may be repeated
    #[arg(long, value_name = "K=V", value_parser = assignment)]
    base_env: Vec<(String, String)>,
    /// Set this for the head; may be repeated
    #[arg(long, value_name = "K=V", value_parser = assignment)]
    head_env: Vec<(String, String)>,
    /// The base's GPU libraries
    #[arg(long, value_name = "DIR")]
    base_lib_dir: Option<PathBuf>,
    /// The head's GPU libraries
    #[arg(long, value_name = "DIR")]
    head_lib_dir: Option<PathBuf>,
    /// Build this revision in a worktree, as the base
    #[arg(long, value_name = "REV")]
    base_rev: Option<String>,
    /// And this one as the head [default: HEAD, if there are no uncommitted changes]
    #[arg(long, value_name = "REV", requires = "base_rev")]
    head_rev: Option<String>,
    /// The repository of those revisions [default: .]
    #[arg(long, value_name = "DIR", requires = "base_rev")]
    repo: Option<PathBuf>,
    /// The shell command that builds a worktree
    #[arg(long, value_name = "COMMAND", requires = "base_rev")]
    build_cmd: Option<String>,
    /// Where that leaves the libraries, within the worktree
    #[arg(long, value_name = "DIR", requires = "base_rev", conflicts_with_all = ["base_lib_dir", "head_lib_dir"])]
    built_lib_dir: Option<PathBuf>,
    /// Run this shell command as the base, not hiplab's suites; `import` must understand its output
    #[arg(long, value_name = "COMMAND", requires = "head_cmd")]
    base_cmd: Option<String>,
    /// And this one as the head
    #[arg(long, value_name = "COMMAND", requires = "base_cmd")]
    head_cmd: Option<String>,
    /// The same command for both sides
    #[arg(long, value_name = "COMMAND", conflicts_with = "base_cmd")]
    cmd: Option<String>,
    /// Fail a command that takes longer
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = duration)]
    pub cmd_timeout: Duration,
    #[command(flatten)]
    pub logs: LogFlags,
}

fn assignment(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
    parts
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or_else(|| "write it as NAME=VALUE".into())
}

/// The variables of one side. Two values for one name are an error, since it cannot be told which was meant.
fn variables(role: Role, given: &[(String, String)]) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    for (name, value) in given {
        let earlier = variables.insert(name.clone(), value.clone());
        ensure!(
            earlier.is_none_or(|earlier| earlier == *value),
            "--{role}-env gives {name} two different values; give each name once"
        );
    }
    Ok(variables)
}

/// One side, ready to measure.
pub struct Side {
    pub role: Role,
    pub variables: BTreeMap<String, String>,
    pub lib_dir: Option<PathBuf>,
    pub command: Option<String>,
    pub checkout: Option<Checkout>,
}

impl Side {
    /// The side's checkout, if its libraries were built there.
    fn builder(&self) -> Option<&Checkout> {
        let directory = self.lib_dir.as_ref()?;
        self.checkout.as_ref().filter(|checkout| directory.starts_with(checkout.directory()))
    }

    /// Whether the two run the same command, if any, with the same code and settings.
    pub fn is_identical(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|side| {
            let lib_dir = side.lib_dir.as_ref().filter(|_| side.builder().is_none());
            (&side.variables, &side.command, lib_dir, side.checkout.as_ref().map(|checkout| &checkout.commit))
        });
        own == other
    }

    /// Built libraries that cannot be used are as much a broken build as ones that do not compile.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        match self.builder() {
            Some(checkout) => checkout.lacks_usable_libraries(format!("{error:#}")).into(),
            None => error,
        }
    }

    /// Checks that `directory` holds a shared library. Without one, the command loads the installed libraries.
    /// That is an error for a side's own directory, and a warning for the `--lib-dir` that both share.
    pub fn expect_a_library(&self, directory: &Path) -> Result<()> {
        ensure!(directory.is_dir(), "{} is not a directory", directory.display());
        let is_shared = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            path.is_file() && (name.ends_with(".so") || name.contains(".so."))
        };
        if !store::entries(directory)?.iter().any(is_shared) {
            let problem = format!(
                "{} holds no shared library, and the loader does not look in the directories below it",
                directory.display()
            );
            match self.builder() {
                Some(checkout) => return Err(checkout.lacks_usable_libraries(problem).into()),
                None if self.lib_dir.is_some() => {
                    bail!("{problem}, so the {} would get the installed ones", self.role)
                }
                None => say(&format!("warning: {problem}, so the command gets the installed ones")),
            }
        }
        Ok(())
    }
}

impl Variants {
    fn open_repository(&self) -> Repository {
        Repository(self.repo.clone().unwrap_or_else(|| ".".into()))
    }

    /// Fails if the head is HEAD by default, and so would lack changes of the working tree.
    pub fn ensure_committed(&self) -> Result<()> {
        ensure!(
            self.base_rev.is_none()
                || self.head_rev.is_some()
                || !self.open_repository().has_uncommitted_changes(),
            "the working tree has uncommitted changes, which a build of HEAD would lack. Commit them, measure them with \
             `--head-rev \"$(git stash create)\"`, or leave them out with `--head-rev HEAD`"
        );
        Ok(())
    }

    /// The flags again, with each revision as the commit that it was, and a placeholder for whatever
    /// may hold a secret. `lib_dir` is that of a side which has none of its own.
    pub fn words(&self, sides: &[Side; 2], lib_dir: &Option<PathBuf>) -> Vec<Word> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| Word::text(path.to_string_lossy()));
        let command = |line: &Option<String>, variable| line.as_ref().map(|_| Word::Command { variable });
        let commit = |side: &Side| side.checkout.as_ref().map(|checkout| Word::text(&checkout.commit));
        let settings = [("base-env", "BASE_"), ("head-env", "HEAD_")].into_iter().zip(sides);
        let settings = settings.flat_map(|((flag, prefix), side)| {
            let shown = system::given_settings(&side.variables).into_iter();
            shown.map(move |(name, value)| (flag, Some(Word::setting(&name, &value, prefix))))
        });
        let others = [
            ("lib-dir", path(lib_dir)),
            ("base-lib-dir", path(&self.base_lib_dir)),
            ("head-lib-dir", path(&self.head_lib_dir)),
            ("base-rev", commit(&sides[0])),
            ("head-rev", commit(&sides[1])),
            ("repo", path(&self.repo)),
            ("build-cmd", command(&self.build_cmd, "BUILD_COMMAND")),
            ("built-lib-dir", path(&self.built_lib_dir)),
            ("base-cmd", command(&self.base_cmd, "BASE_COMMAND")),
            ("head-cmd", command(&self.head_cmd, "HEAD_COMMAND")),
            ("cmd", command(&self.cmd, "BENCH_COMMAND")),
        ];
        let logs = self.logs.given().into_iter().map(|(flag, value)| (flag, Some(Word::Text(value))));
        let given = settings.chain(others).chain(logs);
        given.filter_map(|(flag, value)| Some(Word::flag(flag, value?))).flatten().collect()
    }

    pub fn has_commands(&self) -> bool {
        self.cmd.is_some() || self.base_cmd.is_some()
    }

    pub fn sides(&self) -> Result<[Side; 2]> {
        let side = |role, given: &[_], lib_dir: &Option<_>, command: &Option<String>| -> Result<Side> {
            let (lib_dir, command) = (lib_dir.clone(), command.clone().or(self.cmd.clone()));
            Ok(Side { role, variables: variables(role, given)?, lib_dir, command, checkout: None })
        };
        let mut sides = [
            side(Role::Base, &self.base_env, &self.base_lib_dir, &self.base_cmd)?,
            side(Role::Head, &self.head_env, &self.head_lib_dir, &self.head_cmd)?,
        ];
        let Some(base_rev) = &self.base_rev else { return Ok(sides) };
        ensure!(
            self.built_lib_dir.is_some() || sides[0].command.is_some(),
            "--base-rev needs something to measure: --built-lib-dir for GPU libraries, or --cmd"
        );
        ensure!(
            self.built_lib_dir.as_ref().is_none_or(|directory| directory.is_relative()),
            "--built-lib-dir is within each worktree, so it must be a relative path"
        );
        let repository = self.open_repository();
        for (side, revision) in sides.iter_mut().zip([base_rev, self.head_rev.as_deref().unwrap_or("HEAD")]) {
            side.checkout = Some(Checkout::new(&repository, revision, side.role)?);
        }
        for side in &mut sides {
            let Some(checkout) = &side.checkout else { continue };
            if let Some(line) = &self.build_cmd {
                say(&format!("building {}", checkout.commit));
                checkout.build(line)?;
            }
            if let Some(built) = &self.built_lib_dir {
                let directory = checkout.directory().join(built);
                ensure!(
                    directory.is_dir(),
                    checkout.lacks_usable_libraries(format!(
                        "the build left no directory {} in its worktree",
                        built.display()
                    ))
                );
                side.lib_dir = Some(directory);
            }
        }
        Ok(sides)
    }
}
