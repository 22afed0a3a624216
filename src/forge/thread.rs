//! The comments of one GitHub pull request or GitLab merge request, found from the CI's variables.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use ureq::http::Method;

use super::ci::Service;
use super::http::{Client, HttpError, Reply};

const PAGE: usize = 100;
const MOST_PAGES: usize = 200;

pub struct Thread {
    pub service: Service,
    pub number: u64,
    client: Client,
    /// The path of the repository or project.
    project: String,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// The pull request that started a GitHub job.
fn github_number() -> Option<u64> {
    let event = variable("GITHUB_EVENT_PATH")
        .and_then(|path| serde_json::from_slice::<Value>(&std::fs::read(path).ok()?).ok());
    let places = ["/pull_request/number", "/number", "/issue/number", "/workflow_run/pull_requests/0/number"];
    let in_event = event.and_then(|event| places.iter().find_map(|place| event.pointer(place)?.as_u64()));
    in_event.or_else(|| variable("GITHUB_REF")?.strip_prefix("refs/pull/")?.split('/').next()?.parse().ok())
}

impl Thread {
    /// The inner error is an ordinary reason for there being nothing to comment on.
    pub fn of_this_job(number: Option<u64>, timeout: Duration) -> Result<Result<Self, String>> {
        let (service, root, project, number, token) = if let Some(repository) = variable("GITHUB_REPOSITORY")
        {
            let root = variable("GITHUB_API_URL").unwrap_or_else(|| "https://api.github.com".into());
            (
                Service::Github,
                root,
                format!("/repos/{repository}"),
                number.or_else(github_number),
                variable("GITHUB_TOKEN").or_else(|| variable("GH_TOKEN")),
            )
        } else if let Some(root) = variable("CI_API_V4_URL") {
            let project = variable("CI_MERGE_REQUEST_PROJECT_ID")
                .or_else(|| variable("CI_PROJECT_ID"))
                .context("CI_PROJECT_ID is not set")?;
            let number = number.or_else(|| variable("CI_MERGE_REQUEST_IID")?.parse().ok());
            (
                Service::Gitlab,
                root,
                format!("/projects/{}", project.replace('/', "%2F")),
                number,
                variable("GITLAB_TOKEN"),
            )
        } else {
            bail!(
                "this is no GitHub or GitLab job: neither GITHUB_REPOSITORY nor CI_API_V4_URL is set. --dry-run prints the comment"
            );
        };
        let is_fork = variable("CI_MERGE_REQUEST_SOURCE_PROJECT_ID")
            .is_some_and(|source| Some(source) != variable("CI_MERGE_REQUEST_PROJECT_ID"));
        match (number, token, service) {
            (None, ..) => Ok(Err("this job is not for a pull or merge request; --pr names one".into())),
            (Some(number), Some(token), _) => {
                Ok(Ok(Self { service, number, client: Client::new(&root, &token, timeout), project }))
            }
            (_, None, Service::Gitlab) if is_fork => Ok(Err(
                "a fork's pipeline has no GITLAB_TOKEN; a maintainer can run it in the parent project".into(),
            )),
            (_, None, Service::Gitlab) => bail!(
                "GITLAB_TOKEN is not set; it needs the `api` scope, since CI_JOB_TOKEN cannot write comments"
            ),
            (_, None, Service::Github) => {
                bail!("GITHUB_TOKEN is not set; give the step `env: GITHUB_TOKEN: ${{{{ github.token }}}}`")
            }
        }
    }

    fn call(&self, method: Method, path: &str, body: Option<&Value>) -> Result<Reply, HttpError> {
        self.client.call(
            method,
            path,
            if self.service == Service::Github {
                ("Authorization", "Bearer ")
            } else {
                ("PRIVATE-TOKEN", "")
            },
            body,
        )
    }

    fn comments(&self) -> String {
        match self.service {
            Service::Github => format!("{}/issues/{}/comments", self.project, self.number),
            Service::Gitlab => format!("{}/merge_requests/{}/notes", self.project, self.number),
        }
    }

    /// The comment that starts with `marker` and that this token wrote. Anyone can type a marker.
    /// GitHub does not tell an app's token who it is, so that one is taken to be `bot`.
    pub fn own_comment(&self, marker: &str, bot: &str) -> Result<Option<u64>, HttpError> {
        let (author, name) =
            if self.service == Service::Github { ("user", "login") } else { ("author", "id") };
        let me = match self.call(Method::GET, "/user", None) {
            Ok(reply) => reply.json[name].clone(),
            Err(HttpError::Forbidden(_) | HttpError::Permanent(_)) if self.service == Service::Github => {
                bot.into()
            }
            Err(error) => return Err(error),
        };
        // Pages are counted rather than followed, so the token goes to no address from a reply.
        for page in 1..=MOST_PAGES {
            let reply =
                self.call(Method::GET, &format!("{}?per_page={PAGE}&page={page}", self.comments()), None)?;
            let comments = reply
                .json
                .as_array()
                .ok_or_else(|| HttpError::Permanent("the list of comments is not a JSON array".into()))?;
            let is_own = |comment: &&Value| {
                comment[author][name] == me
                    && comment["body"].as_str().is_some_and(|body| body.starts_with(marker))
            };
            let found = comments.iter().find(is_own).and_then(|comment| comment["id"].as_u64());
            if found.is_some() || !(reply.has_more || comments.len() == PAGE) {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// Replaces the comment `id`, or adds one.
    pub fn write(&self, id: Option<u64>, body: &str) -> Result<(), HttpError> {
        let (method, path) = match (id, self.service) {
            (None, _) => (Method::POST, self.comments()),
            (Some(id), Service::Github) => (Method::PATCH, format!("{}/issues/comments/{id}", self.project)),
            (Some(id), Service::Gitlab) => (Method::PUT, format!("{}/{id}", self.comments())),
        };
        self.call(method, &path, Some(&json!({ "body": body }))).map(drop)
    }
}
