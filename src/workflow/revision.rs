//! Building a revision of the user's repository, away from their working tree.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{Role, shell};
use crate::forge::git::{Repository, Worktree};

/// RCCL can take hours to build for every architecture.
const LONGEST_BUILD: Duration = Duration::from_secs(12 * 3600);

/// What to do when a command that suits the head fails in the base's worktree.
pub const WHAT_THE_BASE_LACKS: &str = "The base has only its own commit's files. If the command needs one that the \
    head adds, such as a new benchmark, have it skip what is absent (`[ ! -e new.c ] || make new`), or merge that file \
    first. Cases that only the head has are `new`, and do not fail the gate";

/// A revision could not be built. `git bisect` must skip such a commit, not blame it.
#[derive(Debug, thiserror::Error)]
pub struct BuildFailed {
    role: Role,
    commit: String,
    cause: Cause,
}

#[derive(Debug)]
enum Cause {
    Command(String),
    /// The command succeeded, but left no libraries that can be used.
    Libraries(String),
}

impl fmt::Display for BuildFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { role, commit, cause } = self;
        let failed = format!("the build of {commit} failed, which is the {role}");
        match (cause, role) {
            (Cause::Command(why), Role::Base) => {
                write!(f, "{failed}. {WHAT_THE_BASE_LACKS}. The cause: {why}")
            }
            (Cause::Command(why), Role::Head) => write!(f, "{failed}: {why}"),
            (Cause::Libraries(why), _) => {
                write!(f, "--built-lib-dir cannot be used in {commit}, which is the {role}: {why}")
            }
        }
    }
}

/// A built worktree, which is removed when dropped.
pub struct Checkout {
    pub commit: String,
    role: Role,
    worktree: Worktree,
    scratch: TempDir,
}

impl Checkout {
    pub fn new(repository: &Repository, revision: &str, role: Role) -> Result<Self> {
        // An uncaught signal would leave the worktree behind.
        crate::system::catch_interrupts()?;
        let commit = repository.resolve(revision)?;
        let scratch = tempfile::Builder::new()
            .prefix("hiplab-")
            .tempdir()
            .context("cannot make a temporary directory")?;
        let worktree = repository.worktree(&commit, &scratch.path().join("tree"))?;
        Ok(Self { commit, role, worktree, scratch })
    }

    pub fn directory(&self) -> &Path {
        &self.worktree.directory
    }

    pub fn lacks_usable_libraries(&self, reason: String) -> BuildFailed {
        self.failure(Cause::Libraries(reason))
    }

    fn failure(&self, cause: Cause) -> BuildFailed {
        BuildFailed { role: self.role, commit: self.commit.chars().take(12).collect(), cause }
    }

    pub fn build(&self, line: &str) -> Result<()> {
        let set_up = |command: &mut std::process::Command| {
            command.current_dir(self.directory());
            Ok(())
        };
        match shell::run(line, set_up, self.scratch.path(), LONGEST_BUILD)? {
            Some(failed) => Err(self.failure(Cause::Command(failed.to_string())).into()),
            None => Ok(()),
        }
    }
}
