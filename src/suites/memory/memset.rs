//! Setting a buffer to one byte.

use crate::backend::{Memory, Pattern, Result, Stream};
use crate::model::Bytes;
use crate::suites::SetupContext;
use crate::suites::buffer::{Buffer, Expected};
use crate::suites::workload::{Operation, Routine};

pub struct Memset {
    buffer: Buffer,
    value: u8,
    stream: Stream,
}

impl Memset {
    pub fn new(context: &mut SetupContext, memory: Memory, size: Bytes) -> Result<Self> {
        Ok(Self {
            buffer: context.buffer(memory, size, "the destination".into())?,
            // The value is even, so it differs from the poison byte, which is odd.
            value: context.seed() as u8 & !1,
            stream: Stream::non_blocking(context.runtime, super::DEVICE)?,
        })
    }
}

impl Operation for Memset {
    fn streams(&self) -> Vec<&Stream> {
        vec![&self.stream]
    }

    fn routine(&self) -> Result<Routine<'_>> {
        Ok(Box::new(|| self.stream.set_bytes(self.buffer.span(), self.value)))
    }

    fn inputs(&self) -> Vec<Expected<'_>> {
        Vec::new()
    }

    fn outputs(&self) -> Vec<Expected<'_>> {
        vec![self.buffer.holding(Pattern::repeated(self.value))]
    }
}
