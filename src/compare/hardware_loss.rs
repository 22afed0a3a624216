//! GPUs and links that a machine had, and no longer has. A new baseline would accept that fault.

use std::collections::HashMap;

use super::case_comparison::CaseComparison;
use super::error_budget::TestFamily;
use super::reason::{HardwareLoss, Reason};
use super::test_result::TestResult;
use super::verdict::CaseVerdict;
use crate::model::{CaseId, CaseInfo, Link, LinkKind, Percent, Recording};

const GPUS_ID: &str = "hardware/gpus";
const LINKS_ID: &str = "hardware/links";

/// What the head's machine has lost since it made `base`.
pub fn find_hardware_loss(base: &Recording, head: &Recording) -> Option<HardwareLoss> {
    // A machine's id is made of its GPUs, so one that lost a GPU has only its name left.
    let is_same_machine = base.machine.id == head.machine.id || base.machine.name == head.machine.name;
    find_deficit(base, head).filter(|_| is_same_machine && head.machine.name != "unknown")
}

/// A missing case that stands for `loss`.
pub fn build_missing_case(loss: HardwareLoss) -> CaseComparison {
    let id = CaseId::new(if matches!(loss, HardwareLoss::Gpus { .. }) { GPUS_ID } else { LINKS_ID });
    let missing = TestResult::new(TestFamily::Time, CaseVerdict::Missing, Percent(0.0), [None, None]);
    let time = TestResult { reason: Some(Reason::HardwareLoss(loss)), ..missing };
    CaseComparison {
        info: CaseInfo::named(id).into(),
        source: None,
        absence: None,
        time,
        metrics: Vec::new(),
    }
}

pub fn is_hardware_loss(id: &CaseId) -> bool {
    [GPUS_ID, LINKS_ID].contains(&id.as_str())
}

/// How the head's hardware is less than the base's, of the same kind. A choice of devices is no deficit.
pub fn find_deficit(base: &Recording, head: &Recording) -> Option<HardwareLoss> {
    let (then, now) = (&base.hardware, &head.hardware);
    let [visible_then, visible_now] = [base, head].map(|side| -> Vec<_> {
        side.environment.settings.iter().filter(|(name, _)| name.ends_with("_VISIBLE_DEVICES")).collect()
    });
    let is_same_kind =
        (then.backend, &then.model, &then.partition) == (now.backend, &now.model, &now.partition);
    if !is_same_kind || visible_then != visible_now && base.machine.id != head.machine.id {
        return None;
    }
    if then.devices != now.devices {
        let (base_count, head_count) = (then.physical_count(), now.physical_count());
        return (head_count < base_count && head.selection.devices.is_empty())
            .then_some(HardwareLoss::Gpus { base_count, head_count });
    }
    let links: HashMap<_, _> = now.links.iter().map(|link| ((link.source, link.destination), link)).collect();
    let check_link = |old: &Link| {
        let new = links.get(&(old.source, old.destination)).copied();
        let is_direct = |link: &Link| matches!(link.kind, LinkKind::Xgmi | LinkKind::Nvlink);
        let is_lost =
            new.is_none_or(|new| old.peer_capable && !new.peer_capable || is_direct(old) && !is_direct(new));
        is_lost.then(|| (*old, new.copied()))
    };
    let lost: Vec<_> = then.links.iter().filter_map(check_link).collect();
    (!lost.is_empty()).then_some(HardwareLoss::Links(lost))
}
