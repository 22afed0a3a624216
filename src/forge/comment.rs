//! Keeping one comment on a request up to date.

use std::time::Duration;

use anyhow::{Result, bail};

use super::ci::Service;
use super::http::HttpError;
use super::thread::Thread;

const ATTEMPTS: u32 = 4;
/// A CI job should not sit out a long rate limit.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// GitHub's limit is 65,536 characters.
const LONGEST_BODY: usize = 65_000;

pub struct Request {
    pub key: String,
    pub markdown: String,
    pub number: Option<u64>,
    /// The login of a GitHub token that cannot ask for its own.
    pub bot: String,
    pub timeout: Duration,
}

pub enum Outcome {
    Created(u64),
    Updated(u64),
    /// No comment was posted, for a reason that must not fail the job.
    NotPosted(String),
}

impl Request {
    fn marker(&self) -> String {
        format!("<!-- hiplab: {} -->", self.key)
    }

    /// The Markdown may have been made by a request's own code. Ours has no `@` and no line that GitLab would
    /// run as a quick action, so escaping those changes nothing of ours.
    pub fn body(&self) -> String {
        let mut body = self.marker() + "\n";
        for line in self.markdown.split(['\n', '\r']) {
            let guard = if line.trim_start().starts_with('/') { "&#8288;" } else { "" };
            let line = format!(
                "{guard}{}\n",
                line.replace('@', "&#64;&#8288;").replace(|c: char| c.is_control() && c != '\t', "")
            );
            if body.len() + line.len() > LONGEST_BODY {
                return body + "\n… cut here to fit in a comment.\n";
            }
            body += &line;
        }
        body
    }
}

/// Posts or updates the comment. `note` is called before each wait for another attempt.
pub fn post(request: &Request, note: &mut dyn FnMut(&str)) -> Result<Outcome> {
    let thread = match Thread::of_this_job(request.number, request.timeout)? {
        Ok(thread) => thread,
        Err(why) => return Ok(Outcome::NotPosted(why)),
    };
    // Each attempt looks for the comment again: a write that seemed to fail may have gone through.
    let attempt = || {
        let existing = thread.own_comment(&request.marker(), &request.bot)?;
        thread.write(existing, &request.body())?;
        Ok(if existing.is_some() { Outcome::Updated(thread.number) } else { Outcome::Created(thread.number) })
    };
    let mut tried = 0;
    loop {
        tried += 1;
        match attempt() {
            Ok(outcome) => return Ok(outcome),
            Err(HttpError::Forbidden(why)) => {
                return Ok(Outcome::NotPosted(format!("{why}. {}", advice(thread.service))));
            }
            Err(HttpError::Transient(why, Some(wait))) if wait > LONGEST_WAIT => {
                bail!("cannot comment: {why}, and asks for a wait of {} s", wait.as_secs())
            }
            Err(HttpError::Transient(why, wait)) if tried < ATTEMPTS => {
                let wait = wait.unwrap_or(Duration::from_millis(250) * 2u32.pow(tried));
                note(&format!("{why}; trying again in {wait:.1?}"));
                std::thread::sleep(wait);
            }
            Err(HttpError::Transient(why, _) | HttpError::Permanent(why)) => bail!("cannot comment: {why}"),
        }
    }
}

fn advice(service: Service) -> &'static str {
    match service {
        Service::Github => {
            "The token is read-only, as it is for a pull request from a fork: the result is in this job's summary. \
             For other pull requests, give the job `permissions: pull-requests: write`"
        }
        Service::Gitlab => {
            "The token may not comment: it needs the `api` scope and the Reporter role. The result is in the job's artifacts"
        }
    }
}
