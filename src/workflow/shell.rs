//! Running a user's shell command to its end, and leaving nothing of it behind.

use std::fmt;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::model::{Bytes, Failure, FailureKind};
use crate::system::{self, Descendants, Secrets, Watchdog};

/// A command that prints without end must not fill the disk.
const MOST_OUTPUT: Bytes = Bytes::gib(1);
/// Only this much of the end of a failed command's output is read.
const TAIL: Bytes = Bytes::kib(16);
/// A shell's exit status for a program that is not on its path. The loader gives it for a missing library too.
const NOT_FOUND: i32 = 127;

/// Why a command did not succeed.
#[derive(Debug)]
pub(super) struct ShellFailure {
    /// This holds nothing that the command printed, so it may be recorded.
    pub failure: Failure,
    /// The command's last lines of output. They are for the terminal only, since they could hold a secret
    /// that was not recognised.
    last_lines: Vec<String>,
}

impl fmt::Display for ShellFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.failure.message, if self.last_lines.is_empty() { "" } else { ":" })?;
        self.last_lines.iter().try_for_each(|line| write!(f, "\n{line}"))
    }
}

/// Where [`run`] leaves a command's standard output.
pub(super) fn output_file(scratch: &Path) -> PathBuf {
    scratch.join("stdout")
}

/// The ends of the standard error and output of a command that [`run`] ran. They may hold secrets.
pub(super) fn output_tails(scratch: &Path) -> [String; 2] {
    files(scratch).map(|file| tail(&file).unwrap_or_default())
}

fn files(scratch: &Path) -> [PathBuf; 2] {
    [scratch.join("stderr"), output_file(scratch)]
}

/// Runs `line` in a process group of its own, with its output in files of `scratch`.
pub(super) fn run(
    line: &str,
    set_up: impl FnOnce(&mut Command) -> Result<()>,
    scratch: &Path,
    timeout: Duration,
) -> Result<Option<ShellFailure>> {
    let files = files(scratch);
    let mut command = Command::new("sh");
    command.arg("-c").arg(line).stdin(Stdio::null()).process_group(0);
    command.stderr(File::create(&files[0])?).stdout(File::create(&files[1])?);
    // A shared target directory would have one side's build overwrite the other's.
    set_up(command.env_remove("CARGO_TARGET_DIR"))?;
    let Some(failure) = supervise(&mut command, &files, timeout)? else { return Ok(None) };
    let secrets = Secrets::of(&command);
    let mut said = output_tails(scratch).into_iter().map(|words| secrets.last_lines(&words, 8));
    Ok(Some(ShellFailure { failure, last_lines: said.find(|lines| !lines.is_empty()).unwrap_or_default() }))
}

fn supervise(command: &mut Command, files: &[PathBuf], timeout: Duration) -> Result<Option<Failure>> {
    system::catch_interrupts()?;
    // What it leaves running would disturb the other side's run.
    let _descendants = Descendants::adopt();
    let (mut child, _watchdog) = Watchdog::spawn(command).context("cannot start sh")?;
    let began = Instant::now();
    let (kind, how) = loop {
        let printed: u64 = files.iter().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(None),
            Some(status) if status.code() == Some(NOT_FOUND) => {
                break (
                    FailureKind::Crashed,
                    format!("ended with {status}, as when a program or library is not found"),
                );
            }
            Some(status) => break (FailureKind::Crashed, format!("ended with {status}")),
            None if printed > MOST_OUTPUT.0 => {
                break (
                    FailureKind::Crashed,
                    format!("was stopped for printing over {}", MOST_OUTPUT.rounded()),
                );
            }
            None if began.elapsed() >= timeout || system::interrupted() => {
                break (FailureKind::TimedOut, format!("was stopped after {:.0?}", began.elapsed()));
            }
            None => std::thread::sleep(
                (began.elapsed() / 20).clamp(Duration::from_millis(2), Duration::from_millis(200)),
            ),
        }
    };
    system::end_group(&mut child, Duration::ZERO);
    Ok(Some(Failure::new(kind, format!("the command {how}"))))
}

/// The whole lines at the end of a file. Half a line could be a secret without its name.
fn tail(path: &Path) -> std::io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL.0)))?;
    file.take(TAIL.0).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(if start == 0 { &text } else { text.split_once('\n').map_or("", |(_, rest)| rest) }.to_owned())
}
