//! One recording's figures, compared with each other and with the hardware's known rates.
//!
//! On hardware that hiplab has never seen, a believable figure may still be wrong. These are the relations
//! that hold on any healthy machine.

use crate::compare::{CaseSummary, Summary};
use crate::model::{
    BackendKind, Bottleneck, CaseInfo, Clock, Percent, Route, ceiling, grouped, three_digits,
};
use crate::stats;

/// A fan-out must reach this share of the rate that its single links predict.
const LEAST_OF_FAN_OUT: f64 = 0.8;
/// Our kernel must reach this share of the API's rate.
const LEAST_OF_KERNEL: f64 = 0.8;
/// The API must reach this share of our kernel's rate. A copy engine is often somewhat slower than a kernel.
const LEAST_OF_ENGINE: f64 = 0.6;
/// How far the two clocks may lie apart, as a factor.
const MOST_CLOCK_RATIO: f64 = 1.15;
/// Of its line rate, a healthy xGMI link reaches 70 to 80%, and a healthy host link at least 54%.
const LEAST_OF_XGMI: f64 = 0.5;
const LEAST_OF_OTHERS: f64 = 0.4;
/// On a board of four GPUs with no switch, a pair has only a third of each one's links.
const LEAST_OF_NVLINK: f64 = 0.2;
/// A link must reach this share of the median rate of the links like it. Pairs without a direct link differ
/// among themselves.
const LEAST_OF_LIKE_LINKS: f64 = 0.5;
const MOST_OF_A_CEILING: f64 = 1.02;

pub struct CrossCheck {
    pub subject: &'static str,
    pub result: Agreement,
}

#[derive(Debug, PartialEq)]
pub enum Agreement {
    /// All figures agree, and these come nearest to disagreeing.
    Agree(String),
    Disagree {
        /// The figures that disagree the most.
        figures: String,
        /// How many disagree, and of how many.
        share: [usize; 2],
        advice: &'static str,
    },
    /// The check could not be made, for this reason.
    Unchecked(&'static str),
}

/// A case and its rate in GB/s.
#[derive(Clone, Copy)]
struct Figure<'a> {
    info: &'a CaseInfo,
    rate: f64,
}

/// One figure against what it should be.
struct Observation {
    /// The margin is under 1 if the figure disagrees.
    margin: f64,
    figures: String,
}

pub fn cross_checks(summary: &Summary) -> Vec<CrossCheck> {
    let rate_of = |case: &CaseSummary| Some(case.info.work.bytes?.per(case.log_times()?.time()));
    let all: Vec<_> = summary
        .cases()
        .iter()
        .filter_map(|case| Some(Figure { info: &case.info, rate: rate_of(case)? }))
        .collect();
    let by_device: Vec<_> =
        all.iter().copied().filter(|figure| figure.info.clock == Some(Clock::Device)).collect();
    let hardware = &summary.metadata.hardware;
    let clocks = match hardware.backend {
        BackendKind::StandIn => Agreement::Unchecked("the stand-in's device clock is virtual"),
        _ => agreement(
            clocks(&all),
            "nothing was measured by both",
            "Do not trust the cases with clock=device, nor the other checks here.",
        ),
    };
    let ceilings = || by_device.iter().filter_map(|&figure| Some((figure, ceiling(hardware, figure.info)?)));
    let above = ceilings().map(|(figure, (top, what))| {
        against_ceiling(figure, top.0, what, MOST_OF_A_CEILING * top.0 / figure.rate)
    });
    // Of the API and our kernel, the faster shows what the link can do.
    let fastest = ceilings().filter(|(figure, _)| {
        counterpart(&by_device, *figure, "engine").is_none_or(|other| figure.rate >= other.rate)
    });
    let below = fastest.map(|(figure, (top, what))| {
        let least = match figure.link() {
            Some("xgmi") => LEAST_OF_XGMI,
            Some("nvlink") => LEAST_OF_NVLINK,
            _ => LEAST_OF_OTHERS,
        };
        against_ceiling(figure, top.0, what, figure.rate / top.0 / least)
    });
    let (unknown, unpaired) = ("no rate of this hardware is known", "nothing was measured by both");
    let checks = [
        ("the device clock against the host clock", clocks),
        (
            "fan-outs against their single links",
            agreement(
                fan_outs(&by_device),
                "it takes three devices with peer access",
                "Do not take one_to_all, all_to_one and all_to_all for what the links can do. A low GPU_MAX_HW_QUEUES has this effect.",
            ),
        ),
        (
            "each link against those like it",
            agreement(
                like_links(&by_device),
                "it takes three devices with peer access",
                "That link is ailing or busy, and every collective that crosses it is slower too.",
            ),
        ),
        (
            "our kernel against the API",
            agreement(
                engines(&by_device, "kernel", LEAST_OF_KERNEL),
                unpaired,
                "Do not take engine=kernel and transport=direct for what the hardware can do.",
            ),
        ),
        (
            "the API against our kernel",
            agreement(
                engines(&by_device, "api", LEAST_OF_ENGINE),
                unpaired,
                "engine=api shows the limit of a copy engine there, and not that of the link or the memory.",
            ),
        ),
        (
            "the highest rates against the hardware's",
            agreement(
                above.collect(),
                unknown,
                "That cannot be. Do not trust these rates, nor those like them.",
            ),
        ),
        (
            "the lowest rates against the hardware's",
            agreement(
                below.collect(),
                unknown,
                "The hardware is ailing or busy, or hiplab uses it badly. Ask the vendor's own tool before you trust these rates.",
            ),
        ),
    ];
    checks.map(|(subject, result)| CrossCheck { subject, result }).into()
}

fn agreement(observations: Vec<Observation>, if_none: &'static str, advice: &'static str) -> Agreement {
    let share =
        [observations.iter().filter(|observation| observation.margin < 1.0).count(), observations.len()];
    match observations.into_iter().min_by(|a, b| a.margin.total_cmp(&b.margin)) {
        None => Agreement::Unchecked(if_none),
        Some(Observation { figures, .. }) if share[0] == 0 => Agreement::Agree(figures),
        Some(Observation { figures, .. }) => Agreement::Disagree { figures, share, advice },
    }
}

/// The figure whose id differs from that of `own` only in the value of `key`.
fn counterpart<'a>(all: &[Figure<'a>], own: Figure, key: &str) -> Option<Figure<'a>> {
    let rest = |figure: Figure<'_>| -> Vec<String> {
        figure
            .info
            .id
            .segments()
            .filter(|segment| segment.split('=').next() != Some(key))
            .map(str::to_owned)
            .collect()
    };
    let wanted = rest(own);
    all.iter().copied().find(|other| other.info.id != own.info.id && rest(*other) == wanted)
}

impl<'a> Figure<'a> {
    /// The ends of the copy as messages name them: "GPU 0 → 1".
    fn way(self) -> String {
        let ends = self.info.route.map_or([None; 2], |route| [route.from.device, route.to.device]);
        match ends {
            [Some(from), Some(to)] if from == to => format!("within GPU {from}"),
            [Some(from), Some(to)] => format!("GPU {from} → {to}"),
            [Some(from), None] if self.info.work.transfers.is_some() => format!("GPU {from} → all"),
            [Some(from), None] => format!("GPU {from} → host"),
            [None, Some(to)] => format!("host → GPU {to}"),
            [None, None] => self.info.id.to_string(),
        }
    }

    fn link(self) -> Option<&'a str> {
        self.info.facts.get(CaseInfo::LINK).map(String::as_str)
    }

    fn engine(self) -> &'static str {
        if self.info.id.get("engine") == Some("kernel") { "our kernel" } else { "the API" }
    }
}

fn clocks(all: &[Figure]) -> Vec<Observation> {
    // Copies to and from the host vary too much from one moment to the next.
    let steady = all.iter().filter(|figure| figure.info.route.is_some_and(Route::stays_among_devices));
    let observe = |&device: &Figure| {
        let host = counterpart(all, device, "clock")?;
        let [by_device, by_host] = [device.rate, host.rate].map(three_digits);
        Some(Observation {
            margin: MOST_CLOCK_RATIO * (device.rate / host.rate).min(host.rate / device.rate),
            figures: format!(
                "{}: {by_device} GB/s by the device clock, {by_host} by the host's",
                device.way()
            ),
        })
    };
    steady.filter(|figure| figure.info.clock == Some(Clock::Device)).filter_map(observe).collect()
}

fn engines(all: &[Figure], engine: &str, least: f64) -> Vec<Observation> {
    let observe = |&own: &Figure| {
        let other = counterpart(all, own, "engine")?;
        let [rate, others] = [own.rate, other.rate].map(three_digits);
        Some(Observation {
            margin: own.rate / other.rate / least,
            figures: format!(
                "{}: {rate} GB/s by {}, {others} by {}",
                own.way(),
                own.engine(),
                other.engine()
            ),
        })
    };
    let single = all.iter().filter(|figure| figure.info.work.transfers.is_none());
    single.filter(|figure| figure.info.id.get("engine") == Some(engine)).filter_map(observe).collect()
}

/// Compares each link with the median of those like it. This needs no known rate, which partitions and pairs
/// without a direct link lack.
fn like_links(all: &[Figure]) -> Vec<Observation> {
    let pairs = all.iter().filter(|figure| figure.info.id.get("pattern") == Some("pair"));
    let classes = grouped(pairs.map(|&figure| {
        ((figure.engine(), figure.link(), figure.info.facts.get(CaseInfo::LINK_RATE)), figure)
    }));
    let observe_all = |(_, links): (_, Vec<Figure>)| -> Vec<_> {
        let usual = stats::median(links.iter().map(|figure| figure.rate));
        let observe = |figure: &Figure| {
            let [rate, others] = [figure.rate, usual].map(three_digits);
            Observation {
                margin: figure.rate / usual / LEAST_OF_LIKE_LINKS,
                figures: format!(
                    "{} by {}: {rate} GB/s, where most give {others}",
                    figure.way(),
                    figure.engine()
                ),
            }
        };
        links.iter().map(observe).collect()
    };
    classes.into_iter().filter(|(_, links)| links.len() > 2).flat_map(observe_all).collect()
}

/// Where each flow has an xGMI link of its own, all should end with the slowest. Through a switch, or by way
/// of other GPUs, they need only be as fast as one after the other.
fn fan_outs(all: &[Figure]) -> Vec<Observation> {
    let observe = |fan_out: &Figure| {
        let flows = f64::from(fan_out.info.work.transfers?);
        let is_one_of_them = |figure: &&Figure| {
            figure.info.id.get("pattern") == Some("pair")
                && (figure.engine(), figure.info.axes.source) == (fan_out.engine(), fan_out.info.axes.source)
        };
        let singles: Vec<_> = all.iter().filter(is_one_of_them).collect();
        let slowest = singles.iter().map(|figure| figure.rate).reduce(f64::min)?;
        let have_own_links = match fan_out.link() {
            // The driver states no rate for a pair without a direct link, nor for partitions.
            Some("xgmi") if fan_out.info.id.get("stride").is_some() => true,
            Some("xgmi") => {
                let stated = singles
                    .iter()
                    .filter(|figure| figure.info.facts.contains_key(CaseInfo::LINK_RATE))
                    .count();
                stated == 0 || stated == singles.len()
            }
            _ => false,
        };
        let (expected, how) = match have_own_links {
            true => (flows * slowest, "at once"),
            false => (
                singles.len() as f64 / singles.iter().map(|figure| 1.0 / figure.rate).sum::<f64>(),
                "in turn",
            ),
        };
        let [rate, promised] = [fan_out.rate, expected].map(three_digits);
        Some(Observation {
            margin: fan_out.rate / expected / LEAST_OF_FAN_OUT,
            figures: format!(
                "{} by {}: {rate} GB/s, where its {flows} links {how} would give {promised}",
                fan_out.way(),
                fan_out.engine()
            ),
        })
    };
    all.iter()
        .filter(|figure| figure.info.id.get("pattern") == Some("one_to_all"))
        .filter_map(observe)
        .collect()
}

fn against_ceiling(figure: Figure, top: f64, bottleneck: Bottleneck, margin: f64) -> Observation {
    let (share, [rate, top]) = (Percent(figure.rate / top), [figure.rate, top].map(three_digits));
    Observation {
        margin,
        figures: format!("{}: {rate} GB/s, {share} of the {bottleneck}'s {top}", figure.way()),
    }
}
