//! Seeded damage to every sample. `HIPLAB_FUZZ_ROUNDS` lengthens the search.

use std::panic::catch_unwind;

use fastrand::Rng;

use super::{SAMPLES, import};
use crate::store::parse_recording;

const ODD_WORDS: [&str; 24] = [
    "",
    "0",
    "-1",
    "0.00",
    "1e999",
    "1e-320",
    "nan",
    "inf",
    "N/A",
    "4294967295",
    "18446744073709551615",
    "99999999999999999999999",
    "é",
    "│",
    "\u{1f600}",
    "{",
    "[",
    "}]",
    "\"",
    "\\",
    "null",
    "/",
    "->",
    "\n",
];

/// Words, and each character between them.
fn tokens(text: &str) -> Vec<&str> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '.' || c == '_';
    let pieces = text.split_inclusive(|c| !is_in_word(c));
    let halves = pieces.map(|piece| piece.split_at(piece.trim_end_matches(|c| !is_in_word(c)).len()));
    halves.flat_map(|(word, mark)| [word, mark]).filter(|token| !token.is_empty()).collect()
}

fn damaged(text: &str, random: &mut Rng) -> String {
    let other = &SAMPLES[random.usize(..SAMPLES.len())].text;
    let (mut pieces, foreign) = match random.bool() {
        true => (tokens(text), tokens(other)),
        false => (text.split_inclusive('\n').collect(), other.split_inclusive('\n').collect()),
    };
    for _ in 0..random.usize(1..6) {
        let filled: Vec<_> = (0..pieces.len()).filter(|&at| !pieces[at].trim().is_empty()).collect();
        let [Some(&at), Some(&second)] = [(); 2].map(|()| random.choice(&filled)) else { break };
        match random.usize(..8) {
            0 => drop(pieces.remove(at)),
            1 => pieces.swap(at, second),
            2 => pieces.insert(at, pieces[second]),
            3 => pieces.insert(at, foreign[random.usize(..foreign.len())]),
            4 => pieces.truncate(at),
            _ => pieces[at] = ODD_WORDS[random.usize(..ODD_WORDS.len())],
        }
    }
    pieces.concat()
}

#[test]
fn damage_gives_an_error_or_a_recording_that_opens() {
    let rounds = std::env::var("HIPLAB_FUZZ_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap());
    let (mut random, mut read) = (Rng::with_seed(1), 0);
    for sample in SAMPLES.iter().cycle().take(rounds * SAMPLES.len()) {
        let text = damaged(&sample.text, &mut random);
        let Ok(imported) = catch_unwind(|| import(&text)) else { panic!("a reader panics on\n{text}") };
        if let Ok(recording) = imported {
            let stored = serde_json::to_string(&recording).unwrap();
            parse_recording(&stored).unwrap_or_else(|error| panic!("{error:#}, in the import of\n{text}"));
            read += 1;
        }
    }
    assert!(3 * read > rounds * SAMPLES.len(), "too little of the damage reaches the readers");
}

/// Work that grew with the square of these sizes would not end.
#[test]
fn long_repetitions_come_to_an_end() {
    let start = SAMPLES.iter().find(|sample| sample.name == "mpi-tags-in-rows.log").unwrap();
    let whole = import(&start.text).unwrap().cases.len();
    for piece in ["{", "[\n", "{\n", "{\"a\":1}", "1", "1 ", "1.5 2.5\n", "\n", "[1,", "a:1:1 ", "\x1b["] {
        let text = format!("{}{}", start.text, piece.repeat(200_000));
        assert!(import(&text).map_or(true, |recording| recording.cases.len() == whole), "{piece}");
    }
}
