//! Test data: an endless sequence of bytes that depends on a seed, a rank and the position.
//! kernels/pattern.hip computes the same bytes on a device.

use std::cell::RefCell;
use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_128;

use super::Rows;
use crate::model::{Bytes, DataType, Rank, ReduceOp};

/// The most hashes of verified data that are kept, since some cases have new data for every batch.
const MOST_REMEMBERED: usize = 10_000;

/// No byte of noise is this byte, and no number is made of it, so data that was never written
/// is found whatever its length.
const POISON_WORD: u64 = 0xa5a5_a5a5_a5a5_a5a5;

/// Block noise hashes once for this many words.
const BLOCK_WORDS: usize = 64;
/// Each word of a block is the block's hash XOR one of these.
const WITHIN_A_BLOCK: [u64; BLOCK_WORDS] = {
    let (mut table, mut index) = ([0; BLOCK_WORDS], 0);
    while index < BLOCK_WORDS {
        table[index] = mix(0, 0, index as u64);
        index += 1;
    }
    table
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Content {
    Repeated(u8),
    Noise {
        seed: u64,
        rank: Rank,
    },
    BlockNoise {
        seed: u64,
    },
    Numbers(Numbers),
    /// What a 2D copy of noise leaves in poisoned memory.
    Rows {
        seed: u64,
        rows: Rows,
    },
}

/// Whole numbers other than zero, small enough that a sum over all ranks is exact in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Numbers {
    pub seed: u64,
    pub dtype: DataType,
    pub magnitude_mask: u64,
    /// The value is `op` over `ranks` ranks, starting at this one.
    pub first_rank: Rank,
    pub ranks: usize,
    /// An average is taken as the sum of the shares before they were scaled.
    pub op: ReduceOp,
    /// The shares of an average are multiples of the number of ranks, so that it is whole too.
    pub scale: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub(super) content: Content,
    /// Where in the endless sequence a span starts.
    pub(super) offset: u64,
}

impl Pattern {
    pub const POISON: Self = Self::repeated(POISON_WORD as u8);

    pub const fn repeated(byte: u8) -> Self {
        Self { content: Content::Repeated(byte), offset: 0 }
    }

    /// The destination of a 2D copy whose source holds rank 0's noise. Between the rows is the poison.
    pub fn rows_of_noise(seed: u64, rows: Rows) -> Self {
        Self { content: Content::Rows { seed, rows }, offset: 0 }
    }

    pub fn noise(seed: u64, rank: Rank) -> Self {
        Self { content: Content::Noise { seed, rank }, offset: 0 }
    }

    /// Noise that a CPU makes several times as fast, for large buffers that no kernel can reach.
    pub fn block_noise(seed: u64) -> Self {
        Self { content: Content::BlockNoise { seed }, offset: 0 }
    }

    /// What `rank` of `ranks` contributes to a reduction.
    pub fn share(seed: u64, dtype: DataType, op: ReduceOp, rank: Rank, ranks: usize) -> Self {
        let scale = if op == ReduceOp::Avg { ranks } else { 1 };
        let numbers = Numbers { first_rank: rank, ranks: 1, scale, ..Numbers::of(seed, dtype, op, ranks) };
        Self { content: Content::Numbers(numbers), offset: 0 }
    }

    /// The reduction of every rank's share.
    pub fn reduced(seed: u64, dtype: DataType, op: ReduceOp, ranks: usize) -> Self {
        Self { content: Content::Numbers(Numbers::of(seed, dtype, op, ranks)), offset: 0 }
    }

    /// The same data, without its first `bytes`.
    pub fn skip(self, bytes: Bytes) -> Self {
        Self { offset: self.offset + bytes.0, ..self }
    }

    pub(super) fn write(self, data: &mut [u8]) {
        if let Content::Repeated(byte) = self.content {
            return data.fill(byte);
        }
        let (head, words) = data.split_at_mut(self.head_length(data.len()));
        let first = self.offset.div_ceil(8);
        let (words, tail) = words.as_chunks_mut::<8>();
        self.write_words(first, words);
        let skipped = (self.offset % 8) as usize;
        head.copy_from_slice(&self.word(self.offset / 8)[skipped..][..head.len()]);
        tail.copy_from_slice(&self.word(first + words.len() as u64)[..tail.len()]);
    }

    fn write_words(self, mut index: u64, mut words: &mut [[u8; 8]]) {
        let Content::BlockNoise { seed } = self.content else {
            return (index..).zip(words).for_each(|(index, word)| *word = self.word(index));
        };
        while !words.is_empty() {
            let (hash, table) =
                (mix(seed, 0, index / BLOCK_WORDS as u64), &WITHIN_A_BLOCK[index as usize % BLOCK_WORDS..]);
            let block;
            (block, words) = words.split_at_mut(table.len().min(words.len()));
            block
                .iter_mut()
                .zip(table)
                .for_each(|(word, own)| *word = avoid_poison(hash ^ own).to_le_bytes());
            index += block.len() as u64;
        }
    }

    /// The offset of the first byte that differs from the pattern. A CPU computes a pattern ten times more
    /// slowly than it copies it, and every sample is checked. So data that has once been compared byte by
    /// byte is recognised by its 128-bit hash.
    pub(super) fn first_wrong(self, data: &[u8]) -> Option<u64> {
        thread_local! {
            static FOUND_RIGHT: RefCell<HashSet<(Pattern, u128)>> = RefCell::default();
        }
        let key = (self, xxh3_128(data));
        FOUND_RIGHT.with_borrow_mut(|found_right| {
            let wrong = if found_right.contains(&key) { None } else { self.compare(data) };
            if found_right.len() > MOST_REMEMBERED {
                found_right.clear();
            }
            found_right.extend(wrong.is_none().then_some(key));
            wrong
        })
    }

    fn compare(self, data: &[u8]) -> Option<u64> {
        let mut expected = [0; 4096];
        (0..).step_by(expected.len()).zip(data.chunks(expected.len())).find_map(|(start, actual)| {
            let expected = &mut expected[..actual.len()];
            self.skip(Bytes(start)).write(expected);
            if actual == expected {
                return None;
            }
            let is_wrong =
                |&at: &usize| actual[at] != expected[at] && !self.skip(Bytes(start)).rounds_right(actual, at);
            (0..actual.len()).find(is_wrong).map(|at| start + at as u64)
        })
    }

    /// Whether the byte `at` is part of an element that may be inexact, and rounds to the right number.
    fn rounds_right(self, data: &[u8], at: usize) -> bool {
        let Content::Numbers(numbers) = self.content else { return false };
        let width = numbers.dtype.size().0 as usize;
        let element = data.get(at / width * width..).and_then(|rest| rest.get(..width));
        element.filter(|_| numbers.may_be_inexact()).is_some_and(|element| {
            let expected = numbers.value((self.offset + at as u64) / width as u64);
            // The poison is nearly zero as a float.
            element != &POISON_WORD.to_le_bytes()[..width]
                && (decode(element, numbers.dtype) - expected as f64).abs() < 0.5
        })
    }

    fn head_length(self, length: usize) -> usize {
        ((self.offset.wrapping_neg() % 8) as usize).min(length)
    }

    #[inline]
    fn word(self, index: u64) -> [u8; 8] {
        let word = match self.content {
            Content::Repeated(byte) => return [byte; 8],
            Content::Rows { seed, rows } => {
                return std::array::from_fn(|byte| byte_of_rows(seed, rows, index * 8 + byte as u64));
            }
            Content::Noise { seed, rank } => avoid_poison(mix(seed, rank.0, index)),
            Content::BlockNoise { seed } => avoid_poison(
                mix(seed, 0, index / BLOCK_WORDS as u64) ^ WITHIN_A_BLOCK[index as usize % BLOCK_WORDS],
            ),
            Content::Numbers(numbers) => numbers.word(index),
        };
        word.to_le_bytes()
    }
}

impl Numbers {
    fn of(seed: u64, dtype: DataType, op: ReduceOp, ranks: usize) -> Self {
        let for_the_sum = ranks.next_power_of_two().ilog2();
        // An average also leaves room for its scale, and keeps its rounding errors below a half.
        let spare_bits = if op == ReduceOp::Avg { 2 * for_the_sum + 1 } else { for_the_sum };
        let magnitude_mask = (1 << dtype.exact_bits().saturating_sub(spare_bits)) - 1;
        Self { seed, dtype, magnitude_mask, first_rank: Rank(0), ranks, op, scale: 1 }
    }

    /// The library averages floats by multiplying each share by 1/n, which is exact only for a power
    /// of two. A share that is missing still moves the result by 1 or more.
    pub(super) fn may_be_inexact(self) -> bool {
        self.op == ReduceOp::Avg && !self.dtype.is_integer() && !self.ranks.is_power_of_two()
    }

    fn value(self, index: u64) -> i64 {
        let shares = (self.first_rank.0..).take(self.ranks).map(|rank| {
            let bits = mix(self.seed, rank, index);
            let magnitude = ((bits & self.magnitude_mask) as i64 + 1) * self.scale as i64;
            if bits >> 63 == 1 { -magnitude } else { magnitude }
        });
        match self.op {
            ReduceOp::Sum | ReduceOp::Avg => shares.sum(),
            ReduceOp::Min => shares.fold(i64::MAX, i64::min),
            ReduceOp::Max => shares.fold(i64::MIN, i64::max),
        }
    }

    fn word(self, index: u64) -> u64 {
        let width = self.dtype.size().0;
        let lanes = 8 / width;
        (0..lanes).fold(0, |word, lane| {
            let value = self.value(index * lanes + lane);
            let bits = match self.dtype {
                DataType::F32 => (value as f32).to_bits().into(),
                DataType::F64 => (value as f64).to_bits(),
                DataType::I32 => (value as u32).into(),
                DataType::I64 => value as u64,
                DataType::F16 => half::f16::from_f32(value as f32).to_bits().into(),
                DataType::Bf16 => half::bf16::from_f32(value as f32).to_bits().into(),
            };
            word | bits << (lane * width * 8)
        })
    }
}

fn byte_of_rows(seed: u64, rows: Rows, position: u64) -> u8 {
    let (row, column) = (position / rows.destination_pitch.0, position % rows.destination_pitch.0);
    let from = row * rows.source_pitch.0 + column;
    let word = if column < rows.width.0 { avoid_poison(mix(seed, 0, from / 8)) } else { POISON_WORD };
    word.to_le_bytes()[from as usize % 8]
}

/// The value of an element of a floating-point type.
fn decode(element: &[u8], dtype: DataType) -> f64 {
    let bits = element.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
    match dtype {
        DataType::F16 => half::f16::from_bits(bits as u16).into(),
        DataType::Bf16 => half::bf16::from_bits(bits as u16).into(),
        DataType::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// SplitMix64's output function (Steele, Lea and Flood, 2014) over a counter.
#[inline]
const fn mix(seed: u64, rank: usize, index: u64) -> u64 {
    let start = seed.wrapping_add((rank as u64).wrapping_mul(0xd1b5_4a32_d192_ed03));
    let z = start.wrapping_add(index.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// Flips the lowest bit of each byte that equals the poison byte.
#[inline]
fn avoid_poison(word: u64) -> u64 {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let x = word ^ POISON_WORD;
    word ^ !(((x & LOW_BITS) + LOW_BITS) | x | LOW_BITS) >> 7
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MAX_RANKS;

    fn bytes(pattern: Pattern, length: usize) -> Vec<u8> {
        let mut data = vec![0; length];
        pattern.write(&mut data);
        data
    }

    #[test]
    fn noise_takes_every_value_but_the_poison_and_never_repeats() {
        for pattern in [Pattern::noise(1, Rank(0)), Pattern::block_noise(1)] {
            let data = bytes(pattern, 1 << 16);
            let seen: HashSet<_> = data.iter().collect();
            assert!(seen.len() == 255 && !seen.contains(&0xa5));
            assert_eq!(data.chunks(8).collect::<HashSet<_>>().len(), 1 << 13, "a word occurs twice");
        }
    }

    #[test]
    fn the_largest_sum_is_exact_in_every_type() {
        for &dtype in DataType::ALL {
            for ranks in 1..=MAX_RANKS {
                let largest = Numbers::of(0, dtype, ReduceOp::Sum, ranks).magnitude_mask + 1;
                assert!(largest >= 4 && largest * ranks as u64 <= 1 << dtype.exact_bits(), "{dtype} {ranks}");
            }
        }
    }

    /// Averages as NCCL does, rounding to the type at each step. It leaves out the shares before `first`.
    fn average(dtype: DataType, first: usize, ranks: usize) -> Vec<u8> {
        let encode = |value: f64| match dtype {
            DataType::F16 => half::f16::from_f64(value).to_le_bytes().to_vec(),
            DataType::Bf16 => half::bf16::from_f64(value).to_le_bytes().to_vec(),
            DataType::F32 => (value as f32).to_le_bytes().to_vec(),
            _ => value.to_le_bytes().to_vec(),
        };
        let (round, width) = (|value| decode(&encode(value), dtype), dtype.size().0 as usize);
        let mut totals = vec![0.0; 512];
        for rank in first..ranks {
            let share = bytes(Pattern::share(3, dtype, ReduceOp::Avg, Rank(rank), ranks), 512 * width);
            for (total, element) in totals.iter_mut().zip(share.chunks(width)) {
                *total = round(*total + round(decode(element, dtype) * round(1.0 / ranks as f64)));
            }
        }
        totals.into_iter().flat_map(encode).collect()
    }

    #[test]
    fn an_average_may_be_rounded_but_not_lack_a_share() {
        let mut inexact = 0;
        for &dtype in DataType::ALL.iter().filter(|dtype| !dtype.is_integer()) {
            for ranks in 2..=MAX_RANKS {
                let (expected, whole) =
                    (Pattern::reduced(3, dtype, ReduceOp::Avg, ranks), average(dtype, 0, ranks));
                assert_eq!(expected.first_wrong(&whole), None, "{dtype} {ranks}");
                let wrong = expected.first_wrong(&average(dtype, 1, ranks));
                assert!(wrong.is_some_and(|at| at < dtype.size().0), "{dtype} {ranks}");
                assert!(expected.first_wrong(&bytes(Pattern::POISON, whole.len())).is_some());
                inexact += usize::from(whole != bytes(expected, whole.len()));
            }
        }
        assert!(inexact > 0, "no average needed the allowance");
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded_cases())]
        #[test]
        fn any_slice_matches_and_any_wrong_byte_is_located(start in 0..40usize, length in 1..9000usize, pick: usize, in_blocks: bool) {
            let pattern = if in_blocks { Pattern::block_noise(7) } else { Pattern::noise(7, Rank(3)) };
            let mut slice = bytes(pattern, start + length).split_off(start);
            let pattern = pattern.skip(Bytes(start as u64));
            assert_eq!(pattern.first_wrong(&slice), None);
            slice[pick % length] ^= 0x80;
            assert_eq!(pattern.first_wrong(&slice), Some((pick % length) as u64));
        }
    }
}
