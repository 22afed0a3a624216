//! `fleet`: which node, GPU or link misses its limit, or is unlike its peers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::console::{print, say, say_notes};
use super::exit::Exit;
use super::flags::{Places, age, one_of};
use super::log_flags::LogFlags;
use super::outputs::PageFlags;
use crate::compare::fleet::{self, Criteria, LostFile, Scope};
use crate::compare::{CaseInterner, Summary, Verdict};
use crate::import::{self, HostSource};
use crate::model::{Percent, Recording, count};
use crate::report::{self, Format};
use crate::store::{self, Unreadable};

/// Find the node, GPU or link that misses its limit, or is unlike its peers
#[derive(Args)]
#[command(after_help = "It exits 1 on any finding, and else 4 if some node could not be judged.

Examples:
  hiplab fleet /shared/today/ --expect hosts.txt --html fleet.html
  hiplab fleet logs/ --format hosts                the nodes to drain, from other tools' logs
  hiplab fleet good/ --write-limits limits.toml
  hiplab fleet node7.json --limits limits.toml     one node against its limits")]
pub struct Fleet {
    /// Recordings, other tools' logs, or directories of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// A launcher's host file; a host in it that sent nothing is a finding
    #[arg(long, value_name = "HOSTFILE")]
    expect: Option<PathBuf>,
    /// Minimum rates and maximum times that each node must meet
    #[arg(long, value_name = "FILE")]
    limits: Option<PathBuf>,
    /// Write such a file from these nodes, which are known to be good
    #[arg(long, value_name = "FILE", conflicts_with = "limits")]
    write_limits: Option<PathBuf>,
    /// How much more time than the slowest of them it allows [default: 10%, and more where healthy hosts differ]
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true, requires = "write_limits")]
    margin: Option<Percent>,
    /// The least slowdown against its peers that is a finding in long device, link and collective work
    /// [default: 10%, and more where the nodes are few or differ]
    #[arg(long, value_name = "PERCENT", allow_hyphen_values = true)]
    threshold: Option<Percent>,
    /// A node that was measured longer ago is stale, like 36h [default: a week before the other nodes]
    #[arg(long, value_name = "TIME", value_parser = age)]
    max_age: Option<Duration>,
    /// What goes to standard output
    #[arg(long, default_value = "table", value_parser = one_of!(Format, report::fleet::FORMATS))]
    format: Format,
    /// List every node and every limit in the table
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    page: PageFlags,
    #[command(flatten)]
    logs: LogFlags,
}

impl Fleet {
    pub fn run(self, places: &Places) -> Result<Exit> {
        let files = self.paths.iter().chain(&self.expect).chain(&self.limits).chain(&self.write_limits);
        self.page.claim(&files.map(PathBuf::as_path).collect::<Vec<_>>(), places)?;
        self.write_limits.as_deref().map(store::expect_room_for_limits).transpose()?;
        let fleet = self.survey(places)?;
        print(&report::fleet::render(&fleet, self.format, self.all)?)?;
        say_verdict_and_notes(&fleet, self.format);
        self.page.write(|| report::html::fleet(&fleet))?;
        if let Some(path) = &self.write_limits {
            self.write(path, &fleet)?;
        }
        Ok(if fleet.verdict() == Verdict::Broken { Exit::Regressed } else { fleet.verdict().into() })
    }

    fn survey(&self, places: &Places) -> Result<fleet::Fleet> {
        let mut policy = places.policy()?;
        policy.threshold = policy.threshold.filter(|_| self.threshold.is_none());
        let criteria = Criteria {
            policy,
            threshold: self.threshold,
            limits: self.limits.as_deref().map(store::read_limits).transpose()?.unwrap_or_default(),
            expected: self.expect.as_deref().map(store::read_hosts).transpose()?.unwrap_or_default(),
            max_age: self.max_age,
            is_known_good: self.write_limits.is_some(),
        };
        let (catalogue, mut hints) = (CaseInterner::default(), self.logs.hints());
        if hints.host_source == HostSource::LogOrPlainName {
            hints.host_source = HostSource::LogOrAnyName;
        }
        let mut found =
            import::split(&self.paths, &hints, |recording| catalogue.summarize(&Summary::from(recording)))?
                .all;
        let lost = std::mem::take(&mut found.unreadable);
        if found.members.is_empty() && criteria.expected.is_empty() {
            match lost.first() {
                Some(file) => bail!("{:#}", file.error),
                None => bail!(super::sides::no_results(&self.paths[0])),
            }
        }
        let mut notes = found.notes();
        notes.extend(found.members.iter().flat_map(|member| node_notes(&member.content.metadata)));
        let mut fleet = fleet::compare_peers(found.into_contents(), &lost_files(&lost), &criteria);
        fleet.notes.extend(notes.into_iter().map(Into::into));
        Ok(fleet)
    }

    /// Writes limits from the nodes that pass. Any other node might set its own fault as the limit, and is
    /// left out.
    fn write(&self, path: &Path, fleet: &fleet::Fleet) -> Result<()> {
        let measured = fleet.nodes.iter().filter(|node| !node.figures.is_empty());
        let (good, bad): (Vec<_>, Vec<_>) = measured.partition(|node| node.verdict().is_passing());
        let Some(first) = good.first() else {
            bail!(
                "no limits were written, since no node is fine; a larger --threshold allows for links that differ by design"
            )
        };
        if let Some(other) = good.iter().find(|node| node.hardware != first.hardware) {
            bail!(
                "no limits were written, since {} has {}, and {} has {}; write a file for each",
                first.name,
                first.hardware,
                other.name,
                other.hardware
            );
        }
        let limits = fleet::generate_limits(&good, self.margin);
        ensure!(!limits.is_empty(), "no limits were written, since no case was measured on all the nodes");
        let noun = if good.iter().all(|node| node.scope == Scope::Node) { "node" } else { "job" };
        let margin =
            self.margin.map_or("the default margins".to_owned(), |margin| format!("a margin of {margin}"));
        let origin = format!("from {} with {}, and {margin}", count(good.len(), noun), first.hardware);
        store::write_limits(path, &limits, &origin)?;
        let left_out = if bad.is_empty() {
            String::new()
        } else {
            format!("; they leave out {} that did not pass", count(bad.len(), noun))
        };
        say(&format!("wrote {} to {}, {origin}{left_out}", count(limits.len(), "limit"), path.display()));
        Ok(())
    }
}

/// Says what `format` has no place for: the notes, the verdict, and the findings that name no host to list.
pub fn say_verdict_and_notes(fleet: &fleet::Fleet, format: Format) {
    if !format.holds_only_figures() {
        return;
    }
    say_notes(fleet.notes.iter());
    if format == Format::Hosts && fleet.has_failed_job() {
        say(
            "note: most nodes have failed or sent nothing, which points to the job and not to them, so they are not listed",
        );
    }
    let is_listed = |node: &&fleet::NodeResult| {
        !node.hosts.is_empty() && node.hosts.iter().all(|host| report::is_a_host_name(host))
    };
    for node in fleet
        .nodes
        .iter()
        .filter(|node| format == Format::Hosts && !node.findings.is_empty() && !is_listed(node))
    {
        say(&format!("note: `{}` has a finding, and is not the name of a host to list", node.name));
    }
    say(&crate::report::fleet::format_summary(fleet));
}

/// A recording's own notes, for a result that has many machines.
pub fn node_notes(recording: &Recording) -> Vec<String> {
    recording.notes.iter().map(|note| format!("{}: {note}", recording.machine.name)).collect()
}

/// A node whose file cannot be read may be the faulty one, so each such file is a finding.
pub fn lost_files(files: &[Unreadable]) -> Vec<LostFile> {
    let lost = |Unreadable { path, error, host, .. }: &Unreadable| LostFile {
        path: path.display().to_string(),
        host: host.clone(),
        why: format!("it cannot be read: {}", error.root_cause()),
    };
    files.iter().map(lost).collect()
}
