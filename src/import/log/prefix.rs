//! What CI systems, schedulers, launchers and quoting put before a line.
//!
//! No prefix is known beforehand. Whatever stands before text that only a tool prints is a prefix,
//! and the lines after it lose anything of the same shape: the same characters, with any numbers.

/// Longer text before a landmark is prose that mentions it.
pub const LONGEST: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Token {
    /// Digits, perhaps with a fraction.
    Number,
    Literal(char),
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Shape(Vec<Token>);

/// The first token of `text`, and what follows it. Spaces do not count, since they pad numbers.
fn token(text: &str) -> Option<(Token, &str)> {
    fn after_digits(text: &str) -> Option<&str> {
        let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
        (rest.len() < text.len()).then_some(rest)
    }
    let text = text.trim_start();
    let first = text.chars().next()?;
    Some(match after_digits(text) {
        Some(rest) => (Token::Number, rest.strip_prefix('.').and_then(after_digits).unwrap_or(rest)),
        None => (Token::Literal(first), &text[first.len_utf8()..]),
    })
}

impl Shape {
    fn of(text: &str) -> Self {
        Self(std::iter::successors(token(text), |(_, rest)| token(rest)).map(|(token, _)| token).collect())
    }

    fn strip<'a>(&self, line: &'a str) -> Option<&'a str> {
        self.0.iter().try_fold(line, |rest, &wanted| {
            token(rest).filter(|&(found, _)| found == wanted).map(|(_, rest)| rest)
        })
    }

    /// Like [`Self::strip`], but what is in brackets may change in any way, as `[59s]` does to `[1m0s]`.
    fn strip_loosely<'a>(&self, line: &'a str) -> Option<&'a str> {
        let (mut tokens, mut rest) = (self.0.iter(), line);
        while let Some(&wanted) = tokens.next() {
            (_, rest) = token(rest).filter(|&(found, _)| found == wanted)?;
            let closing = match wanted {
                Token::Literal('[') => ']',
                Token::Literal('<') => '>',
                _ => continue,
            };
            tokens.find(|&&token| token == Token::Literal(closing))?;
            (_, rest) = rest.split_once(closing)?;
        }
        Some(rest)
    }

    /// Whether nothing that a tool prints could have this shape: `[1,0]<stdout>:`, but not `0:`. With
    /// a number before it, that tag would match a row's own figure too.
    fn is_distinctive(&self) -> bool {
        let count = |is: fn(&char) -> bool| {
            self.0.iter().filter(|token| matches!(token, Token::Literal(c) if is(c))).count()
        };
        !self.0.starts_with(&[Token::Number, Token::Literal('[')])
            && count(char::is_ascii_alphabetic) >= 3
            && count(char::is_ascii_punctuation) >= 3
    }

    fn removed_from(&self, line: &str) -> String {
        let (mut kept, mut rest) = (String::with_capacity(line.len()), line);
        while let Some(next) = rest.chars().next() {
            if let Some(after) = self.strip(rest) {
                kept.push(' ');
                rest = after;
                continue;
            }
            // A match never starts within a number, which keeps the search linear.
            let after = match next {
                '0'..='9' => rest.trim_start_matches(|c: char| c.is_ascii_digit()),
                _ => &rest[next.len_utf8()..],
            };
            kept.push_str(&rest[..rest.len() - after.len()]);
            rest = after;
        }
        kept
    }
}

/// The prefix that lines have at this point of a log.
#[derive(Default)]
pub struct Prefix {
    current: Shape,
    /// A line may have more before it than its neighbours, as a logger's first line does.
    previous: Shape,
    /// The end of the prefix that a launcher writes again whenever a program flushes within a line.
    tags: Vec<Shape>,
}

impl Prefix {
    /// Takes `text`, which stood before a landmark, as the current prefix.
    pub fn learn(&mut self, text: &str) {
        let shape = Shape::of(text);
        if shape == self.current {
            return;
        }
        let last_word = text.split_whitespace().next_back().unwrap_or_default();
        let ends = [text, last_word, &last_word[last_word.rfind('[').unwrap_or(0)..]];
        self.tags = ends.into_iter().map(Shape::of).filter(Shape::is_distinctive).collect();
        self.tags.dedup();
        self.previous = if shape.0.is_empty() { Shape::default() } else { std::mem::take(&mut self.current) };
        self.current = shape;
    }

    pub fn strip<'a>(&self, line: &'a str) -> &'a str {
        let previous = || self.previous.strip(line).filter(|_| !self.previous.0.is_empty());
        self.current
            .strip(line)
            .or_else(previous)
            .or_else(|| self.current.strip_loosely(line))
            .unwrap_or(line)
    }

    pub fn without_tags(&self, line: &str) -> String {
        self.tags.iter().fold(line.to_owned(), |line, tag| tag.removed_from(&line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(seen: &str, line: &str) -> String {
        let mut prefix = Prefix::default();
        prefix.learn(seen);
        prefix.without_tags(prefix.strip(line)).trim().to_owned()
    }

    #[test]
    fn numbers_and_padding_may_change_and_nothing_else() {
        assert_eq!(after("2026-03-09T14:20:05.19Z", "2026-03-10T00:00:06Z 8 2 float"), "8 2 float");
        assert_eq!(after(" 9:", "10: 8 2 float"), "8 2 float");
        assert_eq!(after("Output:", "ERROR: no device"), "ERROR: no device");
        assert_eq!(after("0:", "8 2 float"), "8 2 float");
        assert_eq!(after("[59s]", "[1m0s] 8 2 float"), "8 2 float");
        assert_eq!(after("14:20 [3d1]", "14:21 [b73] 8 2 float"), "8 2 float");
        assert_eq!(after("[1,0]<stdout>:", "[1,3]<stderr>:Killed"), "Killed");
    }

    #[test]
    fn a_launchers_tag_goes_from_within_a_line_and_a_bus_address_stays() {
        assert_eq!(
            after("12:00 [1,0]<stdout>:", "12:01 [1,0]<stdout>:sum -1[1,0]<stdout>:5.3"),
            "sum -1 5.3"
        );
        assert_eq!(after("7 [1,0]<stdout>:", "8 [1,0]<stdout>:sum -1[1,0]<stdout>:5.3"), "sum -1 5.3");
        assert_eq!(after("[14:20:05]", "[14:20:06] device 0 [0000:19:00] GPU"), "device 0 [0000:19:00] GPU");
    }
}
