//! Cuts OpenCL C into words and signs, which is enough to find a declaration and change it.

use std::ops::Range;

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a [u8],
    pub start: usize,
    /// Where its directive starts, if it is in one.
    pub directive: Option<usize>,
}

impl Token<'_> {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| word.as_bytes() == self.text)
    }
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Comments are left out, and a string is one token.
pub fn tokens(text: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let (mut at, mut directive) = (0, None);
    std::iter::from_fn(move || {
        loop {
            let (start, rest) = (at, &text[at..]);
            let run = |goes_on: fn(u8) -> bool| rest.iter().take_while(|&&byte| goes_on(byte)).count();
            let (length, is_token) = match rest {
                [] => return None,
                [b'\\', b'\n', ..] => (2, false),
                [b'\\', b'\r', b'\n', ..] => (3, false),
                [b'/', b'/', ..] => (run(|byte| byte != b'\n'), false),
                [b'/', b'*', inside @ ..] => (
                    inside.windows(2).position(|pair| pair == b"*/").map_or(rest.len(), |end| end + 4),
                    false,
                ),
                [b'"' | b'\'', ..] => (quoted_length(rest), true),
                &[first, ..] if is_letter(first) => (run(is_letter), true),
                [first, ..] => (1, !first.is_ascii_whitespace()),
            };
            match rest[0] {
                b'\n' => directive = None,
                b'#' => directive = directive.or(Some(start)),
                _ => {}
            }
            at += length;
            if is_token {
                return Some(Token { text: &rest[..length], start, directive });
            }
        }
    })
}

/// A quote that is never closed, as in `#error don't`, ends with its line.
fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = text.get(at).filter(|&&byte| byte != b'\n') {
        at += if byte == b'\\' { 2 } else { 1 };
        if byte == text[0] {
            break;
        }
    }
    at.min(text.len())
}

/// The tokens outside directives.
pub fn code(text: &[u8]) -> impl Iterator<Item = Token<'_>> {
    tokens(text).filter(|token| token.directive.is_none())
}

/// Replaces ranges that do not overlap. All else stays on its line.
pub fn edited(text: &[u8], mut edits: Vec<(Range<usize>, Vec<u8>)>) -> Vec<u8> {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut done) = (Vec::with_capacity(text.len()), 0);
    for (range, new) in edits {
        result.extend(&text[done..range.start.max(done)]);
        result.extend(new);
        done = range.end.max(done);
    }
    result.extend(&text[done..]);
    result
}
