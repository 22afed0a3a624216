//! The cases in which nothing is asked of the device while the clock runs.

use std::time::{Duration, Instant};

use crate::backend::Result;
use crate::model::{Bytes, Nanos};
use crate::suites::planner::Prepared;
use crate::suites::transfer::Transfer;
use crate::suites::workload::{Operation, Pace, check_outputs};
use crate::suites::{SetupContext, Timing, Workload};

/// This is several times the step in which some kernels count CPU time.
const IDLE_TIME: Duration = Duration::from_millis(60);

pub enum Passive {
    /// The time of something that has already happened.
    Recorded(Nanos),
    Idle,
}

impl Passive {
    pub fn prepared(self) -> Prepared {
        Ok(Box::new(self))
    }

    /// A runtime may start its threads only when it first has work, so a kernel is run before the idle time.
    pub fn idle(context: &mut SetupContext) -> Prepared {
        let work = Transfer::new(context, super::small_kernel(Bytes::kib(4)))?;
        work.run(1, Pace::BackToBack)?;
        check_outputs(&work).and_then(|()| Self::Idle.prepared())
    }
}

impl Workload for Passive {
    fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    fn time_batch(&mut self) -> Result<Timing> {
        Ok(match self {
            Self::Recorded(time) => Timing::of(*time),
            Self::Idle => {
                let start = Instant::now();
                std::thread::sleep(IDLE_TIME);
                Timing::of(start.elapsed())
            }
        })
    }

    fn check(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
