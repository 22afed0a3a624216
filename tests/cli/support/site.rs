//! An empty directory in which to type commands.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Waits for something that must happen, however slow the machine is.
#[track_caller]
pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !has_happened() {
        assert!(began.elapsed() < Duration::from_secs(180), "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub struct Site(TempDir);

impl Site {
    pub fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        fs::create_dir(site.path(".state")).unwrap();
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// Writes the JSON of `from` to `to`, changed.
    pub fn edit(&self, from: &str, to: &str, change: impl FnOnce(&mut Value)) {
        let mut json = self.json(from);
        change(&mut json);
        self.write(to, json.to_string());
    }

    /// Nothing of a CI job's or a launcher's environment gets through. `$STANDIN` is the stand-in's
    /// directory, `$SIM` measures on it, `$BRIEF` makes samples short, and `$REPO` is the checkout.
    fn command(&self, line: &str) -> Command {
        const BRIEF: &str = "--warm-up-time 0.001ms --measurement-time 0.001ms";
        let binaries = Path::new(env!("CARGO_BIN_EXE_hiplab")).parent().unwrap().display();
        let mut command = Command::new("sh");
        command.arg("-c").arg(line).current_dir(self.0.path()).stdin(Stdio::null()).env_clear();
        command.env("PATH", format!("{binaries}:{binaries}/examples:{}", std::env::var("PATH").unwrap()));
        command.envs(["HOME", "HIPLAB_LOCK_DIR", "STANDIN_STATE"].map(|name| (name, self.path(".state"))));
        command.envs([("BRIEF", BRIEF), ("REPO", env!("CARGO_MANIFEST_DIR"))]);
        command.envs(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"].map(|name| (name, "test")));
        command.envs(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name, "1")));
        if line.contains("$SIM") || line.contains("$STANDIN") {
            std::os::unix::fs::symlink(super::stand_in(), self.path(".state/lib")).ok();
            let directory = self.path(".state/lib").display().to_string();
            command.env("SIM", format!("--lib-dir {directory} {BRIEF}")).env("STANDIN", directory);
        }
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.start(line).finish()
    }

    /// With `exec` before the program, the child is that program.
    pub fn start(&self, line: &str) -> Running {
        let child = self.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Running { line: line.to_owned(), child }
    }

    /// How many workers that were started from here are alive.
    pub fn workers(&self) -> usize {
        let is_ours = |environment: &String| {
            environment.contains("HIPLAB_WORKER=") && environment.contains(self.0.path().to_str().unwrap())
        };
        fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|process| fs::read_to_string(process.path().join("environ")).ok())
            .filter(is_ours)
            .count()
    }

    /// The files that match a glob.
    pub fn files(&self, pattern: &str) -> Vec<PathBuf> {
        glob::glob(self.path(pattern).to_str().unwrap()).unwrap().map(Result::unwrap).collect()
    }
}

pub struct Running {
    line: String,
    child: Child,
}

impl Running {
    pub fn signal(&self, name: &str) {
        Command::new("sh").arg("-c").arg(format!("kill -s {name} {}", self.child.id())).status().unwrap();
    }

    pub fn kill(mut self) -> Ran {
        self.child.kill().unwrap();
        self.finish()
    }

    pub fn finish(self) -> Ran {
        let Output { status, stdout, stderr } = self.child.wait_with_output().unwrap();
        let [out, err] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        assert!(!err.contains("panicked"), "`{}` panicked:\n{err}", self.line);
        Ran { line: self.line, code: status.code(), out, err }
    }
}

pub struct Ran {
    line: String,
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    #[track_caller]
    fn check(self, holds: bool, wish: &str) -> Self {
        let end =
            |text: &str| text.chars().skip(text.chars().count().saturating_sub(3000)).collect::<String>();
        assert!(
            holds,
            "`{}` should {wish}. It exited {:?}:\n{}\n{}",
            self.line,
            self.code,
            end(&self.out),
            end(&self.err)
        );
        self
    }

    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> Self {
        let holds = self.code == Some(code);
        self.check(holds, &format!("exit {code}"))
    }

    #[track_caller]
    pub fn assert_output_contains(self, text: &str) -> Self {
        let holds = self.out.contains(text) || self.err.contains(text);
        self.check(holds, &format!("say `{text}`"))
    }

    #[track_caller]
    pub fn assert_output_excludes(self, text: &str) -> Self {
        let holds = !self.out.contains(text) && !self.err.contains(text);
        self.check(holds, &format!("not say `{text}`"))
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}
