//! `comment`: the result, on the pull or merge request and in the step summary.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use super::compare::Sides;
use super::console::{print, print_lines, say};
use super::exit::Exit;
use super::flags::{Places, duration};
use crate::compare::{Invocation, Options};
use crate::forge::comment::{self, Outcome, Request};
use crate::report::{self, Format};
use crate::store::{self, BaselineName};

/// Post the result as one comment on a GitHub pull request or a GitLab merge request
#[derive(Args)]
#[command(after_help = "It reads the CI's own variables, and the token from GITHUB_TOKEN or GITLAB_TOKEN.
Its exit code never depends on the verdict.

Examples:
  hiplab comment --file reports/comment.md     from `compare --markdown reports/comment.md`
  hiplab comment                               compares the latest recording with `main` first")]
pub struct Comment {
    #[command(flatten)]
    sides: Sides,
    /// Post this Markdown, and compare nothing
    #[arg(long, value_name = "FILE", conflicts_with_all = ["head", "base_commit"])]
    file: Option<PathBuf>,
    /// The request's number [default: the CI job's]
    #[arg(long, value_name = "N")]
    pr: Option<u64>,
    /// Jobs with different keys keep a comment each
    #[arg(long, value_name = "NAME", default_value = "main")]
    key: BaselineName,
    /// The login that a GitHub App's token posts as
    #[arg(long, value_name = "LOGIN", default_value = "github-actions[bot]")]
    author: String,
    /// Give up on a request after this long
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = duration)]
    timeout: Duration,
    /// Print the comment, and post nothing
    #[arg(long)]
    dry_run: bool,
}

impl Comment {
    pub fn run(self, places: &Places) -> Result<Exit> {
        let markdown = match &self.file {
            Some(path) => store::read_text(path)?,
            None => {
                let invocation = Invocation { comparison_flags: places.given(), ..Invocation::default() };
                let options = Options { policy: places.policy()?, invocation, ..Options::default() };
                report::render(&self.sides.compare(&options, places)?.0, Format::Markdown, false)
            }
        };
        let request = Request {
            key: self.key.to_string(),
            markdown,
            number: self.pr,
            bot: self.author,
            timeout: self.timeout,
        };
        if self.dry_run {
            return print(&request.body()).map(|()| Exit::Pass);
        }
        if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
            let summary = std::fs::OpenOptions::new().create(true).append(true).open(&path);
            summary
                .and_then(|mut file| file.write_all(request.body().as_bytes()))
                .context("cannot write the step summary")?;
        }
        match comment::post(&request, &mut say)? {
            Outcome::Created(number) => print_lines([format!("commented on request {number}")])?,
            Outcome::Updated(number) => print_lines([format!("updated the comment on request {number}")])?,
            Outcome::NotPosted(why) => say(&format!("no comment was posted: {why}")),
        }
        Ok(Exit::Pass)
    }
}
