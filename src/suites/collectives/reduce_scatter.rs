//! The cases of `reduce_scatter`, whose subject is how ranks are distributed over devices.

use super::series::{REFERENCE_SIZE, SIZES, Series, UNALIGNED_SIZE, Variations};
use crate::model::{Bytes, Collective, Mode, Placement, Profile};
use crate::suites::planner::{Planner, Tiers};
use crate::suites::ranks::Transport;
use crate::suites::timer::Timer;

const UNALIGNED: Tiers<Bytes> = Tiers { quick: &[UNALIGNED_SIZE], standard: &[], full: &[Bytes::mib(128)] };

/// A CPU is slow to make and check numbers, so the host backend tries the types and operations at these
/// smaller sizes.
const ON_HOST: [Tiers<Bytes>; 2] = [Tiers::always(&[Bytes::kib(256)]), Tiers::always(&[Bytes(100_008)])];

pub fn plan(planner: &mut Planner) -> Result<(), String> {
    let [large, unaligned] = if planner.platform.is_host() { &ON_HOST } else { &[REFERENCE_SIZE, UNALIGNED] };
    if !planner.platform.is_host() {
        reference(planner);
    }
    for placement in planner.placements() {
        for &transport in Transport::ALL {
            for &clock in planner.clocks_of(transport) {
                for series in each(planner, placement, transport, Variations::USUAL) {
                    series.add(planner, clock, &SIZES);
                }
            }
        }
    }
    let four = planner.placement.unwrap_or(Placement::same(4));
    let seven = planner.placement.unwrap_or(Placement::same(7));
    let across_gpus = planner.has_several_gpus().then(|| planner.widest());
    add_on_best_clock(planner, four, Transport::Direct, Variations::EACH_TYPE, large);
    add_on_best_clock(planner, seven, Transport::Direct, Variations::USUAL, large);
    for &transport in Transport::ALL {
        add_on_best_clock(planner, four, transport, Variations::EACH_WAY, unaligned);
    }
    if let Some(placement) = across_gpus {
        add_on_best_clock(planner, placement, Transport::Ccl, Variations::EACH_TYPE, unaligned);
        add_on_best_clock(planner, placement, Transport::Ccl, Variations::EACH_WAY, unaligned);
    }

    if planner.reaches(Profile::Standard) {
        for placement in planner.placements() {
            let is_deep = planner.reaches(Profile::Full)
                || [Some(four), Some(seven), across_gpus].contains(&Some(placement));
            for &transport in Transport::ALL {
                let variations = if is_deep { Variations::EVERYTHING } else { Variations::EACH_WAY };
                add_on_best_clock(planner, placement, transport, variations, unaligned);
                if placement.mode == Mode::Same || is_deep {
                    add_on_best_clock(planner, placement, transport, Variations::EACH_TYPE, large);
                }
            }
        }
    }
    Ok(())
}

fn each(
    planner: &Planner,
    placement: Placement,
    transport: Transport,
    variations: Variations,
) -> Vec<Series> {
    Series::new(planner, Collective::ReduceScatter, transport, placement).each(planner, variations)
}

/// 32 Mi floats from each rank, one rank on each of two devices, and a wait after each operation.
fn reference(planner: &mut Planner) {
    for placement in [planner.placement.unwrap_or(planner.distinct(2)), planner.spread(2)] {
        for &transport in Transport::ALL {
            for series in each(planner, placement, transport, Variations::USUAL) {
                for size in planner.sizes(&REFERENCE_SIZE) {
                    planner.add(series.as_reference().case(planner, Timer::one_by_one(1), size));
                }
            }
        }
    }
}

/// Adds the cases of one transport, on its best clock.
fn add_on_best_clock(
    planner: &mut Planner,
    placement: Placement,
    transport: Transport,
    variations: Variations,
    sizes: &Tiers<Bytes>,
) {
    Series::new(planner, Collective::ReduceScatter, transport, placement)
        .add_each(planner, variations, sizes);
}
