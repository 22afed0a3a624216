//! One child process: starting it, listening to it, and making sure that it ends.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::protocol::{self, Job, Request, WORKER_VARIABLE};
use super::runner::Halt;
use crate::model::{Failure, FailureKind};
use crate::system;

/// How often a wait checks for an interrupt.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Making communicators gets this many times the usual time-out, since it takes many seconds on eight GPUs.
const CONNECT_TIMEOUT_FACTOR: u32 = 3;
/// The capacity of a pipe, so that one read empties it.
const READ_BYTES: usize = 64 << 10;

/// Which of a child's two output streams is captured.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Capture {
    Output,
    Errors,
}

pub struct ChildProcess {
    child: Child,
    socket: UnixStream,
    /// What has come over the socket and is not yet a whole line.
    unread: Vec<u8>,
    /// The captured stream, until it ends.
    pipe: Option<File>,
    /// The latest output from the captured stream.
    captured: Vec<u8>,
    /// How long the child may take over one answer.
    timeout: Duration,
    is_connecting: bool,
    secrets: system::Secrets,
}

/// The path of the running program, which works even if its file has since been rebuilt.
pub fn own_program() -> PathBuf {
    let path = std::env::current_exe().ok().filter(|path| path.exists());
    path.unwrap_or_else(|| PathBuf::from("/proc/self/exe"))
}

impl ChildProcess {
    pub fn start(mut command: Command, job: &Job, capture: Capture, timeout: Duration) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        let stream = |kind| if kind == capture { Stdio::piped() } else { Stdio::null() };
        command.env(WORKER_VARIABLE, "1").stdin(OwnedFd::from(theirs));
        // In a group of its own, Ctrl-C reaches only the parent, which decides what to keep.
        command.stdout(stream(Capture::Output)).stderr(stream(Capture::Errors)).process_group(0);
        let mut child = command.spawn()?;
        let pipe = child.stdout.take().map(OwnedFd::from).or(child.stderr.take().map(OwnedFd::from));
        let this = Self {
            child,
            socket,
            unread: Vec::new(),
            pipe: pipe.map(File::from),
            captured: Vec::new(),
            timeout,
            is_connecting: false,
            secrets: system::Secrets::of(&command),
        };
        this.send(job);
        Ok(this)
    }

    pub fn handle(&self) -> &Child {
        &self.child
    }

    /// A failure to send is ignored. If the child has died, [`Self::receive`] reports that with the reason.
    pub fn send(&self, message: &impl Serialize) {
        let _ = protocol::send(&self.socket, message);
    }

    /// Sends a worker its next request.
    pub fn request(&mut self, request: &Request) {
        if !matches!(request, Request::Gathered(_)) {
            self.is_connecting = matches!(request, Request::Connect(_));
        }
        if matches!(request, Request::Connect(_) | Request::Prepare(_)) {
            // What it printed in an earlier case would not explain a crash in this one.
            self.take_captured();
        }
        self.send(request);
    }

    /// Waits for the child's next message. The time-out runs only within this call, so a child may wait for
    /// its turn as long as it must.
    pub fn receive<T: DeserializeOwned>(&mut self, is_cancelled: &dyn Fn() -> bool) -> Result<T, Halt> {
        let began = Instant::now();
        let timeout = if self.is_connecting { self.timeout * CONNECT_TIMEOUT_FACTOR } else { self.timeout };
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line: Vec<_> = self.unread.drain(..=end).collect();
                return serde_json::from_slice(&line).map_err(|_| Halt::out_of_turn());
            }
            if is_cancelled() {
                return Err(Halt::Interrupted);
            }
            if began.elapsed() >= timeout {
                let message = format!("no progress for {timeout:.0?}; if it is only slow, raise --timeout");
                return Err(Halt::Failed(Failure::new(FailureKind::TimedOut, message)));
            }
            if !self.read(POLL_INTERVAL) {
                return Err(Halt::Failed(self.crash()));
            }
        }
    }

    /// What the child has printed since the last call.
    pub fn take_captured(&mut self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.captured)).into_owned()
    }

    /// Waits up to `limit` for anything to read, and reads it. Returns false if the socket has closed.
    fn read(&mut self, limit: Duration) -> bool {
        // The socket comes first, so what was printed before a message is read with it.
        let mut sources = vec![PollFd::new(&self.socket, PollFlags::IN)];
        sources.extend(self.pipe.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        // A signal ends the wait early, with nothing ready.
        let _ = poll(&mut sources, Timespec::try_from(limit).ok().as_ref());
        let [has_message, has_text] =
            [0, 1].map(|source| sources.get(source).is_some_and(|source| !source.revents().is_empty()));
        if has_text && !self.pipe.as_ref().is_some_and(|pipe| read_more(pipe, &mut self.captured)) {
            self.pipe = None;
        }
        self.captured.drain(..self.captured.len().saturating_sub(READ_BYTES));
        !has_message || read_more(&self.socket, &mut self.unread)
    }

    /// Describes how a child whose socket has closed ended, with the last lines that it printed.
    fn crash(&mut self) -> Failure {
        let status = system::end_group(&mut self.child, self.timeout);
        self.read(Duration::ZERO);
        let how = match status.map(|status| (status.signal(), status.code())) {
            Some((Some(libc::SIGSEGV), _)) => "had a segmentation fault".to_owned(),
            Some((Some(libc::SIGABRT), _)) => "aborted".to_owned(),
            Some((Some(libc::SIGKILL), _)) => "was killed, perhaps for lack of memory".to_owned(),
            Some((Some(signal), _)) => format!("died of signal {signal}"),
            Some((None, Some(code))) => format!("exited with code {code}"),
            _ => "is stuck in the kernel".to_owned(),
        };
        let text = self.take_captured();
        let last_lines = self.secrets.last_lines(&text, 4).join(" / ");
        let separator = if last_lines.is_empty() { "" } else { ": " };
        Failure::new(FailureKind::Crashed, format!("the worker {how}{separator}{last_lines}"))
    }
}

impl Drop for ChildProcess {
    fn drop(&mut self) {
        system::end_group(&mut self.child, Duration::ZERO);
    }
}

/// Appends one read from `source` to `into`. Returns false at the end of `source`.
fn read_more(mut source: impl Read, into: &mut Vec<u8>) -> bool {
    let mut chunk = [0; READ_BYTES];
    let length = source.read(&mut chunk).unwrap_or(0);
    into.extend_from_slice(&chunk[..length]);
    length > 0
}
