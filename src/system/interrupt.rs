//! The signals that ask this process to stop, so that it can first save what it has measured.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// `timeout` and launchers signal both a process and its group, so signals within this time count as one
/// request.
const ONE_REQUEST: Duration = Duration::from_secs(2);

/// From now on, Ctrl-C, a hang-up or a request to terminate only makes [`interrupted`] true.
/// Another Ctrl-C, a while later, ends the process.
pub fn catch_interrupts() -> Result<()> {
    static IS_CATCHING: Mutex<bool> = Mutex::new(false);
    if std::mem::replace(&mut IS_CATCHING.lock().unwrap_or_else(PoisonError::into_inner), true) {
        return Ok(());
    }
    // `nohup` asks for a hang-up to be ignored.
    let signals = [SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP));
    for signal in signals {
        signal_hook::flag::register(signal, Arc::clone(&INTERRUPTED)).context("cannot catch signals")?;
    }
    let mut ctrl_c = Signals::new([SIGINT]).context("cannot catch signals")?;
    let watch = move || {
        let mut first = None;
        if ctrl_c.forever().any(|_| first.get_or_insert_with(Instant::now).elapsed() > ONE_REQUEST) {
            super::exit_now(130);
        }
    };
    std::thread::Builder::new().spawn(watch).map(drop).context("cannot start a thread")
}

fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(SeqCst)
}

/// Runs long `work` that does not check for interrupts itself. After an interrupt, the work is abandoned and
/// the result is `None`.
pub fn unless_interrupted<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<Option<T>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new()
        .spawn(move || sender.send(work()).is_ok())
        .context("cannot start a thread")?;
    while !interrupted() {
        match receiver.recv_timeout(Duration::from_millis(50)) {
            Ok(result) => return Ok(Some(result)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => bail!("a thread ended without its result"),
        }
    }
    Ok(None)
}
