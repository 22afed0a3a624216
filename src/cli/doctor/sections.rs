//! The sections of what `doctor` says, each as its lines.

use std::collections::BTreeMap;

use anyhow::Result;
use indicatif::HumanDuration;

use crate::cli::verify::try_cases;
use crate::compare::{Status, Summary};
use crate::harness::Lab;
use crate::model::{
    Bytes, DeviceId, Gpu, Mode, Overall, PlacementRequest, Profile, Selection, count, three_digits,
};
use crate::system::numa::NumberList;
use crate::workflow::{Agreement, CrossCheck, MachineSpeeds};

/// The start of the one line that names the machine.
pub const MACHINE: &str = "machine   ";

pub fn describe(lab: &Lab) -> Vec<String> {
    let (hardware, environment, machine) = (lab.hardware(), lab.environment(), lab.machine());
    let mut lines = vec![
        format!("backend   {}", hardware.backend),
        format!("hardware  {hardware}"),
        format!("{MACHINE}{} ({})", machine.name, machine.id),
    ];
    lines.extend(hardware.disclaimer().map(|text| format!("note      {text}")));
    let notes = lab.notes().chain(lab.note_on_collectives().map(str::to_owned));
    lines.extend(notes.map(|text| format!("note      {text}")));
    let gpus = &environment.gpus;
    for (device, gpu) in gpus.iter().enumerate() {
        let is_a_partition =
            |other: &&Gpu| other.card() == gpu.card() && other.pci_address != gpu.pci_address;
        if gpus[..device].last().filter(is_a_partition).is_some() {
            continue;
        }
        let (memory, cache) = (gpu.memory.rounded(), gpu.last_level_cache.rounded());
        lines.push(format!(
            "device {device}  {}, {}, {}, {memory}, {cache} of cache",
            gpu.name, gpu.architecture, gpu.pci_address
        ));
        let partitions = gpus[device + 1..].iter().take_while(is_a_partition).count();
        lines.extend(
            (partitions > 0)
                .then(|| format!("          its GPU's partitions go on to device {}", device + partitions)),
        );
        let mut links = BTreeMap::<_, NumberList>::new();
        for link in hardware.links.iter().filter(|link| link.source == DeviceId(device)) {
            let rate = lab.link_rate(link).map_or(String::new(), |rate| format!(" of {} GB/s", rate.0));
            links.entry(format!("{}{rate}", link.words())).or_default().extend([link.destination.0]);
        }
        lines.extend(links.into_iter().map(|(kind, peers)| format!("          {kind} to {peers}")));
    }
    lines.extend(
        environment
            .libraries
            .iter()
            .map(|library| format!("library   {} {} at {}", library.name, library.version, library.path)),
    );
    lines.extend(environment.system.iter().map(|(name, value)| format!("system    {name}: {value}")));
    lines.extend(environment.settings.iter().map(|(name, value)| format!("setting   {name}={value}")));
    lines.extend(environment.warnings.iter().map(|warning| format!("warning   {warning}")));
    lines
}

pub fn cross_checks(checks: &[CrossCheck]) -> Vec<String> {
    let mut lines = vec![String::new(), "cross-checks of a short measurement".to_owned()];
    for CrossCheck { subject, result } in checks {
        match result {
            Agreement::Agree(figures) => lines.push(format!("  ok           {subject}; at worst, {figures}")),
            Agreement::Unchecked(reason) => lines.push(format!("  not checked  {subject}: {reason}")),
            Agreement::Disagree { figures, share: [some, all], advice } => lines.extend([
                format!("  DOUBT        {subject}, in {some} of {all}; at worst, {figures}"),
                format!("               {advice}"),
            ]),
        }
    }
    lines
}

/// Each case of the short measurement.
pub fn figures(look: &Summary) -> Vec<String> {
    let cases = look.cases().iter().map(|case| {
        let result = match &case.status {
            Status::Measured(times) => {
                let rate = case
                    .info
                    .work
                    .bytes
                    .map(|bytes| format!(", {} GB/s", three_digits(bytes.per(times.time()))));
                format!("{}{}", times.time(), rate.unwrap_or_default())
            }
            Status::Skipped(reason) => format!("skipped, {reason}"),
            Status::Failed(failure) => format!("FAILED, {failure}"),
        };
        format!("  {}: {result}", case.info.id)
    });
    [String::new(), "the short measurement".to_owned()].into_iter().chain(cases).collect()
}

pub fn profiles(lab: &Lab, look: &Summary, speeds: Option<&MachineSpeeds>) -> Result<Vec<String>> {
    // Only trying shows whether the library takes ranks that share the only GPU.
    let refusal = look.cases().iter().find_map(|case| match &case.status {
        Status::Skipped(reason) if !case.info.axes.rank_map.is_empty() => Some(reason),
        _ => None,
    });
    let mut lines = Vec::new();
    for &profile in Profile::ALL {
        let selection = Selection { profile: Some(profile), ..Selection::default() };
        let cases = lab.plan(&selection)?;
        let mut reasons = BTreeMap::<_, usize>::new();
        cases
            .iter()
            .filter_map(|case| case.skip.as_ref().or(refusal.filter(|_| case.group.is_some())))
            .for_each(|reason| *reasons.entry(reason).or_default() += 1);
        let runnable = cases.len() - reasons.values().sum::<usize>();
        let time = speeds.map(|speeds| speeds.time_of(lab, profile, &cases));
        let time = time
            .map_or(String::new(), |time| format!(", and `run` should take about {}", HumanDuration(time)));
        lines.extend([
            String::new(),
            format!("profile {profile}: {runnable} of {} can be tried{time}", count(cases.len(), "case")),
        ]);
        lines.extend(reasons.into_iter().map(|(reason, cases)| format!("  {cases:>4} skipped: {reason}")));
        lines.extend(
            lab.omissions(&selection)?
                .iter()
                .map(|omission| format!("      left out: {}", omission.reason())),
        );
    }
    Ok(lines)
}

/// Runs a collective in `mode`, since only trying shows whether the library takes ranks that share a GPU.
/// Returns a line on the result, and whether a case failed.
pub fn try_mode(lab: &Lab, mode: Mode) -> (String, bool) {
    let glob = "reduce_scatter/transport=*/dtype=f32/op=sum/place=out/clock=host".parse();
    let mut selection = Selection {
        profile: Some(Profile::Quick),
        globs: glob.into_iter().collect(),
        ..Selection::default()
    };
    selection.overrides.sizes = vec![Bytes::kib(4)];
    selection.overrides.placement = PlacementRequest { mode: Some(mode), ..PlacementRequest::default() };
    let trial = match try_cases(lab, selection) {
        Ok(trial) => trial,
        Err(error) => return (format!("cannot run: {error}"), false),
    };
    let problem = |transport| {
        let result = trial.cases.iter().find(|result| result.case.id.get("transport") == Some(transport))?;
        match result.overall() {
            Overall::Measured => None,
            Overall::Skipped(reason) => Some(reason.to_owned()),
            Overall::Failed(failure) => Some(format!("FAILED, {failure}")),
        }
    };
    let line = match (problem("ccl"), problem("direct")) {
        (None, None) => "ccl and direct".to_owned(),
        (Some(why), None) => format!("only direct: {why}"),
        (None, Some(why)) => format!("only ccl: {why}"),
        (Some(ccl), Some(direct)) => format!("neither: {ccl}; {direct}"),
    };
    (line, trial.failed().next().is_some())
}
