//! The sentences that sum up a comparison: its verdict, and what it has ruled out.

use std::fmt;

use super::reasons::format_suspicion;
use crate::compare::{
    Basis, CaseComparison, CaseVerdict, Comparison, Confounding, MARGIN, MIN_ADJACENT_SIZE_COUNT,
    MIN_SINGLE_RUN_CHANGE, NoiseModel, ReproCommand, SCREENING_THRESHOLD, Verdict,
};
use crate::model::{Percent, count};

/// What the reader should do next.
pub struct NextStep {
    /// Whole sentences, of which the last leads up to the command if there is one.
    pub text: String,
    pub command: Option<ReproCommand>,
}

impl fmt::Display for NextStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        self.command.iter().try_for_each(|command| write!(f, " {command}"))
    }
}

/// The headline, the assurance and the next step as one line.
pub fn format_summary(comparison: &Comparison) -> String {
    let next_step = find_next_step(comparison).map(|step| step.to_string());
    let parts = [Some(format_headline(comparison)), format_assurance(comparison), next_step];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// For a suspected regression, the line that goes first: what is suspected, and the command that decides it.
pub fn format_first_line(comparison: &Comparison) -> Option<String> {
    let step = find_next_step(comparison).filter(|_| comparison.verdict() == Verdict::Suspected)?;
    Some(format!("{}. {step}", format_lead(comparison).0))
}

pub fn find_next_step(comparison: &Comparison) -> Option<NextStep> {
    if comparison.verdict() != Verdict::Suspected {
        return comparison.confounding().as_ref().map(format_confounding);
    }
    let command = Some(comparison.build_deciding_command());
    Some(NextStep { text: "This decides it:".to_owned(), command })
}

/// What the reader must do before running the command that decides a suspected regression.
pub fn find_command_note(comparison: &Comparison) -> Option<String> {
    let command =
        (comparison.verdict() == Verdict::Suspected).then(|| comparison.build_deciding_command())?;
    command.note.map(|note| format!("to decide it, {note}"))
}

/// "Suspected regression in “Uploads, 4 MiB” (55% more time) and 2 more cases"
fn format_suspected(comparison: &Comparison) -> String {
    let suspected = comparison.list_suspected();
    let Some(&(case, result)) = suspected.first() else { return String::new() };
    let others = (suspected.len() > 1).then(|| format!(" and {}", count(suspected.len() - 1, "more case")));
    let title = comparison.titles().case(&case.info);
    format!(
        "Suspected regression in “{title}” ({}){}",
        format_suspicion(case, result),
        others.unwrap_or_default()
    )
}

pub fn format_confounding(Confounding { case_count, command }: &Confounding) -> NextStep {
    let remedy = if command.is_some() { "This settles it by replay:" } else { "`hiplab ab` can settle it." };
    let cases = count(*case_count, "case");
    NextStep {
        text: format!("The controls slowed enough to excuse {cases} that took more time. {remedy}"),
        command: command.clone(),
    }
}

/// The headline's first clause, such as "16 of 300 cases are slower, in 2 findings", and the verdict of the
/// cases that it counts.
pub fn format_lead(comparison: &Comparison) -> (String, Option<CaseVerdict>) {
    let machine_count = comparison.cases.iter().filter(|case| case.time.basis == Basis::Machine).count();
    let (slower_count, decided) = (comparison.count_overall(CaseVerdict::Slower), comparison.decided().0);
    let lead = match (comparison.verdict(), comparison.gate.unmet_minimum) {
        (Verdict::Pass, _) => "No regression".to_owned(),
        (Verdict::Broken, _) => "Broken".to_owned(),
        (Verdict::Suspected, _) => format_suspected(comparison),
        (Verdict::NotComparable, _) if decided == 0.0 => "Nothing could be judged".to_owned(),
        (Verdict::NotComparable, Some(min)) => {
            let decided = Percent((decided * 100.0 + 1e-9).floor() / 100.0);
            format!("Only {decided} of the cases were decided, and {min} must be")
        }
        (Verdict::NotComparable, None) => "No verdict".to_owned(),
        (Verdict::Regressed, _) if slower_count == 0 => "The machine is slower".to_owned(),
        (Verdict::Regressed, _) if slower_count == machine_count => {
            format!("The machine is slower in {}", count(slower_count, "case"))
        }
        (Verdict::Regressed, _) => format_regressions(comparison, slower_count),
    };
    let counted =
        (comparison.verdict() == Verdict::Regressed && slower_count > 0).then_some(CaseVerdict::Slower);
    // Every lead starts with an ASCII letter or digit.
    let self_check = || format!("Self-check: {}{}", lead[..1].to_lowercase(), &lead[1..]);
    (if comparison.is_self_check { self_check() } else { lead }, counted)
}

/// The lead when `case_count` cases have a slower time or a worse metric.
fn format_regressions(comparison: &Comparison, case_count: usize) -> String {
    let finding_count =
        comparison.findings.iter().filter(|finding| finding.verdict == CaseVerdict::Slower).count();
    let label = match comparison.count_by_verdict(CaseVerdict::Slower) {
        0 => "worse",
        slower if slower < case_count => "slower or worse",
        _ => "slower",
    };
    let total = count(comparison.cases.len() - comparison.count_by_verdict(CaseVerdict::Skipped), "case");
    let verb = if case_count == 1 { "is" } else { "are" };
    format!("{case_count} of {total} {verb} {label}, in {}", count(finding_count, "finding"))
}

/// "16 of 300 cases are slower, in 2 findings; 1 inconclusive, 283 unchanged."
pub fn format_headline(comparison: &Comparison) -> String {
    if comparison.base.is_none() {
        let [measured, skipped, failed] = [CaseVerdict::New, CaseVerdict::Skipped, CaseVerdict::Failed]
            .map(|it| comparison.count_by_verdict(it));
        return format!("{measured} measured, {skipped} skipped, {failed} failed; compared with nothing.");
    }
    let (lead, counted_in_lead) = format_lead(comparison);
    let screening = comparison.tallies().screening;
    // Screening cases are counted apart, except that their changes and failures count like any others.
    let count_screening =
        |verdict| if verdict <= CaseVerdict::Faster { 0 } else { screening.count_overall(verdict) };
    let list_counts = |count_cases: &dyn Fn(CaseVerdict) -> usize| {
        let present =
            CaseVerdict::ALL.iter().filter(|&&it| Some(it) != counted_in_lead && count_cases(it) > 0);
        present
            .map(|&it| format!("{} {}", count_cases(it), it.label()))
            .reduce(|first, next| format!("{first}, {next}"))
    };
    let parts = [
        Some(lead),
        list_counts(&|verdict| comparison.count_overall(verdict) - count_screening(verdict)),
        list_counts(&count_screening).map(|counts| format!("of the brief cases, {counts}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ") + "."
}

/// "No case is over 5% slower among 141 of 150. The other 9 could hide up to 12%."
/// If the machine's own change fails the gate, the sentence says that instead.
pub fn format_assurance(comparison: &Comparison) -> Option<String> {
    match comparison.verdict() {
        Verdict::Regressed if comparison.gate.has_machine_fault => {
            Some("The machine's own change fails the gate.".to_owned())
        }
        Verdict::Broken | Verdict::Regressed => format_other_cases(comparison),
        Verdict::Suspected => {
            let others = format_other_cases(comparison).map(|sentences| format!(" {sentences}"));
            Some(format!("That is neither a pass nor a proven regression.{}", others.unwrap_or_default()))
        }
        _ if comparison.gate.has_other_settings => Some("The sides ran with different settings.".to_owned()),
        _ => format_single_run_assurance(comparison).or_else(|| format_tested_assurance(comparison)),
    }
}

fn format_tested_assurance(comparison: &Comparison) -> Option<String> {
    let counted = comparison.tallies().counted.0;
    let times = || counted.iter().map(|case| &case.time);
    let cleared: Vec<_> =
        times().filter(|time| time.verdict.is_cleared()).filter_map(|time| time.upper_bound()).collect();
    let undetected: Vec<_> = times().filter_map(|time| time.max_undetected_slowdown()).collect();
    if cleared.is_empty() {
        let remedy = match comparison.noise_model {
            NoiseModel::Interleaved => "More runs may decide them.",
            _ => "`hiplab ab` measures both sides together, and can decide them.",
        };
        return (!undetected.is_empty()).then(|| format!("Noise or drift left them in doubt. {remedy}"));
    }
    let bound = round_up_bound(&cleared, MARGIN);
    let accepted_count = times().filter(|time| time.verdict == CaseVerdict::Accepted).count();
    let untested_count = counted.len() - cleared.len() - undetected.len() - accepted_count;
    // The confounded cases have a sentence of their own.
    let nominal_count = times()
        .filter(|time| time.max_undetected_slowdown().is_some() && time.basis != Basis::Confounded)
        .filter(|time| time.is_nominally_slower())
        .count();
    let sentences = [
        Some(format!("No case is over {bound} slower among {} of {}.", cleared.len(), counted.len())),
        format_max(&undetected).map(|max| {
            format!(
                "{} {} could hide {max}.",
                if untested_count == 0 { "The other" } else { "Another" },
                undetected.len()
            )
        }),
        (nominal_count > 0).then(|| {
            let verb = if nominal_count == 1 { "seems" } else { "seem" };
            format!("{} {verb} slower, though the runs do not prove it.", count(nominal_count, "case"))
        }),
        (untested_count > 0).then(|| format!("{} could not be tested.", count(untested_count, "case"))),
        format_screening_assurance(comparison),
        format_metric_assurance(comparison),
    ];
    Some(sentences.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

/// What a comparison that fails has ruled out in its other cases.
fn format_other_cases(comparison: &Comparison) -> Option<String> {
    let counted = comparison.tallies().counted.0;
    let cleared =
        counted.iter().filter(|case| case.overall_verdict().is_cleared() && case.find_suspected().is_none());
    let cleared: Vec<_> = cleared.filter_map(|case| case.time.upper_bound()).collect();
    let undetected: Vec<_> = counted
        .iter()
        .filter(|case| case.find_suspected().is_none())
        .filter_map(|case| case.time.max_undetected_slowdown())
        .collect();
    let undecided = format_max(&undetected).map(|max| format!(", and {} could hide {max}", undetected.len()));
    let screening = format_screening_assurance(comparison).map(|sentence| format!(" {sentence}"));
    (cleared.len() > 1).then(|| {
        format!(
            "Of the other cases, {} are not over {} slower{}.{}",
            cleared.len(),
            round_up_bound(&cleared, MARGIN),
            undecided.unwrap_or_default(),
            screening.unwrap_or_default()
        )
    })
}

/// "Of 522 more cases measured briefly, none is over 25% slower."
fn format_screening_assurance(comparison: &Comparison) -> Option<String> {
    let mut screening = comparison.tallies().screening.0;
    // The headline has counted those that fail the gate.
    screening.retain(|case| !case.overall_verdict().fails_gate());
    let cleared: Vec<_> =
        screening.iter().map(|case| &case.time).filter(|time| time.verdict.is_cleared()).collect();
    let bounds: Vec<_> = cleared.iter().filter_map(|time| time.upper_bound()).collect();
    let bound = round_up_bound(&bounds, SCREENING_THRESHOLD);
    let result = match cleared.len() {
        _ if screening.is_empty() => return None,
        0 => "none was decided".to_owned(),
        1 if screening.len() > 1 => format!("1 is not over {bound} slower"),
        some if some < screening.len() => format!("{some} are not over {bound} slower"),
        _ => format!("none is over {bound} slower"),
    };
    Some(format!("Of {} measured briefly, {result}.", count(screening.len(), "more case")))
}

/// "Of 380 figures for stalls, blocking, CPU use or memory growth, none is worse."
fn format_metric_assurance(comparison: &Comparison) -> Option<String> {
    let results = comparison.metrics().map(|(_, metric)| &metric.result);
    let results: Vec<_> =
        results.filter(|it| ![CaseVerdict::New, CaseVerdict::Accepted].contains(&it.verdict)).collect();
    let result = match results.iter().filter(|it| it.verdict.is_cleared()).count() {
        _ if results.is_empty() => return None,
        all if all == results.len() => "none is worse".to_owned(),
        0 => "none was decided".to_owned(),
        some => format!("{} could not be decided, and none of the others is worse", results.len() - some),
    };
    let nominal = match results.iter().filter(|it| it.is_nominally_slower()).count() {
        0 => String::new(),
        1 => " 1 seems worse, though the runs do not prove it.".into(),
        some => format!(" {some} seem worse, though the runs do not prove it."),
    };
    let total = count(results.len(), "figure");
    Some(format!("Of {total} for stalls, blocking, CPU use or memory growth, {result}.{nominal}"))
}

/// What stands in for the assurance, if every evaluated case rests on single runs.
fn format_single_run_assurance(comparison: &Comparison) -> Option<String> {
    let cases = || comparison.cases.iter().filter(|case| case.time.is_single_run());
    let threshold = cases().map(|case| case.time.threshold).max_by(|a, b| a.0.total_cmp(&b.0))?;
    if comparison.cases.iter().any(|case| case.time.interval.is_some()) {
        return None;
    }
    let is_large = |case: &&CaseComparison| {
        case.time.verdict == CaseVerdict::Inconclusive && case.change() > Some(MIN_SINGLE_RUN_CHANGE)
    };
    let large = cases().filter(is_large).filter_map(|case| Some((case, case.change()?)));
    let largest = large.max_by(|a, b| a.1.0.total_cmp(&b.1.0)).map(|(case, change)| {
        let title = comparison.titles().case(&case.info);
        format!(" “{title}” takes {change} more time, which more runs would confirm or clear.")
    });
    let evidence = if comparison.noise_model == NoiseModel::OtherMachines {
        "Logs from other nodes"
    } else {
        "So few runs"
    };
    let gate = &comparison.gate;
    let lead = if gate.has_enough_evidence {
        let cleared_count = cases().filter(|case| case.time.verdict.is_cleared()).count();
        format!(
            "No case is over {threshold} slower among {cleared_count} of {}.",
            comparison.tallies().counted.0.len()
        )
    } else if !gate.has_unresolvable_threshold || gate.has_unconfirmed_slowdown {
        format!("{evidence} cannot settle it.")
    } else {
        let other = if comparison.count_by_verdict(CaseVerdict::Accepted) > 0 { "other " } else { "" };
        format!(
            "{evidence} can show only a slowdown of over {MIN_SINGLE_RUN_CHANGE}, and no {other}\
             {MIN_ADJACENT_SIZE_COUNT} neighbouring sizes have one; `--threshold {MIN_SINGLE_RUN_CHANGE}` lets that pass."
        )
    };
    Some(lead + &largest.unwrap_or_default())
}

/// The smallest whole percentage that neither `min` nor any of `changes` is over.
fn round_up_bound(changes: &[Percent], min: Percent) -> Percent {
    let max = changes.iter().fold(min.0, |max, change| max.max(change.0));
    Percent((max * 100.0 - 1e-9).ceil() / 100.0)
}

/// "up to 12%", for the largest of `changes`.
fn format_max(changes: &[Percent]) -> Option<String> {
    let max = changes.iter().max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(if max.0 > 3.0 { "over 300%".to_owned() } else { format!("up to {max}") })
}
