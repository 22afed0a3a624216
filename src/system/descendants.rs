//! Ending whatever a user's command leaves running, even in a session of its own.

use std::collections::HashSet;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, WaitOptions, getpid, kill_process, set_child_subreaper, waitid,
    waitpid,
};

/// A process on a hung GPU can be stuck in the kernel, and waiting for it would hang us too.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// While this lives, orphaned descendants become children of this process. Dropping it kills every
/// child that is newer than it, so nothing else may start one meanwhile.
pub struct Descendants {
    /// The children that existed before, such as the `tee` of a shell that has replaced itself with this
    /// program.
    earlier: HashSet<Pid>,
}

impl Descendants {
    pub fn adopt() -> Self {
        let earlier = children();
        let _ = set_child_subreaper(Some(getpid()));
        Self { earlier }
    }
}

impl Drop for Descendants {
    fn drop(&mut self) {
        let began = Instant::now();
        // The children of each one that dies become ours in turn.
        while began.elapsed() < LONGEST_WAIT {
            let left = &children() - &self.earlier;
            if left.is_empty() {
                break;
            }
            for child in left {
                // A child keeps its id until it is waited for, so this reaches no other process.
                if kill_process(child, Signal::KILL).is_err() {
                    // The child runs as another user, and cannot be killed.
                    self.earlier.insert(child);
                }
                let _ = waitpid(Some(child), WaitOptions::NOHANG);
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        let _ = set_child_subreaper(None);
    }
}

/// A process that kills a command if this one dies without a chance to, as by `SIGKILL`. It waits for the end of a
/// pipe, and then kills the command's group and any process that has left it but still has its variable.
pub struct Watchdog(Child);

impl Watchdog {
    const VARIABLE: &str = "HIPLAB_COMMAND_ID";
    const SCRIPT: &str = r#"read -r group; read -r _; [ -z "$group" ] || kill -s KILL -- "-$group"
        for file in $(grep -lzxF "$1" /proc/[0-9]*/environ); do file=${file#/proc/}; kill -s KILL "${file%/*}"; done"#;

    /// Starts `command`, which must get a process group of its own, under a watchdog.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let id = fastrand::u64(..).to_string();
        let mut watchdog = Command::new("sh");
        watchdog.args(["-c", Self::SCRIPT, "hiplab-watchdog", &format!("{}={id}", Self::VARIABLE)]);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        // Where hiplab is itself a command, the outer watchdog must not kill this one.
        let watchdog = Self(watchdog.env_remove(Self::VARIABLE).spawn()?);
        let child = command.env(Self::VARIABLE, id).spawn()?;
        watchdog.0.stdin.iter().try_for_each(|mut pipe| writeln!(pipe, "{}", child.id()))?;
        Ok((child, watchdog))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn children() -> HashSet<Pid> {
    // This fails if there is no child at all, which spares the search.
    if waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_err() {
        return HashSet::new();
    }
    let if_child = |process: std::fs::DirEntry| {
        let id = Pid::from_raw(process.file_name().to_str()?.parse().ok()?)?;
        (parent_of(id)? == getpid()).then_some(id)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(if_child).collect()
}

pub(super) fn parent_of(process: Pid) -> Option<Pid> {
    let stat = std::fs::read(format!("/proc/{}/stat", process.as_raw_nonzero())).ok()?;
    // The name is in parentheses and may hold anything. The state and the parent follow it.
    let parent = stat.rsplit(|&byte| byte == b')').next()?.split(|&byte| byte == b' ').nth(2)?;
    Pid::from_raw(str::from_utf8(parent).ok()?.parse().ok()?)
}
