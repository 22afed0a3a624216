//! Our kernels on one device: their argument structs, grids and launches.

use std::ffi::CString;
use std::ptr::null_mut;
use std::sync::Mutex;

use super::symbols::{DEVICE_TO_HOST, HOST_TO_DEVICE, Raw};
use super::table::{Table, call};
use crate::backend::kernel::{VECTOR, all_equal};
use crate::backend::pattern::Content;
use crate::backend::{Fault, Handle, Kernel, Pattern, Piece, Reduction, Result, Span};
use crate::model::{Bytes, DataType, MAX_RANKS, ReduceOp};

const BLOCK: u32 = 256;
/// Enough blocks to fill any GPU; the pattern kernels loop over what is left.
const MOST_PATTERN_BLOCKS: u64 = 8192;

#[repr(C)]
struct CopyArguments {
    destination: Raw,
    source: Raw,
    bytes: u64,
}

impl CopyArguments {
    fn of(Piece { destination, source }: &Piece) -> Self {
        Self { destination: destination.address.raw(), source: source.address.raw(), bytes: source.bytes.0 }
    }
}

#[repr(C)]
struct SlowCopyArguments {
    copy: CopyArguments,
    steps: u32,
    zero: u32,
}

#[repr(C)]
struct PiecesArguments {
    bytes: u64,
    source: [Raw; MAX_RANKS],
    destination: [Raw; MAX_RANKS],
}

#[repr(C)]
struct FanOutArguments {
    bytes: u64,
    copies: u32,
    source: [Raw; MAX_RANKS],
    destination: [Raw; MAX_RANKS],
}

#[repr(C)]
struct RotateArguments {
    bytes: u64,
    cycle_length: u32,
    is_aligned: u32,
    place: [Raw; MAX_RANKS],
}

#[repr(C)]
struct ReduceArguments {
    chunk_bytes: u64,
    ranks: u32,
    copies: u32,
    source: [Raw; MAX_RANKS],
    destination: [Raw; MAX_RANKS],
    chunk: [u8; MAX_RANKS],
}

#[repr(C)]
struct GateArguments {
    open: Raw,
    gave_up: Raw,
    milliseconds: u64,
}

#[repr(C)]
#[derive(Default)]
struct PatternArguments {
    data: usize,
    bytes: u64,
    offset: u64,
    first_wrong: usize,
    seed: u64,
    magnitude_mask: u64,
    width: u64,
    source_pitch: u64,
    destination_pitch: u64,
    kind: u32,
    data_type: u32,
    op: u32,
    first_rank: u32,
    ranks: u32,
    scale: u32,
    may_be_inexact: u32,
    unused: u32,
}

/// The two variants of a kernel: one for spans on one device, and one for spans behind several links.
#[derive(Clone, Copy)]
struct KernelVariants {
    within: Handle,
    across: Handle,
}

impl KernelVariants {
    fn for_spans<'a>(self, spans: impl Iterator<Item = &'a Span<'a>>) -> Handle {
        if all_equal(spans.map(|span| span.memory.device())) { self.within } else { self.across }
    }
}

/// The loaded kernels of one physical device, which must be current for every call here.
pub struct Kernels {
    fill: Handle,
    check: Handle,
    gate: Handle,
    copy: Handle,
    slow_copy: Handle,
    copy_pieces: KernelVariants,
    fan_out: Handle,
    rotate: KernelVariants,
    /// The reduction kernels, ordered by type and then by operation.
    reduce: Vec<KernelVariants>,
    /// Eight bytes on the device, where the check writes the first wrong offset. They are all ones between
    /// checks.
    first_wrong: Mutex<Handle>,
}

impl Kernels {
    /// Loads every kernel now: loading one later would wait for a closed gate.
    pub fn load(table: &Table, code: &[u8]) -> Result<Self> {
        let (mut module, mut first_wrong) = (null_mut(), null_mut());
        // SAFETY: `code` is the compiler's whole output, and each call writes one pointer.
        unsafe {
            call!(table, module_load(&mut module, code.as_ptr()))?;
            call!(table, malloc(&mut first_wrong, 8))?;
        }
        let function = |name: &str| -> Result<Handle> {
            let name = CString::new(format!("hiplab_{name}")).unwrap_or_default();
            let mut function = null_mut();
            // SAFETY: the module is never unloaded, and the call writes one pointer.
            unsafe { call!(table, module_function(&mut function, module, name.as_ptr())) }?;
            Ok(Handle::from_raw(function))
        };
        let variants = |name: &str| {
            Ok(KernelVariants { within: function(name)?, across: function(&format!("{name}_across"))? })
        };
        let reductions = DataType::ALL
            .iter()
            .flat_map(|dtype| ReduceOp::ALL.iter().map(move |op| format!("reduce_{dtype}_{op}")));
        let first_wrong = Handle::from_raw(first_wrong);
        clear(table, first_wrong)?;
        Ok(Self {
            fill: function("fill")?,
            check: function("check")?,
            gate: function("gate")?,
            copy: function("copy")?,
            slow_copy: function("slow_copy")?,
            copy_pieces: variants("copy_pieces")?,
            fan_out: function("fan_out")?,
            rotate: variants("rotate")?,
            reduce: reductions.map(|name| variants(&name)).collect::<Result<_>>()?,
            first_wrong: Mutex::new(first_wrong),
        })
    }

    /// # Safety
    /// As for [`crate::backend::Backend::launch`].
    pub unsafe fn launch(&self, table: &Table, kernel: &Kernel, stream: Handle) -> Result<()> {
        // SAFETY: each struct has the layout of its kernel's; the caller vouches for the lengths.
        unsafe {
            match kernel {
                Kernel::Copy(piece) => start(
                    table,
                    self.copy,
                    Grid::over(piece.source.bytes, 1)?,
                    CopyArguments::of(piece),
                    stream,
                ),
                Kernel::SlowCopy { piece, steps } => {
                    let arguments =
                        SlowCopyArguments { copy: CopyArguments::of(piece), steps: *steps, zero: 0 };
                    start(table, self.slow_copy, Grid::over(piece.source.bytes, 1)?, arguments, stream)
                }
                Kernel::CopyPieces(pieces) => {
                    let bytes = pieces[0].source.bytes;
                    let arguments = PiecesArguments {
                        bytes: bytes.0,
                        source: addresses(pieces.iter().map(|piece| &piece.source)),
                        destination: addresses(pieces.iter().map(|piece| &piece.destination)),
                    };
                    let spans = pieces.iter().flat_map(|piece| [&piece.source, &piece.destination]);
                    start(
                        table,
                        self.copy_pieces.for_spans(spans),
                        Grid::over(bytes, pieces.len())?,
                        arguments,
                        stream,
                    )
                }
                Kernel::FanOut(rows) => {
                    let (first, destinations) = &rows[0];
                    let arguments = FanOutArguments {
                        bytes: first.bytes.0,
                        copies: destinations.len() as u32,
                        source: addresses(rows.iter().map(|(source, _)| source)),
                        destination: addresses(rows.iter().flat_map(|(_, destinations)| destinations)),
                    };
                    start(table, self.fan_out, Grid::over(first.bytes, rows.len())?, arguments, stream)
                }
                Kernel::Rotate(cycles) => {
                    let bytes = cycles[0][0].bytes;
                    let arguments = RotateArguments {
                        bytes: bytes.0,
                        cycle_length: cycles[0].len() as u32,
                        is_aligned: cycles.iter().flatten().all(|place| place.is_made_of(VECTOR)).into(),
                        place: addresses(cycles.iter().flatten()),
                    };
                    let function = self.rotate.for_spans(cycles.iter().flatten());
                    start(table, function, Grid::over(bytes, cycles.len())?, arguments, stream)
                }
                Kernel::Reduce(Reduction { sources, results, dtype, op }) => {
                    let (_, places) = &results[0];
                    let arguments = ReduceArguments {
                        chunk_bytes: places[0].bytes.0,
                        ranks: sources.len() as u32,
                        copies: places.len() as u32,
                        source: addresses(sources.iter()),
                        destination: addresses(results.iter().flat_map(|(_, places)| places)),
                        chunk: std::array::from_fn(|row| {
                            results.get(row).map_or(0, |(chunk, _)| *chunk as u8)
                        }),
                    };
                    let variants = self.reduce[*dtype as usize * ReduceOp::ALL.len() + *op as usize];
                    let function = variants.for_spans(sources.iter());
                    start(table, function, Grid::over(places[0].bytes, results.len())?, arguments, stream)
                }
                Kernel::Gate { flags, timeout } => {
                    let gave_up = flags.part(Bytes(4), Bytes(4))?.address.raw();
                    start(
                        table,
                        self.gate,
                        Grid::row(1),
                        GateArguments {
                            open: flags.address.raw(),
                            gave_up,
                            milliseconds: timeout.as_millis() as u64,
                        },
                        stream,
                    )
                }
            }
        }
    }

    pub fn fill(&self, table: &Table, span: Span, pattern: Pattern) -> Result<()> {
        launch_pattern(table, self.fill, span, pattern, Handle::NULL)?;
        // SAFETY: the null stream always exists.
        unsafe { call!(table, stream_synchronize(null_mut())) }
    }

    pub fn first_wrong(&self, table: &Table, span: Span, pattern: Pattern) -> Result<Option<u64>> {
        let slot = self.first_wrong.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        launch_pattern(table, self.check, span, pattern, *slot)?;
        // If the copy back does nothing, this reads as "byte 0 is wrong", not as a pass.
        let mut first = 0u64;
        // SAFETY: both sides are eight bytes, and the copy is over when it returns.
        unsafe { call!(table, memcpy((&raw mut first).cast(), slot.raw(), 8, DEVICE_TO_HOST)) }?;
        if first == u64::MAX {
            return Ok(None);
        }
        clear(table, *slot).map(|()| Some(first))
    }
}

fn clear(table: &Table, slot: Handle) -> Result<()> {
    let mut ones = u64::MAX;
    // SAFETY: both sides are eight bytes, and the source has been read when the copy returns.
    unsafe { call!(table, memcpy(slot.raw(), (&raw mut ones).cast(), 8, HOST_TO_DEVICE)) }
}

/// Starts a pattern kernel on the null stream.
fn launch_pattern(
    table: &Table,
    function: Handle,
    span: Span,
    pattern: Pattern,
    first_wrong: Handle,
) -> Result<()> {
    let place = PatternArguments {
        data: span.address.0,
        bytes: span.bytes.0,
        offset: pattern.offset,
        first_wrong: first_wrong.0,
        ..PatternArguments::default()
    };
    let arguments = match pattern.content {
        Content::Repeated(byte) => PatternArguments { seed: u64::from_ne_bytes([byte; 8]), ..place },
        Content::Rows { seed, rows } => PatternArguments {
            kind: 4,
            seed,
            width: rows.width.0,
            source_pitch: rows.source_pitch.0,
            destination_pitch: rows.destination_pitch.0,
            ..place
        },
        Content::Noise { seed, rank } => {
            PatternArguments { kind: 1, seed, first_rank: rank.0 as u32, ..place }
        }
        Content::BlockNoise { seed } => PatternArguments { kind: 3, seed, ..place },
        Content::Numbers(numbers) => PatternArguments {
            kind: 2,
            seed: numbers.seed,
            magnitude_mask: numbers.magnitude_mask,
            data_type: numbers.dtype as u32,
            op: numbers.op as u32,
            first_rank: numbers.first_rank.0 as u32,
            ranks: numbers.ranks as u32,
            scale: numbers.scale as u32,
            may_be_inexact: numbers.may_be_inexact().into(),
            ..place
        },
    };
    let blocks = (span.bytes.0 / 8 / u64::from(BLOCK) + 1).min(MOST_PATTERN_BLOCKS) as u32;
    // SAFETY: the struct has the layout of the kernel's, and the kernel stays inside the span.
    unsafe { start(table, function, Grid::row(blocks), arguments, Handle::NULL) }
}

/// The size of a launch, in blocks.
struct Grid {
    columns: u32,
    rows: u32,
}

impl Grid {
    fn row(columns: u32) -> Self {
        Self { columns, rows: 1 }
    }

    /// Each row has a thread for each vector of `bytes`. HIP counts a row's threads in 32 bits.
    fn over(bytes: Bytes, rows: usize) -> Result<Self> {
        let threads = u32::try_from(bytes.0.div_ceil(VECTOR.0).max(1).next_multiple_of(BLOCK.into()));
        let threads =
            threads.map_err(|_| Fault::Unsupported("our kernels take buffers under 64 GiB".into()))?;
        Ok(Self { rows: rows as u32, ..Self::row(threads / BLOCK) })
    }
}

fn addresses<'a>(spans: impl Iterator<Item = &'a Span<'a>>) -> [Raw; MAX_RANKS] {
    let mut table = [null_mut(); MAX_RANKS];
    table.iter_mut().zip(spans).for_each(|(entry, span)| *entry = span.address.raw());
    table
}

/// # Safety
/// `arguments` is what `function` takes, and lets it touch only live memory.
unsafe fn start<T>(
    table: &Table,
    function: Handle,
    Grid { columns, rows }: Grid,
    mut arguments: T,
    stream: Handle,
) -> Result<()> {
    let mut parameters: [Raw; 1] = [(&raw mut arguments).cast()];
    let (function, stream) = (function.raw(), stream.raw());
    // SAFETY: the runtime copies the arguments before it returns.
    unsafe {
        call!(
            table,
            launch(function, columns, rows, 1, BLOCK, 1, 1, 0, stream, parameters.as_mut_ptr(), null_mut())
        )
    }
}
