//! A collective by our kernels, which read each input once and write each output once.

use std::collections::BTreeMap;

use super::buffers::{Buffers, Place};
use crate::backend::{Fault, Kernel, Piece, Reduction, Result, Span, Stream};
use crate::model::{Bytes, Chunk, Collective, DeviceId, MAX_RANKS, Origin, Participants};
use crate::suites::SetupContext;
use crate::suites::ranks::{all_pairs, devices_of};
use crate::suites::workload::Routine;

/// A device's slice of a buffer is a multiple of this, which keeps it aligned.
const SLICE_UNIT: u64 = 256;

type Launches<'a> = BTreeMap<DeviceId, Vec<Kernel<'a>>>;

pub struct Direct {
    /// One stream on each device that has work, which serves all the ranks on that device.
    pub streams: Vec<Stream>,
}

impl Direct {
    pub fn new(context: &mut SetupContext, buffers: &Buffers) -> Result<Self> {
        context.set_peer_access(all_pairs(&buffers.shape.map), true)?;
        let devices = launches(buffers)?.into_keys();
        let streams: Vec<_> =
            devices.map(|device| Stream::non_blocking(context.runtime, device)).collect::<Result<_>>()?;
        if streams.is_empty() {
            return Err(Fault::Unsupported("in place, one rank has nothing to move".into()));
        }
        Ok(Self { streams })
    }

    pub fn routine<'a>(&'a self, buffers: &'a Buffers) -> Result<Routine<'a>> {
        let mut queue = Vec::new();
        for (stream, kernels) in self.streams.iter().zip(launches(buffers)?.into_values()) {
            for kernel in kernels {
                queue.push((stream, kernel.checked()?));
            }
        }
        Ok(Box::new(move || queue.iter().try_for_each(|(stream, kernel)| stream.launch(kernel))))
    }
}

/// No device's work reads what another's writes, so none has to wait for another.
fn launches(buffers: &Buffers) -> Result<Launches<'_>> {
    let shape = &buffers.shape;
    if shape.collective.reduces() {
        reductions(buffers)
    } else if shape.collective.permutes() && shape.place == Place::In {
        rotations(buffers)
    } else {
        copies(buffers)
    }
}

/// Each device pushes the chunks of its own ranks.
fn copies(buffers: &Buffers) -> Result<Launches<'_>> {
    let mut copies: Vec<_> = buffers.shape.copies().collect();
    copies.retain(|(from, to)| buffers.shape.place == Place::Out || from.rank != to.rank);
    copies.sort_unstable();
    let mut rows = BTreeMap::<_, Vec<_>>::new();
    for of_one_source in copies.chunk_by(|a, b| a.0 == b.0) {
        let (from, _) = of_one_source[0];
        let destinations = of_one_source.iter().map(|&(_, to)| buffers.output_chunk(to));
        let row = (buffers.input_chunk(from)?, destinations.collect::<Result<_>>()?);
        rows.entry(buffers.shape.map[from.rank.0]).or_default().push(row);
    }
    Ok(rows.iter().map(|(&device, rows)| (device, copy_kernels(rows))).collect())
}

/// Each row is a source with its destinations, of which all have equally many.
fn copy_kernels<'a>(rows: &[(Span<'a>, Vec<Span<'a>>)]) -> Vec<Kernel<'a>> {
    let copies = rows[0].1.len();
    let piece = |(source, to): &(Span<'a>, Vec<Span<'a>>)| Piece { source: *source, destination: to[0] };
    let kernel = |some: &[_]| match copies {
        1 => Kernel::CopyPieces(some.iter().map(piece).collect()),
        _ => Kernel::FanOut(some.to_vec()),
    };
    rows.chunks(rows_in_a_launch(copies)).map(kernel).collect()
}

/// How many sources one launch can take. It takes all the copies of a chunk, or none.
fn rows_in_a_launch(copies: usize) -> usize {
    MAX_RANKS / copies
}

/// How many launches it takes where one device has all the ranks.
pub fn least_launches(collective: Collective, participants: Participants) -> usize {
    let origins: Vec<_> = collective.results(participants).map(|(_, origin)| origin).collect();
    let copies = origins.iter().filter(|&origin| *origin == origins[0]).count().max(1);
    (origins.len() / copies).div_ceil(rows_in_a_launch(copies))
}

/// A chunk that one rank needs is reduced on that rank's device. If there is only one chunk, each
/// device reduces a slice of it for everyone.
fn reductions(buffers: &Buffers) -> Result<Launches<'_>> {
    let shape = &buffers.shape;
    let sources: Vec<_> = buffers.ranks().filter_map(|rank| buffers.input(rank)).collect();
    let mut results = BTreeMap::<_, (DeviceId, Vec<_>)>::new();
    for (to, origin) in shape.results() {
        let Origin::Reduced(index) = origin else { continue };
        results.entry(index).or_insert((shape.map[to.rank.0], Vec::new())).1.push(buffers.output_chunk(to)?);
    }
    let kernel = |sources, results| {
        vec![Kernel::Reduce(Reduction { sources, results, dtype: shape.dtype, op: shape.op })]
    };
    if results.len() == 1 {
        return in_slices(buffers, |slice| Ok(kernel(slice(&sources)?, vec![(0, slice(&results[&0].1)?)])));
    }
    let mut by_device = BTreeMap::<_, Vec<_>>::new();
    for (index, (device, places)) in results {
        by_device.entry(device).or_default().push((index, places));
    }
    Ok(by_device.into_iter().map(|(device, results)| (device, kernel(sources.clone(), results))).collect())
}

/// The chunks change places in cycles. Each is done by the device of one of its ranks, unless it is the only
/// one and so is shared out in slices.
fn rotations(buffers: &Buffers) -> Result<Launches<'_>> {
    let mut origins: BTreeMap<Chunk, Chunk> = buffers.shape.copies().map(|(from, to)| (to, from)).collect();
    let mut cycles = Vec::new();
    while let Some((first, mut next)) = origins.pop_first() {
        let mut cycle = vec![first];
        while let Some(after) = origins.remove(&next) {
            cycle.push(std::mem::replace(&mut next, after));
        }
        cycles.extend((cycle.len() > 1).then_some(cycle));
    }
    let places =
        |cycle: &[Chunk]| cycle.iter().map(|&chunk| buffers.output_chunk(chunk)).collect::<Result<Vec<_>>>();
    if let [only] = &cycles[..] {
        return in_slices(buffers, |slice| Ok(vec![Kernel::Rotate(vec![slice(&places(only)?)?])]));
    }
    let mut by_device = BTreeMap::<_, Vec<_>>::new();
    for mut cycle in cycles {
        // With a device's own chunks first, all its cycles reach their links in the same step.
        let chosen = cycle.iter().map(|chunk| chunk.rank.0).sum::<usize>() % cycle.len();
        cycle.rotate_left(chosen);
        by_device.entry(buffers.shape.map[cycle[0].rank.0]).or_default().push(places(&cycle)?);
    }
    let kernels = |cycles: &[Vec<_>]| {
        cycles.chunks(MAX_RANKS / cycles[0].len()).map(|some| Kernel::Rotate(some.to_vec())).collect()
    };
    Ok(by_device.iter().map(|(&device, cycles)| (device, kernels(cycles))).collect())
}

/// Cuts one device's slice out of each of some chunks.
type Slicer<'a> = dyn Fn(&[Span<'a>]) -> Result<Vec<Span<'a>>> + 'a;

fn in_slices<'a>(
    buffers: &'a Buffers,
    kernels: impl Fn(&Slicer<'a>) -> Result<Vec<Kernel<'a>>>,
) -> Result<Launches<'a>> {
    let (devices, whole) = (devices_of(&buffers.shape.map), buffers.shape.chunk.0);
    let length = whole.div_ceil(devices.len() as u64).next_multiple_of(SLICE_UNIT);
    let of_device = |(device, start): (DeviceId, u64)| {
        let part = move |span: &Span<'a>| span.part(Bytes(start), Bytes(length.min(whole - start)));
        Ok((device, kernels(&move |spans| spans.iter().map(part).collect())?))
    };
    devices.into_iter().zip((0..whole).step_by(length as usize)).map(of_device).collect()
}
