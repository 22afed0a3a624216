//! Names for people, such as "Uploads from pinned memory, one thread".
//!
//! A title is made from an id alone. So recordings of any age have titles, and so does any part of
//! an id, such as the axes that the cases of a finding share.

mod axes;
mod suites;
#[cfg(test)]
mod tests;
mod tools;

use axes::Wording;

use super::{BackendKind, CaseInfo, Hardware, capitalized, grouped, listed};

/// A title for several kinds of work names up to this many of them.
const MOST_KINDS: usize = 3;

/// Turns ids into titles, in the terms of one kind of hardware.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Titles {
    device: &'static str,
    library: &'static str,
}

impl Default for Titles {
    fn default() -> Self {
        Self { device: "GPU", library: "the library" }
    }
}

/// The segments of an id that its title does not cover yet.
struct Segments<'a>(Vec<&'a str>);

impl<'a> Segments<'a> {
    fn get(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find_map(|segment| segment.strip_prefix(key)?.strip_prefix('='))
    }

    /// Removes the axis `key` if `word` has words for its value.
    fn take_as<T>(&mut self, key: &str, word: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let value = self.get(key)?;
        let words = word(value)?;
        self.0.retain(|segment| segment.split_once('=') != Some((key, value)));
        Some(words)
    }

    fn take(&mut self, key: &str) -> Option<&'a str> {
        self.take_as(key, Some)
    }

    /// Removes the axis `key` if its value is in `table`, and gives the words beside that value.
    fn look_up(&mut self, key: &str, table: &[(&str, &'static str)]) -> Option<&'static str> {
        self.take_as(key, |value| table.iter().find(|(known, _)| *known == value).map(|(_, words)| *words))
    }
}

impl Titles {
    pub fn new(hardware: &Hardware) -> Self {
        match hardware.backend {
            BackendKind::Amd | BackendKind::StandIn => Self { library: "RCCL", ..Self::default() },
            BackendKind::Nvidia => Self { library: "NCCL", ..Self::default() },
            BackendKind::Host => Self { device: "device", ..Self::default() },
            BackendKind::Imported => Self::default(),
        }
    }

    /// "GPU", or "device" where the hardware is not one.
    pub fn device(self) -> &'static str {
        self.device
    }

    /// The title of a case's series, with the case's size.
    pub fn case(self, case: &CaseInfo) -> String {
        let size = case.axes.size.map_or(String::new(), |size| format!(", {}", size.rounded()));
        self.series(case.series()) + &size
    }

    /// The title of a series. `name` is an id without its size, and may lack other axes too.
    pub fn series(self, name: &str) -> String {
        let (work, rest) = self.work(name.split('/'));
        capitalized(&work) + &self.qualifiers(rest, &[])
    }

    /// The heading under which a series is listed: its suite or, for another tool, its test.
    pub fn group(self, name: &str) -> String {
        let mut segments = name.split('/');
        let suite = segments.next().unwrap_or_default();
        let heading = suites::heading(suite).map(str::to_owned).or_else(|| tools::heading(suite, segments));
        // Tools that name cases with one word have no suites.
        heading.unwrap_or_else(|| if name.contains('/') { self.series(suite) } else { "Cases".to_owned() })
    }

    /// A title for what several series have in common. An axis among `telling` is named even where it has its
    /// usual value, since that value sets these series apart. The axes of `left_out` are not named.
    pub fn shared<'a>(self, names: &[&'a str], telling: &[&str], left_out: &[&str]) -> String {
        let key = |segment: &'_ str| segment.split_once('=').map(|(key, _)| key.to_owned());
        let is_shared = |segment: &str| names.iter().all(|name| name.split('/').any(|own| own == segment));
        let is_kept = |segment: &str| {
            is_shared(segment) && key(segment).is_none_or(|key| !left_out.contains(&key.as_str()))
        };
        let first = names.first().copied().unwrap_or_default();
        let shared: Vec<_> = first.split('/').filter(|segment| is_kept(segment)).collect();
        // Each try names the kinds of work more broadly than the one before.
        for keys in [&suites::KINDS[..], &["collective"]] {
            let work = |name: &&'a str| {
                let names_the_work = |(position, segment): &(usize, &str)| {
                    *position == 0
                        || shared.contains(segment)
                        || key(segment).map_or(*position == 1 && keys.len() > 1, |key| keys.contains(&&*key))
                };
                self.work(name.split('/').enumerate().filter(names_the_work).map(|(_, segment)| segment))
            };
            let kinds = grouped(names.iter().map(work).map(|(work, rest)| (work, rest.0)));
            if (1..=MOST_KINDS).contains(&kinds.len()) {
                let rests = || kinds.iter().flat_map(|(_, rests)| rests);
                let is_common = |it: &&str| shared.contains(it) || rests().all(|rest| rest.contains(it));
                let left = kinds.iter().flat_map(|(_, rests)| rests[0].iter().copied()).filter(is_common);
                let rest = Segments(grouped(left.map(|it| (it, ()))).into_iter().map(|(it, _)| it).collect());
                let works = listed(kinds.iter().map(|(work, _)| work.as_str()));
                return capitalized(&works) + &self.qualifiers(rest, telling);
            }
        }
        let suites = grouped(names.iter().map(|name| (self.group(name), ()))).len();
        let are_collectives = names.iter().all(|name| suites::is_a_collective(name));
        let work = match suites {
            1 => format!("Work of {} kinds", names.len()),
            _ if are_collectives => format!("{suites} collectives"),
            _ => format!("Work in {suites} suites"),
        };
        let rest = shared.into_iter().filter(|segment| segment.contains('=')).collect();
        work + &self.qualifiers(Segments(rest), telling)
    }

    /// What sets one of several methods apart, such as "by RCCL, native call". Usual values are worded too.
    pub fn method(self, segments: &[&str]) -> String {
        let words = self.qualifiers(Segments(segments.to_vec()), segments);
        capitalized(words.trim_start_matches([',', ' ']))
    }

    /// The name of the work, as it would stand within a sentence, and the segments that it does not cover.
    fn work<'a>(self, mut segments: impl Iterator<Item = &'a str>) -> (String, Segments<'a>) {
        let suite = segments.next().unwrap_or_default();
        let mut rest = Segments(segments.collect());
        let work = suites::work(self, suite, &mut rest).or_else(|| tools::work(self, suite, &mut rest));
        (work.unwrap_or_else(|| spaced(suite)), rest)
    }

    /// The text that follows the work. An axis at its usual value is worded only if it is among `telling`.
    fn qualifiers(self, mut rest: Segments, telling: &[&str]) -> String {
        let mut text = axes::attached(self, &mut rest);
        for segment in rest.0 {
            match axes::wording(self, segment) {
                Wording::Usual(_) if !telling.contains(&segment) => {}
                Wording::Usual(words) | Wording::Notable(words) => text.extend([", ", &words]),
            }
        }
        text
    }
}

/// A name in lower case loses its underscores. Any other is its author's spelling, and stays.
fn spaced(name: &str) -> String {
    let is_snake_case = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_');
    if is_snake_case { name.replace('_', " ") } else { name.to_owned() }
}
