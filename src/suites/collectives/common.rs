//! The cases of the collectives that have no plan of their own, and the graphs, scans and soaks of all of them.

use super::buffers::Place;
use super::series::{Purpose, SIZES, Series, UNALIGNED_SIZE, Variations};
use crate::model::{Bytes, Clock, Collective, DataType, Placement, Profile, ReduceOp};
use crate::suites::planner::{Planner, Tiers};
use crate::suites::ranks::Transport;
use crate::suites::scan::Scan;
use crate::suites::soak::Soak;
use crate::suites::timer::Timer;

const SMALL: Tiers<Bytes> = Tiers::always(&[Bytes::kib(256)]);
const LARGE: Tiers<Bytes> = Tiers::always(&[Bytes::mib(128)]);
const UNALIGNED: Tiers<Bytes> = Tiers::always(&[UNALIGNED_SIZE]);
/// A CPU is slow to make and check numbers, so this stands for the large and the unaligned size there.
const ON_HOST: Tiers<Bytes> = Tiers::always(&[Bytes(100_008)]);

const IN_PLACE: Variations = Variations { places: &[Place::In], ..Variations::USUAL };
const EITHER_PLACE: Variations = Variations { places: Place::ALL, ..Variations::USUAL };
/// How gradients are averaged in training.
const GRADIENTS: Variations = Variations { dtypes: &[DataType::Bf16], ops: &[ReduceOp::Avg], ..IN_PLACE };

/// The collectives that carry most of a framework's traffic.
const MOST_USED: [Collective; 3] = [Collective::AllReduce, Collective::AllGather, Collective::ReduceScatter];

pub fn plan(planner: &mut Planner) -> Result<(), String> {
    for &collective in Collective::ALL {
        // A number of rows fits only the placement of its own suite.
        if collective == Collective::Scatter && planner.overrides.rows.is_some() {
            continue;
        }
        // These two have planners of their own for their eager cases.
        if !matches!(collective, Collective::ReduceScatter | Collective::Scatter) {
            Transport::ALL.iter().for_each(|&transport| Suite { planner, collective, transport }.eager());
        }
        Transport::ALL.iter().for_each(|&transport| Suite { planner, collective, transport }.graphs());
        if collective == Collective::AllReduce || planner.reaches(Profile::Standard) {
            Suite { planner, collective, transport: Transport::Ccl }.soak();
        }
        if MOST_USED.contains(&collective) {
            let has_library = !planner.platform.is_host();
            Suite {
                planner,
                collective,
                transport: if has_library { Transport::Ccl } else { Transport::Direct },
            }
            .scan();
        }
    }
    Ok(())
}

/// One transport's cases of one collective.
struct Suite<'a, 'b> {
    planner: &'a mut Planner<'b>,
    collective: Collective,
    transport: Transport,
}

impl Suite<'_, '_> {
    fn eager(&mut self) {
        let (widest, is_host) = (self.planner.widest(), self.planner.platform.is_host());
        let [large, unaligned] = if is_host { [&ON_HOST; 2] } else { [&LARGE, &UNALIGNED] };
        let is_library = self.transport == Transport::Ccl;
        let is_standard = self.planner.reaches(Profile::Standard);
        if is_library || is_standard {
            self.add(widest, Variations::USUAL, &SIZES);
        }
        self.add(widest, Variations::USUAL, large);
        self.add(widest, IN_PLACE, unaligned);
        if is_library && self.collective == Collective::AllReduce {
            self.add(widest, GRADIENTS, large);
        }
        if !is_standard {
            return;
        }
        for series in self.each(widest, Variations::USUAL).into_iter().filter(|_| !is_library) {
            // The library has only the host clock, so comparing with it needs a case on that clock.
            series.add(self.planner, Clock::Host, large);
        }
        self.add(widest, Variations::EVERYTHING, unaligned);
        // Three ranks have unaligned chunks, and an average that is not exact.
        self.add(
            self.planner.spread(3),
            Variations { ops: &[ReduceOp::Avg], ..Variations::EACH_TYPE },
            unaligned,
        );
        for placement in self.planner.placements() {
            self.add(placement, Variations::USUAL, large);
            self.add(placement, EITHER_PLACE, unaligned);
            if self.planner.reaches(Profile::Full) {
                self.add(placement, Variations::USUAL, &SIZES);
                self.add(placement, Variations::EACH_WAY, unaligned);
            }
        }
    }

    fn graphs(&mut self) {
        let (widest, is_standard) = (self.planner.widest(), self.planner.reaches(Profile::Standard));
        let is_in_quick = match self.transport {
            Transport::Ccl => MOST_USED.contains(&self.collective),
            Transport::Direct => self.collective == Collective::AllReduce,
        };
        if is_in_quick || is_standard {
            self.add_graphs(widest, Variations::USUAL, &SMALL);
        }
        if !is_standard {
            return;
        }
        self.add_graphs(widest, Variations::USUAL, &LARGE);
        for placement in [widest].into_iter().chain(self.planner.placements()) {
            self.add_graphs(placement, EITHER_PLACE, &UNALIGNED);
        }
        if self.planner.reaches(Profile::Full) {
            self.add_graphs(widest, Variations::USUAL, &SIZES);
            self.add_graphs(widest, Variations::EVERYTHING, &UNALIGNED);
        }
    }

    fn scan(&mut self) {
        let scan = Scan::OF_COLLECTIVES;
        for series in self.each(self.planner.widest(), Variations::USUAL) {
            let series = Series { purpose: Purpose::Scan(scan), ..series };
            self.planner.scan(scan, false, |planner, timer, size| series.case(planner, timer, size));
        }
    }

    fn soak(&mut self) {
        let series = Series { purpose: Purpose::Soak, ..self.usual(self.planner.widest()) };
        for series in series.each(self.planner, Variations::USUAL).into_iter().take(1) {
            self.planner.soak(Soak::Heavy, |planner, timer, size| series.case(planner, timer, size));
        }
    }

    fn usual(&self, placement: Placement) -> Series {
        Series::new(self.planner, self.collective, self.transport, placement)
    }

    fn each(&self, placement: Placement, variations: Variations) -> Vec<Series> {
        self.usual(placement).each(self.planner, variations)
    }

    fn add(&mut self, placement: Placement, variations: Variations, sizes: &Tiers<Bytes>) {
        self.usual(placement).add_each(self.planner, variations, sizes);
    }

    fn add_graphs(&mut self, placement: Placement, variations: Variations, sizes: &Tiers<Bytes>) {
        for series in self.each(placement, variations) {
            for size in self.planner.graph_sizes(sizes) {
                self.planner.add(series.case(
                    self.planner,
                    Timer::graph(series.batch(self.planner, size)),
                    size,
                ));
            }
        }
    }
}
