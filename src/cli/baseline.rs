//! `baseline`: save, list, show, prune, and keep on a git branch.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::{Args, Subcommand};

use super::console::{print_lines, say, say_notes};
use super::exit::Exit;
use super::flags::{Places, between};
use super::save::Save;
use super::sides::DEFAULT_BASELINE;
use crate::compare::{self, RetentionReason, Summary};
use crate::forge::data_branch::{DEFAULT_BRANCH, DataBranch, Transfer};
use crate::forge::git::Repository;
use crate::model::{Recording, count};
use crate::report::terminal::aligned;
use crate::store::{BaselineName, Store};

/// Keep recordings as named baselines
#[derive(Args)]
#[command(after_help = "Examples:
  hiplab baseline save main                  adds the latest recording
  hiplab baseline save rocm-7.0 after.json
  hiplab baseline prune main --keep 50")]
pub struct Baseline {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Save(Save),
    /// List the baselines
    List,
    /// List a baseline's recordings
    Show {
        #[arg(default_value = DEFAULT_BASELINE)]
        name: BaselineName,
    },
    /// Remove old recordings, but none that a case is still compared with
    Prune {
        name: BaselineName,
        /// How many to keep of each machine
        #[arg(long, value_name = "N", value_parser = between(1..=1_000_000))]
        keep: usize,
        /// Only say what would go
        #[arg(long)]
        dry_run: bool,
        /// Also remove those with better figures for a case than any later one has
        #[arg(long)]
        force: bool,
    },
    /// Copy the recordings on a git branch into the store
    Pull(Branch),
    /// Add the store's recordings to a git branch; several jobs may do so at once
    Push(Branch),
}

#[derive(Args)]
struct Branch {
    /// The branch that holds them
    #[arg(long, default_value = DEFAULT_BRANCH)]
    branch: String,
    /// The remote's name or URL
    #[arg(long, default_value = "origin")]
    remote: String,
    /// Even if the branch seems misspelt, or seems to hold the project's source
    #[arg(long)]
    force: bool,
}

impl Branch {
    fn open(self) -> DataBranch {
        DataBranch {
            repository: Repository::current(),
            remote: self.remote,
            branch: self.branch,
            is_forced: self.force,
        }
    }
}

impl Baseline {
    pub fn run(self, places: &Places) -> Result<Exit> {
        let store = places.store();
        let lines = match self.action {
            Action::Save(save) => return save.run(places),
            Action::List => list(&store)?,
            Action::Show { name } => show(&store, &name)?,
            Action::Prune { name, keep, dry_run, force } => prune(
                &store,
                &name,
                keep,
                if force { RetentionReason::Decides } else { RetentionReason::BetterMeasurements },
                dry_run,
            )?,
            Action::Pull(branch) => {
                let Transfer { new, notes } = branch.open().pull(&store)?;
                say_notes(notes);
                vec![format!("pulled {} into {}", count(new, "new recording"), store.0.display())]
            }
            Action::Push(branch) => {
                let Transfer { new, notes } = branch.open().push(&store)?;
                say_notes(notes);
                vec![format!("pushed {} from {}", count(new, "new recording"), store.0.display())]
            }
        };
        print_lines(lines).map(|()| Exit::Pass)
    }
}

fn list(store: &Store) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    for name in store.names()? {
        for stored in store.contents(&name)? {
            let recent =
                stored.read_back_to(|recording| Recording { cases: Vec::new(), ..recording }, |_| true);
            say_notes(recent.notes());
            let Some(newest) = recent.into_contents().pop() else { continue };
            let newest_one = format!("newest {} of {}", newest.label(), newest.time.strftime("%F %R"));
            rows.push(vec![
                name.to_string(),
                newest.hardware.to_string(),
                stored.hardware_key.clone(),
                count(stored.files().count(), "recording"),
                newest_one,
            ]);
        }
    }
    if rows.is_empty() {
        say(&format!("there are no baselines in {}; `hiplab check` starts one", store.0.display()));
    }
    Ok(aligned(&rows))
}

fn show(store: &Store, name: &BaselineName) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    say_notes(store.note_on_loose_files(name)?);
    for stored in store.existing(name)? {
        let rows = stored.read(|recording| {
            let profile = recording.selection.profile.map_or("imported", |profile| profile.name());
            let row = [
                recording.time.strftime("%F %T").to_string(),
                recording.id.to_string(),
                recording.label(),
                recording.machine.name.clone(),
                profile.into(),
                count(recording.most_runs(), "run"),
                recording.tally("measured"),
            ];
            (recording.hardware, Vec::from(row))
        });
        say_notes(rows.notes());
        let rows = rows.into_contents();
        lines.extend(rows.first().map(|(hardware, _)| format!("{name} on {hardware}")));
        lines.extend(
            aligned(&rows.into_iter().map(|(_, row)| row).collect::<Vec<_>>())
                .into_iter()
                .map(|row| format!("  {row}")),
        );
    }
    Ok(lines)
}

fn prune(
    store: &Store,
    name: &BaselineName,
    keep: usize,
    least: RetentionReason,
    dry_run: bool,
) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for stored in store.existing(name)? {
        let all = stored.read(Summary::from);
        say_notes(all.notes());
        let (files, summaries): (Vec<_>, Vec<_>) =
            all.members.into_iter().map(|member| (member.path, member.content)).unzip();
        let needed = compare::find_retained(&summaries, least);
        let mut newer = BTreeMap::<_, usize>::new();
        for (position, (summary, file)) in summaries.iter().zip(&files).enumerate().rev() {
            let seen = newer.entry(&summary.metadata.machine.id).or_default();
            *seen += 1;
            let path = file.display();
            lines.push(match needed.get(&position) {
                _ if *seen <= keep => continue,
                Some(RetentionReason::Decides) => format!("kept {path}: some case is still compared with it"),
                Some(RetentionReason::BetterMeasurements) => format!(
                    "kept {path}: it has better figures for some case than any later one; --force removes it"
                ),
                None if dry_run => format!("would remove {path}"),
                None => store.remove(file).map(|()| format!("removed {path}"))?,
            });
        }
    }
    if lines.is_empty() {
        say("nothing to remove");
    }
    Ok(lines)
}
