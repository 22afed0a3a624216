//! The verdict rules, tried on a made-up machine whose truth is known.

mod conclusions;
mod controls;
mod metrics;
mod pairs;
mod replays;
mod scans;
mod suspicion;
mod sweeps;

use crate::compare::{
    Base, CaseComparison, CaseSummary, CaseVerdict, Comparison, LogTimes, Options, StoppingRule, Summary,
    compare,
};
use crate::model::{
    Bytes, CaseId, CaseInfo, Clock, ControlKind, DeviceId, End, Hardware, Machine, Recording, RecordingId,
    Route,
};
use crate::report::reasons::{format_note, format_remark};
use crate::report::summary::{find_next_step, format_assurance, format_headline, format_summary};

const GPUS: usize = 4;

fn case(name: &str, clock: Clock, size: Bytes, [from, to]: [End; 2]) -> CaseInfo {
    let mut case = CaseInfo::named(CaseId::new(name));
    (case.clock, case.route, case.work.bytes) = (Some(clock), Some(Route::between(from, to)), Some(size));
    case
}

fn gpu(number: usize) -> End {
    End::device(DeviceId(number))
}

/// `call` and `threads` are small copies by the host clock. `on_device` and each GPU's `upload` are long.
fn cases() -> Vec<(CaseInfo, f64)> {
    let small = |name| case(name, Clock::Host, Bytes::kib(4), [End::PINNED, gpu(0)]);
    let long = |name: &str, ends| (case(name, Clock::Device, Bytes::mib(64), ends), 1e6);
    let mut threads = small("threads");
    threads.axes.threads = Some(8);
    let uploads = (0..GPUS).map(|number| long(&format!("upload{number}"), [End::PINNED, gpu(number)]));
    [(small("call"), 3e3), (threads, 9e3), long("on_device", [gpu(0); 2])]
        .into_iter()
        .chain(uploads)
        .collect()
}

/// `cpu`, and each GPU's `link`.
fn controls() -> Vec<(ControlKind, CaseInfo)> {
    let link =
        |number| case(&format!("link{number}"), Clock::Device, Bytes::mib(8), [End::PINNED, gpu(number)]);
    let cpu = case("cpu", Clock::Host, Bytes(0), [End::PAGEABLE; 2]);
    (0..GPUS).map(|number| (ControlKind::Gpu, link(number))).chain([(ControlKind::Cpu, cpu)]).collect()
}

/// Each factor multiplies the times of the cases and controls whose names start with its word.
type Factors<'a> = &'a [(&'a str, f64)];

/// Ten runs that lie within 0.5% of the truth. `name` seeds them.
fn recording(name: &str, factors: Factors) -> Summary {
    let metadata = Recording {
        id: RecordingId::of_content(name),
        ..Recording::begin(Hardware::imported("GPU"), Machine::new("node", "node"))
    };
    let mut random = fastrand::Rng::with_seed(CaseId::new(name).seed(0));
    let mut measured = |info: CaseInfo, time: f64| {
        let applying = factors.iter().filter(|(word, _)| info.id.as_str().starts_with(word));
        let time = time * applying.map(|(_, factor)| factor).product::<f64>();
        let logs = (0..10).map(|_| (time * (0.995 + 0.01 * random.f64())).ln());
        CaseSummary::from_times(info, LogTimes::from_logs(logs.collect()))
    };
    let mut summary =
        Summary::new(metadata, cases().into_iter().map(|(info, time)| measured(info, time)).collect());
    summary.controls = controls().into_iter().map(|(kind, info)| (kind, measured(info, 2e5))).collect();
    summary
}

/// `head` against the recording `base`, stored as the baseline `main`.
fn against_stored(base: Summary, head: &Summary) -> Comparison {
    compare(&Base { name: Some("main".into()), recordings: vec![base] }, head, &Options::default())
}

fn after(factors: Factors) -> Comparison {
    against_stored(recording("base", &[]), &recording("head", factors))
}

impl Comparison {
    fn case(&self, name: &str) -> &CaseComparison {
        self.cases.iter().find(|case| case.info.id.as_str() == name).unwrap()
    }

    fn with(&self, verdict: CaseVerdict) -> Vec<&str> {
        self.cases
            .iter()
            .filter(|case| case.time.verdict == verdict)
            .map(|case| case.info.id.as_str())
            .collect()
    }

    fn machine_changes(&self) -> Vec<String> {
        self.drift.iter().map(ToString::to_string).collect()
    }

    fn select_pending(&self) -> crate::compare::PendingCases {
        StoppingRule::NextPair.select_pending(&self.cases)
    }
}

fn is_resolved(case: &CaseComparison) -> bool {
    !StoppingRule::NextPair.needs_more_runs(case)
}

fn needs_replay(case: &CaseComparison) -> bool {
    StoppingRule::StartReplay.needs_more_runs(case)
}
