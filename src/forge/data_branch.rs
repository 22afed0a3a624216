//! Keeping the store on a git branch of its own, without touching the working tree or its index.
//! Recordings have names of their own and never change, so a push that loses a race only has to
//! add its files to the new tip.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::git::Repository;
use crate::model::near_miss;
use crate::store::{self, Store};

pub const DEFAULT_BRANCH: &str = "hiplab-data";
const ATTEMPTS: u64 = 20;

pub struct DataBranch {
    pub repository: Repository,
    pub remote: String,
    pub branch: String,
    /// Take the branch for a data branch, whatever it looks like.
    pub is_forced: bool,
}

/// What a pull or a push did.
#[derive(Default)]
pub struct Transfer {
    /// How many recordings were copied that the other side lacked.
    pub new: usize,
    /// Sentences about every file that was mended or left out, and about a branch that was absent.
    pub notes: Vec<String>,
}

/// The branch's newest commit.
struct Tip {
    commit: String,
    /// The size of each file.
    files: BTreeMap<String, u64>,
}

impl Tip {
    fn recordings(&self) -> impl Iterator<Item = &String> {
        self.files.keys().filter(|name| Store::is_place_of_a_recording(name))
    }
}

/// Whether `name` is a file that a repository's host offers to put into a new one.
fn is_boilerplate(name: &str) -> bool {
    [".", "README", "LICENSE"].iter().any(|start| name.starts_with(start))
}

impl DataBranch {
    fn name(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    /// The commit of each of the remote's references that match `patterns`.
    fn references(&self, patterns: &[&str]) -> Result<BTreeMap<String, String>> {
        let listed = self.repository.git(["ls-remote", "--", &self.remote].iter().chain(patterns))?;
        let lines = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(lines.map(|(commit, name)| (name.to_owned(), commit.to_owned())).collect())
    }

    /// Fetches the branch. Returns `None` if there is no such branch yet.
    fn tip(&self) -> Result<Option<Tip>> {
        let mut references = self.references(&["HEAD", &self.name()])?;
        let Some(commit) = references.remove(&self.name()) else { return Ok(None) };
        let fetch =
            ["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--", &self.remote, &self.name()];
        self.repository.git(fetch)?;
        let listed = self.repository.git(["ls-tree", "-r", "-z", "--full-tree", "--long", &commit])?;
        let files =
            listed.split_terminator('\0').filter_map(|line| line.split_once('\t')).map(|(about, name)| {
                (name.to_owned(), about.rsplit(' ').next().and_then(|size| size.parse().ok()).unwrap_or(0))
            });
        let tip = Tip { files: files.collect(), commit };
        self.expect_data(&tip, references.get("HEAD") == Some(&tip.commit))?;
        Ok(Some(tip))
    }

    fn is_beyond_doubt(&self) -> bool {
        self.is_forced || self.branch == DEFAULT_BRANCH
    }

    /// Refuses a branch that shows two of the three signs of holding a project's source.
    fn expect_data(&self, tip: &Tip, is_default: bool) -> Result<()> {
        if self.is_beyond_doubt() {
            return Ok(());
        }
        let foreign =
            tip.files.keys().find(|name| !Store::is_place_of_a_recording(name) && !is_boilerplate(name));
        let is_related = || self.repository.git(["merge-base", "HEAD", &tip.commit]).is_ok();
        let signs = [
            foreign.map(|name| format!("it holds {name}")),
            tip.recordings().next().is_none().then(|| "it holds no recording".to_owned()),
            is_default
                .then(|| "it is the remote's default branch".to_owned())
                .or_else(|| is_related().then(|| "it shares its history with this checkout".to_owned())),
        ];
        let signs: Vec<_> = signs.into_iter().flatten().collect();
        if signs.len() >= 2 { Err(self.holds_source(&signs.join(", and "))) } else { Ok(()) }
    }

    fn holds_source(&self, why: &str) -> anyhow::Error {
        anyhow::anyhow!(
            "branch `{}` seems to be one of the project's own: {why}. Baselines belong on a branch of their \
             own, `{DEFAULT_BRANCH}` unless --branch names another; --force uses this one all the same",
            self.branch
        )
    }

    /// A "did you mean" sentence for an absent branch, if the remote has a likelier one.
    fn likelier_branch(&self) -> Result<String> {
        let references = self.references(&["refs/heads/*"])?;
        let names = || references.keys().filter_map(|name| name.strip_prefix("refs/heads/"));
        let guess = near_miss(&self.branch, names());
        let has_default = guess.is_empty() && names().any(|name| name == DEFAULT_BRANCH);
        Ok(if has_default { format!(" Did you mean `{DEFAULT_BRANCH}`?") } else { guess })
    }

    /// The text of one of the branch's files, and why it is no recording if it is damaged.
    fn read(&self, tip: &Tip, name: &str) -> Result<(String, Option<anyhow::Error>)> {
        let text = self.repository.git(["cat-file", "blob", &format!("{}:{name}", tip.commit)])? + "\n";
        let damage = store::parse_recording(&text).err().filter(store::means_damage);
        Ok((text, damage))
    }

    /// Copies the recordings that `store` lacks, or has only as damaged files.
    pub fn pull(&self, store: &Store) -> Result<Transfer> {
        let Some(tip) = self.tip()? else {
            let (guess, absence) =
                (self.likelier_branch()?, format!("the remote has no branch `{}`.", self.branch));
            // Before the first push there is no branch, and a job that pulls first must not fail.
            ensure!(
                guess.is_empty() || self.is_beyond_doubt(),
                "{absence}{guess} If it is yet to be started, --force goes on without it"
            );
            return Ok(Transfer {
                new: 0,
                notes: vec![format!("{absence}{guess} `hiplab baseline push` starts it")],
            });
        };
        let (mut damaged, mut transfer) = (store.damaged_files()?, Transfer::default());
        for name in tip.recordings() {
            let path = store.0.join(name);
            if path.exists() && !damaged.contains_key(&path) {
                continue;
            }
            let (text, damage) = self.read(&tip, name)?;
            if let Some(error) = damage {
                transfer.notes.push(format!("left out the branch's {name}: {error:#}"));
                continue;
            }
            store::write_file(&path, text.as_bytes())?;
            match damaged.remove(&path) {
                Some(error) => transfer.notes.push(format!("mended from the branch: {error:#}")),
                None => transfer.new += 1,
            }
        }
        transfer.notes.extend(damaged.values().map(|error| format!("the branch cannot mend {error:#}")));
        Ok(transfer)
    }

    /// Adds the recordings of `store` that the branch lacks, or has only as damaged files.
    pub fn push(&self, store: &Store) -> Result<Transfer> {
        let (mut files, damaged) = (store.files()?, store.damaged_files()?);
        files.retain(|file| !damaged.contains_key(file));
        if files.is_empty() {
            match damaged.values().next() {
                Some(error) => bail!("there is nothing whole to push: {error:#}"),
                None => bail!(
                    "there are no baselines in {} to push; --store names their directory, and `hiplab baseline \
                     save` starts one",
                    store.0.display()
                ),
            }
        }
        let mut attempt = 0;
        loop {
            attempt += 1;
            let tip = self.tip()?;
            let (changes, mut transfer) = self.changes(tip.as_ref(), &store.0, &files)?;
            transfer.notes.extend(damaged.values().map(|error| format!("left out {error:#}")));
            if changes.is_empty() {
                return Ok(transfer);
            }
            let parent = tip.map(|tip| tip.commit);
            let target = format!("{}:{}", self.commit(parent.as_deref(), &changes)?, self.name());
            match self.repository.git(["push", "--quiet", "--no-verify", "--", &self.remote, &target]) {
                Ok(_) => return Ok(transfer),
                // Only a branch that has moved, or is being moved, is worth another try.
                Err(error)
                    if attempt == ATTEMPTS || attempt > 2 && self.tip()?.map(|tip| tip.commit) == parent =>
                {
                    return Err(error);
                }
                Err(_) => std::thread::sleep(Duration::from_millis(fastrand::u64(..200 * attempt))),
            }
        }
    }

    /// Those of `files` that have to go onto the branch, with their names there.
    fn changes<'a>(
        &self,
        tip: Option<&Tip>,
        root: &Path,
        files: &'a [PathBuf],
    ) -> Result<(Vec<(&'a str, &'a PathBuf)>, Transfer)> {
        let (mut changes, mut transfer) = (Vec::new(), Transfer::default());
        if tip.is_none() {
            if !self.is_beyond_doubt() && self.repository.resolve(&self.name()).is_ok() {
                return Err(self.holds_source("this repository has a branch of that name"));
            }
            let first = self.branch.split('/').next().unwrap_or_default();
            ensure!(
                self.is_forced || !["HEAD", "refs", &self.remote].contains(&first),
                "a branch called `{}` would be mistaken for another reference; give --branch a plain name, like \
                 `{DEFAULT_BRANCH}`",
                self.branch
            );
            transfer.notes.push(format!(
                "this starts the branch `{}`.{}",
                self.branch,
                self.likelier_branch()?
            ));
        }
        for file in files {
            let name = file.strip_prefix(root).ok().and_then(Path::to_str);
            let Some(name) = name.filter(|name| Store::is_place_of_a_recording(name)) else {
                transfer
                    .notes
                    .push(format!("left out {}: no recording is saved in such a place", file.display()));
                continue;
            };
            match tip.and_then(|tip| Some((tip, *tip.files.get(name)?))) {
                None => transfer.new += 1,
                Some((_, size)) if size == file.metadata()?.len() => continue,
                Some((tip, _)) => match self.read(tip, name)? {
                    (_, Some(error)) => transfer.notes.push(format!("mended the branch's {name}: {error:#}")),
                    (text, None) => {
                        if store::parse_recording(&text).ok() != store::read_recording(file).ok() {
                            transfer.notes.push(format!(
                                "left out {}: the branch has another recording of that name",
                                file.display()
                            ));
                        }
                        continue;
                    }
                },
            }
            changes.push((name, file));
        }
        Ok((changes, transfer))
    }

    fn commit(&self, parent: Option<&str>, files: &[(&str, &PathBuf)]) -> Result<String> {
        let scratch = tempfile::tempdir().context("cannot make a temporary directory")?;
        let index = scratch.path().join("index");
        let git = |arguments: &[&str]| {
            self.repository.git_with(arguments, &[("GIT_INDEX_FILE", index.as_os_str())])
        };
        git(&["read-tree", parent.unwrap_or("--empty")])?;
        for (name, file) in files {
            let blob = git(&[
                "hash-object",
                "-w",
                "--no-filters",
                "--",
                &std::path::absolute(file)?.to_string_lossy(),
            ])?;
            git(&["update-index", "--add", "--cacheinfo", &format!("100644,{blob},{name}")])?;
        }
        let tree = git(&["write-tree"])?;
        let mut arguments = vec![
            "-c",
            "user.name=hiplab",
            "-c",
            "user.email=hiplab@invalid",
            "commit-tree",
            "--no-gpg-sign",
            "-m",
            "Add recordings",
            &tree,
        ];
        arguments.extend(parent.into_iter().flat_map(|parent| ["-p", parent]));
        git(&arguments)
    }
}
