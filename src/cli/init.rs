//! `init`: a configuration file, and CI files for GitHub or GitLab.

use std::path::Path;

use anyhow::{Result, ensure};
use clap::Args;

use super::console::{print_lines, say};
use super::exit::Exit;
use super::flags::one_of;
use crate::forge::ci::{self, Plan, Service};
use crate::store;

/// Write hiplab.toml, and CI files that gate pull requests
#[derive(Args)]
#[command(after_help = "Examples:
  hiplab init                                      only hiplab.toml
  hiplab init github --source https://git.example.org/hiplab.git --runner mi300x
  hiplab init gitlab --build-cmd 'make -j' --built-lib-dir lib --stored")]
pub struct Init {
    #[arg(value_parser = one_of!(Service))]
    service: Option<Service>,
    /// The git URL to install hiplab from, or `.` in its own repository [default: CI variable HIPLAB_SOURCE]
    #[arg(long, value_name = "URL")]
    source: Option<String>,
    /// The label or tag of the runners with a GPU
    #[arg(long, value_name = "LABEL", default_value = "self-hosted")]
    runner: String,
    /// The shell command that builds this repository
    #[arg(long, value_name = "COMMAND", default_value = "cmake -S . -B build && cmake --build build -j")]
    build_cmd: String,
    /// Where that leaves the GPU libraries
    #[arg(long, value_name = "DIR", default_value = "build")]
    built_lib_dir: String,
    /// Measure with this command, not with hiplab's suites on those libraries
    #[arg(long, value_name = "COMMAND", conflicts_with = "built_lib_dir")]
    cmd: Option<String>,
    /// Judge requests against the stored baseline, not by `ab`; for a runner that is always the same machine
    #[arg(long)]
    stored: bool,
    /// Replace CI files that exist
    #[arg(long)]
    force: bool,
}

impl Init {
    pub fn run(self) -> Result<Exit> {
        let Self { service, source, runner, build_cmd, built_lib_dir, cmd, stored, force } = self;
        let plan = Plan { source, runner, build_cmd, built_lib_dir, cmd, stored };
        let has_gitlab_file = Path::new(".gitlab-ci.yml").exists();
        let mut files =
            service.map(|service| plan.files(service, has_gitlab_file)).transpose()?.unwrap_or_default();
        for (path, text) in &files {
            let would_lose = std::fs::read_to_string(path).is_ok_and(|old| old != *text);
            ensure!(force || !would_lose, "{path} exists and differs; --force replaces it");
        }
        files.extend(
            (!Path::new("hiplab.toml").exists()).then(|| ("hiplab.toml", ci::CONFIGURATION.to_owned())),
        );
        for (path, text) in &files {
            store::write_file(Path::new(path), text.as_bytes())?;
            print_lines([format!("wrote {path}")])?;
        }
        service
            .map_or_else(Vec::new, |service| plan.next_steps(service, has_gitlab_file))
            .iter()
            .for_each(|step| say(&format!("next: {step}")));
        if files.is_empty() {
            say("hiplab.toml exists, and is left as it is");
        }
        Ok(Exit::Pass)
    }
}
