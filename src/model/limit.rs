//! What an operator states that a node must reach.

use std::fmt;
use std::str::FromStr;

use super::{CaseInfo, IdGlob, Nanos};

/// A rate in GB/s (10^9), which is also bytes a nanosecond.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Rate(pub f64);

/// Parses a positive number with one of `units`, and converts it to the unit whose scale is 1.
fn quantity(text: &str, units: &[(&str, f64)], example: &str) -> Result<f64, String> {
    let text = text.trim();
    let number = text.trim_end_matches(|c: char| c.is_alphabetic() || c == '/');
    let (number, unit) = (number.trim_end(), &text[number.len()..]);
    let Some((_, scale)) = units.iter().find(|(name, _)| *name == unit) else {
        let names: Vec<_> = units.iter().map(|(name, _)| *name).collect();
        return Err(format!("`{text}` needs one of the units {}, like \"{example}\"", names.join(", ")));
    };
    match number.parse::<f64>().map(|number| number * scale) {
        Ok(value) if (1e-9..=1e15).contains(&value) => Ok(value),
        _ if number.contains(',') => Err(format!(
            "in `{text}`, a comma could be a decimal point or divide thousands; write it like \"{example}\""
        )),
        _ => Err(format!("`{text}` is not a positive number with a unit, like \"{example}\"")),
    }
}

impl FromStr for Rate {
    type Err = String;

    /// Units are case-sensitive, since Gb/s is an eighth of GB/s.
    fn from_str(text: &str) -> Result<Self, String> {
        const GIB: f64 = (1u64 << 30) as f64 / 1e9;
        let units = [
            ("GB/s", 1.0),
            ("MB/s", 1e-3),
            ("TB/s", 1e3),
            ("GiB/s", GIB),
            ("MiB/s", GIB / 1024.0),
            ("Gb/s", 0.125),
            ("Gbit/s", 0.125),
        ];
        quantity(text, &units, "45.5 GB/s").map(Self)
    }
}

impl FromStr for Nanos {
    type Err = String;

    /// Both the micro sign and the Greek letter mu are accepted, since keyboards give either.
    fn from_str(text: &str) -> Result<Self, String> {
        let units = [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("ms", 1e6), ("s", 1e9)];
        quantity(&text.replace('\u{3bc}', "µ"), &units, "20.5 us").map(Self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    /// The least rate of the useful bytes, which for a collective is algbw.
    MinRate(Rate),
    MinBusRate(Rate),
    MaxTime(Nanos),
}

impl Bound {
    /// The most time that `case` may take, or `None` if it has no figure of this kind.
    pub fn most_time(self, case: &CaseInfo) -> Option<Nanos> {
        let bytes = || Some(case.work.bytes?.0 as f64).filter(|&bytes| bytes > 0.0);
        match self {
            Self::MinRate(rate) => Some(Nanos(bytes()? / rate.0)),
            Self::MinBusRate(rate) => {
                Some(Nanos(bytes()? * case.work.bus_factor.filter(|&factor| factor > 0.0)? / rate.0))
            }
            Self::MaxTime(time) => Some(time),
        }
    }

    /// The bound of this kind that `case` just meets if it takes `time`.
    pub fn reached(self, case: &CaseInfo, time: Nanos) -> Option<Self> {
        let share = self.most_time(case)?.0 / time.0;
        Some(match self {
            Self::MinRate(rate) => Self::MinRate(Rate(rate.0 * share)),
            Self::MinBusRate(rate) => Self::MinBusRate(Rate(rate.0 * share)),
            Self::MaxTime(_) => Self::MaxTime(time),
        })
    }

    /// The bound's key in a file of limits.
    pub fn key(self) -> &'static str {
        match self {
            Self::MinRate(_) => "min",
            Self::MinBusRate(_) => "min_busbw",
            Self::MaxTime(_) => "max",
        }
    }

    /// "45 GB/s" or "20 us", as a file of limits has it. Four digits show a miss that three would round away.
    pub fn value(self) -> String {
        let (value, unit) = match self {
            Self::MinRate(rate) | Self::MinBusRate(rate) => (rate.0, "GB/s"),
            Self::MaxTime(time) if time.0 >= 1e6 => (time.0 / 1e6, "ms"),
            Self::MaxTime(time) => (time.0 / 1e3, "us"),
        };
        format!("{} {unit}", format!("{value:.3e}").parse().unwrap_or(value))
    }

    /// Like [`Self::value`], but if `case` is a collective, a rate is labelled busbw or algbw.
    pub fn labelled(self, case: &CaseInfo) -> String {
        let label = match self {
            Self::MinBusRate(_) => "busbw ",
            Self::MinRate(_) if case.work.bus_factor.is_some() => "algbw ",
            Self::MinRate(_) | Self::MaxTime(_) => "",
        };
        format!("{label}{}", self.value())
    }
}

/// "at least busbw 330 GB/s"
impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self {
            Self::MinRate(_) => "at least",
            Self::MinBusRate(_) => "at least busbw",
            Self::MaxTime(_) => "at most",
        };
        write!(f, "{words} {}", self.value())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub cases: IdGlob,
    pub bound: Bound,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Bytes, CaseId};

    #[test]
    fn units_are_exact_and_doubtful_spellings_are_refused() {
        let rates =
            [("45GB/s", 45.0), (" 1.5\u{a0}TB/s", 1500.0), ("400 Gb/s", 50.0), ("1 GiB/s", 1.073_741_824)];
        rates.into_iter().for_each(|(text, rate)| assert_eq!(text.parse(), Ok(Rate(rate)), "{text}"));
        for text in ["20 us", "20µs", "20 \u{3bc}s", "0.02 ms", "2e4 ns"] {
            assert_eq!(text.parse(), Ok(Nanos(20_000.0)), "{text}");
        }
        for text in ["45", "45 gb/s", "45,5 GB/s", "0 GB/s", "-1 GB/s", "nan GB/s", "inf GB/s", "20 us", ""] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }

    #[test]
    fn busbw_needs_a_bus_factor() {
        let mut case = CaseInfo::named(CaseId::new("a"));
        case.work.bytes = Some(Bytes(1000));
        let (plain, bus) = (Bound::MinRate(Rate(10.0)), Bound::MinBusRate(Rate(10.0)));
        assert_eq!([plain, bus].map(|bound| bound.most_time(&case)), [Some(Nanos(100.0)), None]);
        case.work.bus_factor = Some(1.75);
        assert_eq!(bus.most_time(&case), Some(Nanos(175.0)));
        assert_eq!(bus.reached(&case, Nanos(350.0)).unwrap().to_string(), "at least busbw 5 GB/s");
    }
}
