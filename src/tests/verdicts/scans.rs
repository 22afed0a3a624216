//! A scan beside other cases: what it finds, how that is told, and that it weakens nothing.

use super::*;
use crate::compare::{NoiseModel, Verdict};
use crate::model::{Percent, SizeRange};

/// Fifty plain cases, and the scans of `quick`, with shorter ids.
fn cases(has_a_scan: bool) -> Vec<CaseInfo> {
    let mut all: Vec<_> =
        (0..50).map(|number| CaseInfo::named(CaseId::new("plain").with("n", number))).collect();
    let mut scan = |series: String, per_doubling, extra| {
        for size in (SizeRange { first: Bytes::kib(4), last: Bytes::mib(64), per_doubling }).sizes() {
            let size = Bytes(size.0 + extra);
            let mut case = CaseInfo::named(CaseId::new(&series).with("clock", "host").with("size", size));
            (case.is_scan, case.axes.size, case.work.bytes) = (true, Some(size), Some(size));
            all.extend(has_a_scan.then_some(case));
        }
    };
    for (kind, per_doubling, extra) in
        [("aligned", 4, 0), ("unaligned/odd=size", 1, 1), ("unaligned/odd=address", 1, 0)]
    {
        scan(format!("peer_copy/scan={kind}/pattern=self/engine=api"), per_doubling, extra);
        for rest in ["h2d/memory=pinned", "h2d/memory=pageable", "d2h/memory=pinned", "d2h/memory=pageable"] {
            scan(format!("stream_memcpy/scan={kind}/dir={rest}/call=async"), per_doubling, extra);
        }
    }
    for suite in ["all_reduce", "all_gather", "reduce_scatter"] {
        scan(format!("{suite}/scan=aligned/transport=ccl/ranks=2"), 2, 0);
    }
    all
}

/// Ten pairs, in which `spread` is the range of a scan's runs, and the other cases' is 4%.
fn pairs(has_a_scan: bool, spread: f64, factor: impl Fn(&CaseInfo) -> f64) -> Comparison {
    let [base, head] = [0, 1].map(|side| {
        let measured = |info: CaseInfo| {
            let mut random = fastrand::Rng::with_seed(info.id.seed(side));
            let time = (3e3 + info.work.bytes.map_or(0, |bytes| bytes.0) as f64 / 50.0).ln();
            let (time, spread) =
                (time + side as f64 * factor(&info).ln(), if info.is_scan { spread } else { 0.04 });
            CaseSummary::from_times(
                info,
                LogTimes::from_logs((0..10).map(|_| time + spread * random.f64()).collect()),
            )
        };
        let metadata = Recording::begin(Hardware::imported("GPU"), Machine::new("node", "node"));
        Summary::new(metadata, cases(has_a_scan).into_iter().map(measured).collect())
    });
    compare(&base.into(), &head, &Options { noise_model: NoiseModel::Interleaved, ..Options::default() })
}

fn subjects(word: &str, sizes: [Bytes; 2], factor: f64) -> Vec<String> {
    let is_hit = |case: &CaseInfo| {
        case.id.as_str().contains(word)
            && case.axes.size.is_some_and(|size| (sizes[0]..=sizes[1]).contains(&size))
    };
    let comparison = pairs(true, 0.15, |case| if is_hit(case) { factor } else { 1.0 });
    comparison.findings.into_iter().map(|finding| finding.title).collect()
}

#[test]
fn a_band_is_one_finding_with_its_edges() {
    assert_eq!(
        subjects("dir=h2d", [Bytes::kib(164), Bytes::kib(202)], 2.0),
        ["Uploads, size scan, 184 KiB, not at 152 KiB or 216 KiB"]
    );
    assert_eq!(
        subjects("all_reduce", [Bytes::mib(4), Bytes::mib(16)], 1.5),
        [
            "All-reduce by the library with 2 ranks, size scan, 4 MiB to 16 MiB (5 sizes), not at 2.88 MiB or 23 MiB"
        ]
    );
    assert_eq!(
        subjects("=unaligned", [Bytes(1), Bytes::gib(1)], 2.0),
        ["Copies within one GPU, uploads and downloads, unaligned size scan, 4 KiB to 64.0 MiB (30 sizes)"]
    );
}

/// The factor that `changes` has for the case's size in KiB, if its id has `word`.
fn factor_at(case: &CaseInfo, word: &str, changes: &[(u64, f64)]) -> f64 {
    let is_at = |kib| case.id.as_str().contains(word) && case.axes.size == Some(Bytes::kib(kib));
    changes.iter().find(|&&(kib, _)| is_at(kib)).map_or(1.0, |&(_, factor)| factor)
}

/// The changes are those of a library on an H200, and then their reverse.
#[test]
fn a_size_that_has_clearly_moved_within_the_threshold_is_no_edge() {
    let changes = [(4096, 1.10), (5888, 1.22), (8192, 1.11), (11776, 1.40), (16384, 1.22), (23552, 1.02)];
    for (verdict, power) in [(CaseVerdict::Slower, 1), (CaseVerdict::Faster, -1)] {
        let comparison = pairs(true, 0.02, |case| factor_at(case, "all_reduce", &changes).powi(power));
        let [only] = &comparison.findings[..] else { panic!("{} findings", comparison.findings.len()) };
        assert_eq!(only.verdict, verdict);
        assert!(only.title.ends_with("not at 2.88 MiB or 23 MiB"), "{}", only.title);
    }
}

#[test]
fn an_edge_holds_in_every_series_of_its_finding() {
    let subjects = |pinned: &[(u64, f64)]| {
        let factor = |case: &CaseInfo| {
            factor_at(case, "dir=h2d", &[(184, 2.0)])
                * factor_at(case, "=aligned/dir=h2d/memory=pinned", pinned)
        };
        pairs(true, 0.02, factor).findings.into_iter().map(|finding| finding.title).collect::<Vec<_>>()
    };
    assert_eq!(subjects(&[(216, 1.2)]), ["Uploads, size scan, 184 KiB, not at 152 KiB or 256 KiB"]);
    assert_eq!(
        subjects(&[(216, 1.6), (256, 1.6), (304, 1.6)]),
        [
            "Uploads, size scan, 184 KiB, not at 152 KiB",
            "Uploads from pinned memory, size scan, 216 KiB to 304 KiB (3 sizes), not at 368 KiB"
        ]
    );
}

#[test]
fn the_ends_of_a_sweep_are_said_to_hold_only_if_they_do() {
    let explanation = |elsewhere: f64| {
        let comparison = pairs(true, 0.02, |case| {
            let usual = if case.id.suite() == "all_reduce" { elsewhere } else { 1.0 };
            factor_at(case, "all_reduce", &[(4096, 1.4), (5888, 1.4)]).max(usual)
        });
        comparison.findings[0].explanation.as_ref().map(ToString::to_string)
    };
    assert!(explanation(1.0).unwrap().starts_with("the smallest and the largest size are unchanged"));
    assert_eq!(explanation(1.08), None);
}

/// On an H200, repeating every unaligned copy added only 41% to some pageable uploads.
#[test]
fn sizes_that_lean_the_same_way_do_not_split_a_finding() {
    let comparison = pairs(true, 0.15, |case| match case.id.as_str() {
        id if !id.contains("=unaligned") => 1.0,
        id if id.contains("h2d/memory=pageable") && case.axes.size.is_some_and(|size| size.0 >> 23 == 1) => {
            1.28
        }
        _ => 2.0,
    });
    assert_eq!((comparison.findings.len(), comparison.count_by_verdict(CaseVerdict::Slower)), (1, 150));
    assert!(
        comparison.findings[0].repro_command.to_string().len() < 200,
        "{}",
        comparison.findings[0].repro_command
    );
}

#[test]
fn change_below_the_thresholds_is_no_finding_and_no_note() {
    let is_isolated = |case: &CaseInfo| {
        case.id.suite() == "all_reduce" && case.axes.size.is_some_and(|it| it.0.is_power_of_two())
    };
    let comparison = pairs(true, 0.02, |case| match case.is_scan {
        true if is_isolated(case) => 1.2,
        true => 1.07,
        false => 1.0,
    });
    assert_eq!((comparison.verdict(), comparison.notes.len()), (Verdict::Pass, 0));
    assert!(
        format_summary(&comparison).ends_with("Of 522 more cases measured briefly, none is over 25% slower.")
    );
}

#[test]
fn three_adjacent_sizes_share_evidence_and_two_do_not() {
    let find_titles = |sizes: &[u64]| {
        let changes: Vec<_> = sizes.iter().map(|&kib| (kib, 1.15)).collect();
        let comparison = pairs(true, 0.06, |case| factor_at(case, "all_reduce", &changes));
        comparison.findings.into_iter().map(|finding| finding.title).collect::<Vec<_>>()
    };
    assert_eq!(
        find_titles(&[8192, 11776, 16384]),
        [
            "All-reduce by the library with 2 ranks, size scan, 8 MiB to 16 MiB (3 sizes), not at 5.75 MiB or 23 MiB"
        ]
    );
    assert_eq!(find_titles(&[8192, 11776, 23552]), [""; 0]);
}

#[test]
fn adjacent_sizes_that_lean_slower_get_more_pairs() {
    let changes = [(8192, 1.11), (11776, 1.11), (16384, 1.11)];
    let comparison = pairs(true, 0.06, |case| factor_at(case, "all_reduce", &changes));
    let pending = comparison.select_pending().candidates;
    assert_eq!(
        (comparison.verdict(), pending.iter().filter(|id| id.suite() == "all_reduce").count()),
        (Verdict::Pass, 3)
    );
}

#[test]
fn sizes_that_are_far_slower_in_every_noisy_run_are_slower() {
    let [base, head] = [0.0, 1.0].map(|weight: f64| {
        let build_case = |info: CaseInfo| {
            let is_slower = info.id.suite() == "all_reduce" && info.axes.size >= Some(Bytes::mib(8));
            let factors = if is_slower { [3.0, 40.0, 3.5, 12.0] } else { [1.0, 1.01, 0.99, 1.0] };
            CaseSummary::from_times(
                info,
                LogTimes::from_logs(factors.map(|it: f64| 9.0 + weight * it.ln()).into()),
            )
        };
        Summary::new(
            recording(&weight.to_string(), &[]).metadata,
            cases(true).into_iter().map(build_case).collect(),
        )
    });
    assert_eq!(against_stored(base, &head).count_by_verdict(CaseVerdict::Slower), 7);
}

#[test]
fn a_scan_moves_no_other_verdict_and_is_counted_apart() {
    let factor = |case: &CaseInfo| case.id.get("n").map_or(1.0, |n| 1.0 + n.parse::<f64>().unwrap() / 1000.0);
    let (alone, beside) = (pairs(false, 0.0, factor), pairs(true, 1.0, factor));
    let plain = |comparison: &Comparison| -> Vec<_> {
        comparison.cases[..50]
            .iter()
            .map(|case| (case.time.verdict, case.time.detectable, is_resolved(case)))
            .collect()
    };
    assert_eq!(plain(&alone), plain(&beside));
    assert!(
        alone.count_by_verdict(CaseVerdict::Slower) > 5
            && alone.count_by_verdict(CaseVerdict::Inconclusive) > 0
    );
    assert_eq!(alone.decided(), beside.decided());
    assert!(beside.tallies().screening.decided() < Percent(0.5));
    let counts =
        |comparison: &Comparison| format_headline(comparison).split_once(" slower, in").unwrap().1.to_owned();
    assert!(counts(&beside).starts_with(&counts(&alone).replace('.', "; of the brief cases, ")));
}

#[test]
fn only_sizes_that_look_changed_get_more_pairs() {
    let comparison = pairs(true, 0.6, |case| if case.id.suite() == "all_gather" { 1.4 } else { 1.0 });
    let mut open = comparison.select_pending().cases;
    open.extend(comparison.with(CaseVerdict::Slower).into_iter().map(CaseId::new));
    let share = |suite: &str, all: f64| open.iter().filter(|id| id.suite() == suite).count() as f64 / all;
    let shares = [share("all_gather", 29.0), share("stream_memcpy", 348.0)];
    assert!(shares[0] > 0.9 && shares[1] < 0.2, "{shares:?}");
}
