//! Downloads that follow uploads, on the same stream and on another.

use crate::backend::Result;
use crate::suites::planner::Prepared;
use crate::suites::transfer::{Transfer, TransferShape};
use crate::suites::workload::{BatchInstants, Operation, Pace, check_outputs, finish, wait_for};
use crate::suites::{SetupContext, Timing, Workload};

/// The uploads are over before the clock starts.
pub struct AfterUploads {
    download: Transfer,
    upload: Transfer,
    batch: u32,
}

impl AfterUploads {
    pub fn prepare(context: &mut SetupContext, download: TransferShape, batch: u32) -> Prepared {
        let upload = TransferShape { from: download.to, to: download.from, ..download };
        let mut this = Self {
            download: Transfer::new(context, download)?,
            upload: Transfer::new(context, upload)?,
            batch,
        };
        this.time_batch()?;
        Ok(Box::new(this))
    }
}

impl Workload for AfterUploads {
    fn reset(&mut self) -> Result<()> {
        self.download.reset().and_then(|()| self.upload.reset())
    }

    fn time_batch(&mut self) -> Result<Timing> {
        let streams = [self.upload.streams(), self.download.streams()].concat();
        streams.iter().try_for_each(|stream| self.upload.routine_on(stream)?())?;
        wait_for(&streams)?;
        let BatchInstants { start, end, .. } = self.download.run(self.batch, Pace::BackToBack)?;
        Ok(Timing::of(end - start))
    }

    fn check(&mut self) -> Result<()> {
        check_outputs(&self.download).and_then(|()| check_outputs(&self.upload))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        finish(self.download)?;
        finish(self.upload)
    }
}
