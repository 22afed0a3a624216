//! Watching, suspending and ending processes.

use std::process::{Child, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group, set_parent_process_death_signal};

/// Ends this process without running exit handlers, which wait for a hung device.
pub fn exit_now(code: i32) -> ! {
    // SAFETY: `_exit` is always safe to call.
    unsafe { libc::_exit(code) }
}

/// Has the kernel kill this process when the thread that started it ends, even if it is hung or
/// suspended by then.
pub fn end_with_parent() {
    let _ = set_parent_process_death_signal(Some(Signal::KILL));
}

/// The CPU time of all the threads of `child`, to the nanosecond where the kernel keeps it so.
pub fn cpu_time(child: &Child) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: each call writes only the one value that it is given.
    let is_known = unsafe {
        libc::clock_getcpuclockid(child.id() as libc::pid_t, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_known.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// Stops `child`, or lets it go on. It must not have been waited for.
pub fn set_suspended(child: &Child, is_suspended: bool) {
    let _ = kill_process(Pid::from_child(child), if is_suspended { Signal::STOP } else { Signal::CONT });
}

/// Gives `child` a moment to end, then kills its group. `None` means that it is stuck in the
/// kernel, as a process on a hung GPU can be; waiting for it would hang us too.
pub fn end_group(child: &mut Child, grace: Duration) -> Option<ExitStatus> {
    let wait = |child: &mut Child, limit: Duration| {
        let start = Instant::now();
        loop {
            match child.try_wait() {
                Ok(None) if start.elapsed() < limit => std::thread::sleep(Duration::from_millis(1)),
                status => return status.ok().flatten(),
            }
        }
    };
    wait(child, grace).or_else(|| {
        // It has not been waited for, so no other group can have its id.
        let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
        wait(child, Duration::from_secs(30))
    })
}
