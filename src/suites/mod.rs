//! What is measured. Each suite plans its cases from data alone, and says how to set one up,
//! time a batch of it and check the result. Nothing here knows Criterion or processes.

mod allocating;
mod buffer;
mod chain;
mod collectives;
mod context;
mod controls;
pub mod custom;
mod device_clock;
mod graphs;
mod memory;
mod multithreaded;
mod ordering;
mod overlap;
mod peer_copy;
mod planner;
mod pool;
mod probe;
mod rank_sync;
mod ranks;
mod runtime;
mod scan;
mod soak;
mod stream_memcpy;
mod tailoring;
mod thread_group;
mod timer;
mod transfer;
mod window;
mod workload;

use std::collections::HashSet;

pub use context::{SetupContext, SetupInfo};
use planner::Planner;
pub use planner::{Case, Precedence};
pub use probe::Probe;
pub use tailoring::Omission;
use tailoring::Scope;
pub use workload::{Timing, Workload};

use crate::backend::Platform;
use crate::model::{ControlKind, IdGlob, Profile, ProfileCases, Selection, near_miss};

/// Declares a suite's cases. Fails, with a message for the user, if an override cannot be met.
type Plan = fn(&mut Planner) -> Result<(), String>;

/// The one registry, behind `list`, `verify`, `run` and `cargo bench`.
const SUITES: [Plan; 11] = [
    peer_copy::plan,
    stream_memcpy::plan,
    collectives::reduce_scatter::plan,
    collectives::scatter::plan,
    collectives::common::plan,
    window::plan,
    memory::plan,
    runtime::plan,
    overlap::plan,
    ordering::plan,
    custom::plan,
];

/// The cases that `selection` asks for on `platform`, in a fixed order. The parent and its workers
/// each call this, and get the same list. Asking for nothing that exists is an error.
pub fn plan(platform: &Platform, selection: &Selection) -> Result<Vec<Case>, String> {
    Ok(plan_to_record(platform, selection)?.0)
}

/// Like [`plan`], but also returns `selection` with the globs of what the plan leaves out, and of what is
/// asked for nevertheless.
pub fn plan_to_record(platform: &Platform, selection: &Selection) -> Result<(Vec<Case>, Selection), String> {
    let mut cases = all_cases(platform, selection, Scope::Tailored)?;
    let left_out: Vec<_> = omissions(platform, selection)?.into_iter().flat_map(Omission::globs).collect();
    let beyond_plan = if left_out.is_empty() { Vec::new() } else { beyond_plan(selection, &cases)? };
    cases.extend(asked_for_though_left_out(platform, selection, &cases, &beyond_plan)?);
    let profile = selection.profile.map_or(String::new(), |profile| format!(" in the {profile} profile"));
    let profile = match selection.overrides.placement.seats[..] {
        [] => profile,
        _ => profile + " that runs across processes (those of transport=ccl do)",
    };
    if let Some(glob) =
        selection.globs.iter().find(|glob| !cases.iter().any(|case| glob.matches(&case.info.id)))
    {
        return Err(format!(
            "no case{profile} matches `{}`.{} `hiplab list` shows the ids",
            glob.as_str(),
            larger_profile(platform, selection, glob).unwrap_or_else(|| advice(glob, &cases))
        ));
    }
    cases.retain(|case| selection.admits(&case.info.id));
    if cases.is_empty() {
        return Err(format!("no case{profile} matches the filter. `hiplab list` shows the ids"));
    }
    Ok((cases, Selection { left_out, beyond_plan, ..selection.clone() }))
}

/// Which of the cases of `selection` each smaller profile has.
pub fn plan_smaller_profiles(platform: &Platform, selection: &Selection) -> ProfileCases {
    let list_cases = |&profile: &Profile| {
        let selection = Selection { profile: Some(profile), ..selection.clone() };
        // A profile that cannot meet the overrides has no cases.
        let cases = all_cases(platform, &selection, Scope::Tailored).unwrap_or_default();
        (profile, cases.into_iter().map(|case| case.info.id).filter(|id| selection.admits(id)).collect())
    };
    ProfileCases::new(
        Profile::ALL.iter().filter(|&&profile| Some(profile) < selection.profile).map(list_cases),
    )
}

/// What the plan leaves out on this machine.
pub fn omissions(platform: &Platform, selection: &Selection) -> Result<Vec<Omission>, String> {
    Ok(Planner::new(platform, selection, Scope::Tailored)?.omissions())
}

/// The globs that are tried on the complete plan, since they match none of the `tailored` cases. If the whole
/// selection matches none, that is `*`.
fn beyond_plan(selection: &Selection, tailored: &[Case]) -> Result<Vec<IdGlob>, String> {
    let ids = || tailored.iter().map(|case| &case.info.id);
    Ok(if ids().any(|id| selection.admits(id)) {
        selection.globs.iter().filter(|glob| !ids().any(|id| glob.matches(id))).cloned().collect()
    } else {
        vec!["*".parse()?]
    })
}

fn asked_for_though_left_out(
    platform: &Platform,
    selection: &Selection,
    tailored: &[Case],
    globs: &[IdGlob],
) -> Result<Vec<Case>, String> {
    if globs.is_empty() {
        return Ok(Vec::new());
    }
    let planned: HashSet<_> = tailored.iter().map(|case| &case.info.id).collect();
    let mut cases = all_cases(platform, selection, Scope::Complete)?;
    cases.retain(|Case { info, .. }| {
        !planned.contains(&info.id) && globs.iter().any(|glob| glob.matches(&info.id))
    });
    Ok(cases)
}

/// All cases of the profile, before the globs and the filter choose among them.
fn all_cases(platform: &Platform, selection: &Selection, scope: Scope) -> Result<Vec<Case>, String> {
    let mut planner = Planner::new(platform, selection, scope)?;
    SUITES.iter().try_for_each(|plan| plan(&mut planner))?;
    Ok(planner.finish())
}

/// The controls of every run. No glob selects or leaves out any.
pub fn controls(platform: &Platform, selection: &Selection) -> Result<Vec<(ControlKind, Case)>, String> {
    Ok(controls::plan(&Planner::new(platform, selection, Scope::Tailored)?))
}

/// A sentence that names the smallest profile in which `glob` has a case.
fn larger_profile(platform: &Platform, selection: &Selection, glob: &IdGlob) -> Option<String> {
    let has_one = |&&profile: &&Profile| {
        let selection = Selection { profile: Some(profile), ..selection.clone() };
        [Scope::Tailored, Scope::Complete].into_iter().any(|scope| {
            all_cases(platform, &selection, scope)
                .is_ok_and(|cases| cases.iter().any(|case| glob.matches(&case.info.id)))
        })
    };
    Profile::ALL.iter().find(has_one).map(|profile| format!(" `--profile {profile}` has such a case."))
}

/// A guess at what a glob that matches nothing was meant to be.
fn advice(glob: &IdGlob, cases: &[Case]) -> String {
    if glob.as_str().contains("scan") && !cases.iter().any(|case| case.info.is_scan) {
        return " There is no scan where --sizes chooses the sizes.".into();
    }
    let ids = || cases.iter().map(|case| &case.info.id);
    // rccl-tests names a collective's program `scatter_perf`, and people write `all_to_all` or `allreduce`.
    let letters = |name: &str| name.trim_end_matches("_perf").replace(['_', '-'], "").to_lowercase();
    if let Some(id) = ids().find(|id| letters(id.suite()) == letters(glob.as_str())) {
        return format!(" Did you mean `{}`?", id.suite());
    }
    let anywhere = format!("*{}*", glob.as_str().trim_matches('*'));
    if anywhere.parse::<IdGlob>().is_ok_and(|wider| ids().any(|id| wider.matches(id))) {
        return format!(" Did you mean `{anywhere}`?");
    }
    let words: std::collections::BTreeSet<_> =
        ids().flat_map(|id| id.segments().chain(id.as_str().split(['/', '=']))).collect();
    let mut typed = glob.as_str().split(['/', '*']).map(|word| word.trim_matches('='));
    match typed.find(|word| !word.is_empty() && !words.contains(word)) {
        Some(word) if word.starts_with("size=") => " `--sizes` chooses other sizes.".into(),
        unknown => unknown.map_or_else(String::new, |word| near_miss(word, words.iter().copied())),
    }
}
