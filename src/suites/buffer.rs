//! Buffers with a guard band on each side, and the checks that make a measurement count.

use super::pool::{Lease, Pool};
use crate::backend::{Allocation, Fault, Memory, Pattern, Result, Runtime, Span, WindowMemory};
use crate::model::{Bytes, Rank};

/// The length of a guard band. It is one page, which also keeps the data aligned as windows need it.
const GUARD: Bytes = Bytes::kib(4);

pub struct Buffer {
    runtime: Runtime,
    allocation: Lease,
    /// The offset of the data within the allocation.
    start: Bytes,
    bytes: Bytes,
    owner: String,
    /// No two buffers have the same guards, or an overrunning copy would write a guard with the bytes that it
    /// already has.
    guard_seed: u64,
}

impl Buffer {
    /// Only allocates, so that allocation can be timed. [`Self::arm`] must follow.
    pub fn reserve(runtime: Runtime, memory: Memory, bytes: Bytes, owner: String) -> Result<Self> {
        Self::reserve_from(None, runtime, memory, Bytes(0), bytes, owner)
    }

    /// Like [`Self::reserve`], but the memory comes from `pool` if there is one, and the data starts `skew`
    /// bytes past an aligned address.
    pub fn reserve_from(
        pool: Option<&Pool>,
        runtime: Runtime,
        memory: Memory,
        skew: Bytes,
        bytes: Bytes,
        owner: String,
    ) -> Result<Self> {
        let (start, length) = (Bytes(GUARD.0 + skew.0), Bytes(2 * GUARD.0 + skew.0 + bytes.0));
        let allocation = match pool {
            Some(pool) => pool.lease(runtime, memory, length)?,
            None => Allocation::new(runtime, memory, length)?.into(),
        };
        Ok(Self { runtime, allocation, start, bytes, owner, guard_seed: 0 })
    }

    /// Writes the guards and poisons the data.
    pub fn arm(&mut self, seed: u64) -> Result<()> {
        self.guard_seed = seed;
        self.guards()
            .into_iter()
            .try_for_each(|(offset, pattern)| self.allocation.fill(offset, GUARD, pattern))?;
        self.poison()
    }

    /// The offset and the pattern of each guard band.
    fn guards(&self) -> [(Bytes, Pattern); 2] {
        let pattern = |side| Pattern::noise(self.guard_seed, Rank(side));
        [(Bytes(self.start.0 - GUARD.0), pattern(0)), (Bytes(self.start.0 + self.bytes.0), pattern(1))]
    }

    /// The data between the guards.
    pub fn span(&self) -> Span<'_> {
        self.allocation
            .span()
            .part(self.start, self.bytes)
            .expect("the allocation holds the data and both guards")
    }

    pub fn fill(&self, pattern: Pattern) -> Result<()> {
        self.allocation.fill(self.start, self.bytes, pattern)
    }

    /// This must come before the first call of [`Self::span`].
    pub fn fill_on_cpu(&mut self, pattern: Pattern) -> Result<()> {
        self.allocation.fill_on_cpu(self.start, self.bytes, pattern)
    }

    pub fn poison(&self) -> Result<()> {
        self.fill(Pattern::POISON)
    }

    pub fn holding(&self, pattern: Pattern) -> Expected<'_> {
        self.holding_parts(vec![(self.bytes, pattern)])
    }

    /// `bytes` at `offset` should hold `inside`, and the rest should still hold the poison.
    pub fn holding_within(&self, offset: Bytes, bytes: Bytes, inside: Pattern) -> Expected<'_> {
        let rest = Bytes(self.bytes.0 - offset.0 - bytes.0);
        self.holding_parts(vec![(offset, Pattern::POISON), (bytes, inside), (rest, Pattern::POISON)])
    }

    /// The buffer should hold these lengths of these patterns, one after the other.
    pub fn holding_parts(&self, mut parts: Vec<(Bytes, Pattern)>) -> Expected<'_> {
        assert_eq!(
            parts.iter().map(|(bytes, _)| bytes.0).sum::<u64>(),
            self.bytes.0,
            "every byte is checked"
        );
        let join = |(bytes, pattern): &mut (Bytes, Pattern), (more, next): &(Bytes, Pattern)| {
            let goes_on = pattern.skip(*bytes) == *next || [*pattern, *next] == [Pattern::POISON; 2];
            bytes.0 += if goes_on { more.0 } else { 0 };
            goes_on
        };
        parts.dedup_by(|next, previous| join(previous, next));
        Expected { buffer: self, parts }
    }

    /// Checks the data and both guards.
    pub fn expect(&self, pattern: Pattern) -> Result<()> {
        self.holding(pattern).check_data().and_then(|()| self.expect_guards())
    }

    pub fn expect_guards(&self) -> Result<()> {
        let sides = [("before the start", -(GUARD.0 as i64)), ("past the end", self.bytes.0 as i64)];
        for ((offset, pattern), (side, start)) in self.guards().into_iter().zip(sides) {
            let guard = self.allocation.span().part(offset, GUARD)?;
            if let Some(at) = self.runtime.first_wrong(guard, pattern)? {
                let at = start + at as i64;
                return Err(Fault::Corrupt(format!(
                    "{}: a byte {side} was overwritten, at offset {at} of {}",
                    self.owner, self.bytes.0
                )));
            }
        }
        Ok(())
    }

    /// Like dropping, but a failure is reported.
    pub fn free(self) -> Result<()> {
        self.allocation.end()
    }
}

/// What a buffer should hold.
pub struct Expected<'a> {
    pub buffer: &'a Buffer,
    parts: Vec<(Bytes, Pattern)>,
}

impl Expected<'_> {
    /// The offset, length and pattern of each part that is not empty.
    fn placed_parts(&self) -> impl Iterator<Item = (Bytes, Bytes, Pattern)> {
        let place = |end: &mut u64, &(bytes, pattern): &(Bytes, Pattern)| {
            *end += bytes.0;
            Some((Bytes(*end - bytes.0), bytes, pattern))
        };
        self.parts.iter().scan(0, place).filter(|(_, bytes, _)| bytes.0 > 0)
    }

    /// Writes the expected data into the buffer.
    pub fn write(&self) -> Result<()> {
        let Buffer { runtime, .. } = self.buffer;
        self.placed_parts().try_for_each(|(start, bytes, pattern)| {
            runtime.fill(self.buffer.span().part(start, bytes)?, pattern)
        })
    }

    pub fn check_data(&self) -> Result<()> {
        let buffer = self.buffer;
        let first_wrong = |start: Bytes, bytes: Bytes, pattern: Pattern| {
            buffer.runtime.first_wrong(buffer.span().part(start, bytes)?, pattern)
        };
        for (start, bytes, pattern) in self.placed_parts() {
            let Some(at) = first_wrong(start, bytes, pattern)?.map(|at| start.0 + at) else { continue };
            let is_untouched = first_wrong(Bytes(at), Bytes(1), Pattern::POISON)?.is_none();
            let what = if is_untouched { "was never written" } else { "is wrong" };
            return Err(Fault::Corrupt(format!(
                "{}: the byte at offset {at} of {} {what}",
                buffer.owner, buffer.bytes.0
            )));
        }
        Ok(())
    }
}

impl WindowMemory for Buffer {
    fn span(&self) -> Span<'_> {
        self.span()
    }
}
