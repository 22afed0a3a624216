//! Threads that stay alive for a whole case and start each step together.
//! They stay because a thread's current device and its own stream die with it.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Barrier};
use std::thread::{self, JoinHandle};
use std::time::Instant;

use crate::backend::{Fault, Result};
use crate::suites::Timing;

/// Does one thread's part, and says when that began and ended.
pub type Step<S> = fn(&mut S) -> Result<(Instant, Instant)>;

/// Member 0 is the calling thread. A member's state is sent to its thread for each step.
pub struct ThreadGroup<S> {
    states: Vec<S>,
    members: Vec<MemberThread<S>>,
    barrier: Arc<StartBarrier>,
}

struct MemberThread<S> {
    requests: Sender<(S, Step<S>)>,
    results: Receiver<(S, Result<(Instant, Instant)>)>,
    thread: JoinHandle<()>,
}

/// Waking from a barrier takes tens of microseconds, one thread after another. Spinning after it
/// lines them up again, but only helps while each has a CPU of its own.
struct StartBarrier {
    barrier: Barrier,
    arrivals: AtomicUsize,
    spinners: usize,
}

impl StartBarrier {
    fn wait(&self) {
        self.barrier.wait();
        let everyone = (self.arrivals.fetch_add(1, SeqCst) + 1).next_multiple_of(self.spinners);
        while self.arrivals.load(SeqCst) < everyone {
            std::hint::spin_loop();
        }
    }
}

impl<S: Send + 'static> ThreadGroup<S> {
    pub fn new(states: Vec<S>) -> Result<Self> {
        let spare_cpus = thread::available_parallelism().is_ok_and(|cpus| states.len() < cpus.get());
        let barrier = Arc::new(StartBarrier {
            barrier: Barrier::new(states.len()),
            arrivals: AtomicUsize::new(0),
            spinners: if spare_cpus { states.len() } else { 1 },
        });
        let members = (1..states.len()).map(|_| {
            let ((requests, inbox), (outbox, results), barrier) =
                (channel::<(S, Step<S>)>(), channel(), Arc::clone(&barrier));
            let serve = move || {
                for (mut state, step) in inbox {
                    barrier.wait();
                    let span = step(&mut state);
                    let _ = outbox.send((state, span));
                }
            };
            let thread = thread::Builder::new().spawn(serve);
            let thread = thread.map_err(|error| {
                Fault::Unsupported(format!("cannot start {} threads: {error}", states.len()))
            })?;
            Ok(MemberThread { requests, results, thread })
        });
        Ok(Self { members: members.collect::<Result<_>>()?, states, barrier })
    }

    /// Runs `step` on all threads at once. The total time runs from the first thread's start to the last
    /// one's end.
    pub fn run_together(&mut self, step: Step<S>) -> Result<Timing> {
        let lost = || Fault::Device("a copying thread died".into());
        for (member, state) in self.members.iter().zip(self.states.drain(1..)) {
            member.requests.send((state, step)).map_err(|_| lost())?;
        }
        self.barrier.wait();
        let mut spans = vec![step(&mut self.states[0])];
        for member in &self.members {
            let (state, span) = member.results.recv().map_err(|_| lost())?;
            self.states.push(state);
            spans.push(span);
        }
        let spans = spans.into_iter().collect::<Result<Vec<_>>>()?;
        let (first, last) =
            spans.iter().fold(spans[0], |(first, last), &(start, end)| (first.min(start), last.max(end)));
        let slowest = spans.iter().map(|&(start, end)| end - start).max();
        Ok(Timing { total: (last - first).into(), slowest_thread: slowest.map(Into::into), queueing: None })
    }

    /// Does untimed work on each member's state, on the calling thread.
    pub fn each(&mut self, work: impl FnMut(&mut S) -> Result<()>) -> Result<()> {
        self.states.iter_mut().try_for_each(work)
    }

    /// Ends the threads, so that none is still leaving while the next case is timed.
    pub fn join(self) -> Vec<S> {
        for MemberThread { requests, thread, .. } in self.members {
            drop(requests);
            let _ = thread.join();
        }
        self.states
    }
}
