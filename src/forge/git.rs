//! Questions for git. Nothing here changes the user's working tree.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

pub struct Repository(pub PathBuf);

impl Repository {
    pub fn current() -> Self {
        Self(".".into())
    }

    pub(super) fn git<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Result<String> {
        self.git_with(arguments, &[])
    }

    pub(super) fn git_with<S: AsRef<OsStr>>(
        &self,
        arguments: impl IntoIterator<Item = S>,
        variables: &[(&str, &OsStr)],
    ) -> Result<String> {
        let mut git = Command::new("git");
        git.arg("-C").arg(&self.0).args(arguments).envs(variables.iter().copied()).stdin(Stdio::null());
        let output = git.output().context("cannot run git")?;
        if !output.status.success() {
            // A remote's URL can hold a token.
            let said = String::from_utf8_lossy(&output.stderr);
            bail!(
                "git: {}",
                said.trim().lines().map(crate::system::without_secrets).collect::<Vec<_>>().join("\n")
            );
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
    }

    /// The full hash of `revision`.
    pub fn resolve(&self, revision: &str) -> Result<String> {
        let hash = self.git(["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")]);
        hash.with_context(|| {
            format!("`{revision}` is not a commit of the repository at {}", self.0.display())
        })
    }

    /// What to record for a commit that the user named. A name can move, so one that this
    /// repository knows becomes its hash.
    pub fn pin(&self, name: &str) -> String {
        let is_hash = name.bytes().all(|digit| digit.is_ascii_hexdigit());
        (!is_hash).then(|| self.resolve(name).ok()).flatten().unwrap_or_else(|| name.to_owned())
    }

    /// `revision`, then its ancestors, with each commit before its parents.
    pub fn ancestry(&self, revision: &str) -> Result<Vec<String>> {
        Ok(self
            .git(["rev-list", "--date-order", &self.resolve(revision)?])?
            .lines()
            .map(str::to_owned)
            .collect())
    }

    pub fn has_uncommitted_changes(&self) -> bool {
        self.git(["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"])
            .is_ok_and(|status| !status.is_empty())
    }

    /// Checks `commit` out in `directory`, which must not exist, with its submodules.
    pub fn worktree(&self, commit: &str, directory: &Path) -> Result<Worktree> {
        let directory = std::path::absolute(directory)?;
        let add = ["worktree", "add", "--detach", "--quiet"].map(OsStr::new);
        self.git(add.into_iter().chain([directory.as_os_str(), commit.as_ref()]))?;
        let worktree = Worktree { owner: Self(self.0.clone()), directory };
        if worktree.directory.join(".gitmodules").exists() {
            Self(worktree.directory.clone()).git([
                "submodule",
                "update",
                "--init",
                "--recursive",
                "--quiet",
            ])?;
        }
        Ok(worktree)
    }
}

/// A second checkout, which is removed again when dropped.
pub struct Worktree {
    owner: Repository,
    pub directory: PathBuf,
}

impl Drop for Worktree {
    fn drop(&mut self) {
        let remove = ["worktree", "remove", "--force", "--force"].map(OsStr::new);
        let _ = self.owner.git(remove.into_iter().chain([self.directory.as_os_str()]));
    }
}
