//! The cases of `scatter`: a root's tensor, split by rows among the ranks, in several ways.

use super::broadcast_slice::BroadcastStream;
use super::operation::Algorithm;
use super::series::{REFERENCE_SIZE, SIZES, Series, UNALIGNED_SIZE, Variations};
use crate::model::{Bytes, Clock, Collective, Placement, Profile, Rank};
use crate::suites::planner::{Planner, Tiers};
use crate::suites::ranks::Transport;
use crate::suites::timer::Timer;

const ALGORITHMS: [Algorithm; 7] = [
    Algorithm::Kernel,
    Algorithm::Native,
    Algorithm::SendRecv,
    Algorithm::BroadcastSlice(Transport::Ccl, BroadcastStream::Communication),
    Algorithm::BroadcastSlice(Transport::Ccl, BroadcastStream::Compute),
    Algorithm::BroadcastSlice(Transport::Direct, BroadcastStream::Communication),
    Algorithm::BroadcastSlice(Transport::Direct, BroadcastStream::Compute),
];

const ADVICE: &str = "--mode, --num-devices and --ranks-per-device set the number of ranks";

pub fn plan(planner: &mut Planner) -> Result<(), String> {
    let overrides = planner.overrides;
    let usual = Series::new(planner, Collective::Scatter, Transport::Direct, planner.spread(2));
    // A root and a row count only mean something for one number of ranks.
    let is_fixed = planner.placement.is_some() || overrides.root.is_some() || overrides.rows.is_some();
    validate_rows(overrides.rows, usual.placement.ranks())?;

    for tensor in usual.each(planner, Variations::USUAL) {
        if !planner.platform.is_host() {
            for size in planner.sizes(&REFERENCE_SIZE) {
                for &algorithm in &ALGORITHMS[3..] {
                    let series = Series { algorithm, ..tensor.as_reference() };
                    planner.add(series.case(planner, Timer::one_by_one(1), size));
                }
            }
        }
        let wide = planner.wide();
        let placements = match (is_fixed, planner.reaches(Profile::Standard)) {
            (true, _) => vec![usual.placement],
            (false, false) => wide,
            (false, true) => [planner.placements(), wide].concat(),
        };
        for placement in placements {
            each_algorithm(planner, Series { placement, ..tensor }, &SIZES);
        }
    }
    if planner.reaches(Profile::Standard) {
        let placement = if is_fixed { usual.placement } else { Placement::same(3) };
        let root = overrides.root.unwrap_or(Rank(placement.ranks() - 1));
        for tensor in (Series { placement, root, ..usual }).each(planner, Variations::EACH_TYPE) {
            each_algorithm(planner, tensor, &Tiers::always(&[UNALIGNED_SIZE]));
        }
    }
    // Other collectives may have more ranks, so a root is too large only if scatter was asked for.
    let ranks = usual.placement.ranks();
    if usual.root.0 >= ranks && planner.has_selected(Collective::Scatter.name()) {
        return Err(format!(
            "--root {} is too large for scatter: the last of {ranks} ranks is {} ({ADVICE})",
            usual.root,
            ranks - 1
        ));
    }
    Ok(())
}

fn validate_rows(rows: Option<u64>, ranks: usize) -> Result<(), String> {
    match rows {
        Some(rows) if rows == 0 || !rows.is_multiple_of(ranks as u64) => Err(format!(
            "--rows {rows} does not divide among {ranks} ranks, at least one row each ({ADVICE})"
        )),
        _ => Ok(()),
    }
}

fn each_algorithm(planner: &mut Planner, tensor: Series, sizes: &Tiers<Bytes>) {
    for algorithm in ALGORITHMS {
        let series = Series { algorithm, ..tensor };
        for &clock in if algorithm == Algorithm::Kernel { planner.clocks() } else { &[Clock::Host] } {
            for size in planner.sizes(sizes) {
                let batch = series.batch(planner, size);
                let timer = match algorithm {
                    Algorithm::BroadcastSlice(..) => Timer::one_by_one(batch.min(4)),
                    _ => Timer::new(clock, batch),
                };
                planner.add(series.case(planner, timer, size));
            }
        }
    }
}
