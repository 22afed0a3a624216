//! The CI files that `init` writes, from templates/ci.

use anyhow::{Result, ensure};

use crate::model::choice;

pub const CONFIGURATION: &str = include_str!("../../templates/ci/hiplab.toml");
const GITLAB_INCLUDE: &str = "include:\n  - local: .gitlab/hiplab.yml\n";

choice! {
    pub enum Service {
        Github = "github",
        Gitlab = "gitlab",
    }
}

pub struct Plan {
    pub source: Option<String>,
    pub runner: String,
    pub build_cmd: String,
    pub built_lib_dir: String,
    pub cmd: Option<String>,
    pub stored: bool,
}

impl Plan {
    /// Each file's path and text. An existing `.gitlab-ci.yml` is the user's, and is left alone.
    pub fn files(&self, service: Service, has_gitlab_file: bool) -> Result<Vec<(&'static str, String)>> {
        let source = self.source.as_deref().unwrap_or_default();
        ensure!(
            crate::system::without_secrets(source) == source,
            "--source seems to hold a secret, which must not go into a file"
        );
        // The user's text only ever becomes the value of a variable, quoted as JSON, which YAML reads too.
        let value = |text: &str| {
            ensure!(
                !text.contains("${{"),
                "`{text}` would be expanded by the CI service; put it in a script"
            );
            Ok(serde_json::to_string(&if service == Service::Gitlab {
                text.replace('$', "$$")
            } else {
                text.to_owned()
            })?)
        };
        let values = [
            (
                "@SOURCE@",
                if source.is_empty() && service == Service::Github {
                    "${{ vars.HIPLAB_SOURCE }}".into()
                } else {
                    value(source)?
                },
            ),
            ("@RUNNER@", value(&self.runner)?),
            ("@BUILD@", value(&self.build_cmd)?),
            ("@LIB_DIR@", value(if self.cmd.is_some() { "" } else { &self.built_lib_dir })?),
            ("@COMMAND@", value(self.cmd.as_deref().unwrap_or_default())?),
            ("@METHOD@", value(if self.stored { "stored" } else { "ab" })?),
        ];
        let fill = |template: &str| {
            let line = |line: &str| {
                values
                    .iter()
                    .find(|(mark, _)| line.contains(mark))
                    .map_or(line.to_owned(), |(mark, value)| line.replace(mark, value))
            };
            template.split_inclusive('\n').map(line).collect()
        };
        let mut files = vec![(".ci/hiplab.sh", include_str!("../../templates/ci/hiplab.sh").to_owned())];
        match service {
            Service::Github => files
                .push((".github/workflows/hiplab.yml", fill(include_str!("../../templates/ci/github.yml")))),
            Service::Gitlab => {
                files.push((".gitlab/hiplab.yml", fill(include_str!("../../templates/ci/gitlab.yml"))));
                files.extend((!has_gitlab_file).then(|| (".gitlab-ci.yml", GITLAB_INCLUDE.to_owned())));
            }
        }
        Ok(files)
    }

    /// What the user must still do, since no file of ours can.
    pub fn next_steps(&self, service: Service, has_gitlab_file: bool) -> Vec<&'static str> {
        let mut steps: Vec<_> = self.source.is_none().then_some(match service {
            Service::Github => {
                "run this again with --source and hiplab's git URL. The CI variable HIPLAB_SOURCE does too, \
                 except for forks: their jobs get no CI variables"
            }
            Service::Gitlab => {
                "set the CI variable HIPLAB_SOURCE to hiplab's git URL, or run this again with --source"
            }
        }).into_iter().collect();
        match service {
            Service::Github => {
                steps.push(
                    "a request's code runs on the runner that later pushes baselines, so require approval of \
                     workflows from forks, or use throw-away runners",
                );
            }
            Service::Gitlab => {
                if has_gitlab_file {
                    steps.extend([
                        "see that .gitlab-ci.yml has `include: [local: .gitlab/hiplab.yml]`, and `test` among its \
                         `stages` if it lists any",
                        "see that your own jobs run in merge request pipelines, or they will stop blocking a merge; \
                         hiplab's guide \"Gate a pull request\" has the rules",
                    ]);
                }
                steps.push(
                    "add masked CI variables: GITLAB_TOKEN (scope api, environment hiplab-comment), and \
                     HIPLAB_PUSH_TOKEN (scope write_repository, protected)",
                );
            }
        }
        steps
    }
}
