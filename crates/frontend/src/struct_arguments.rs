//! Lets a kernel take a struct that holds pointers, which OpenCL C 2.0 allows and clang 15 refuses.
//!
//! The kernel takes a struct of as many bytes instead, and starts by copying that into a variable of the right type.

use super::tokens::{Token, code, edited};

pub const REFUSAL: &str = "kernel parameters may not contain pointers";

/// Ends the name of a parameter that stands in for another.
const SUFFIX: &str = "__as_bytes";
const QUALIFIERS: [&str; 5] = ["const", "volatile", "private", "__private", "register"];

/// The types that have a stand-in, by its number.
#[derive(Default)]
pub struct StandIns(Vec<String>);

impl StandIns {
    /// `text` has its macros expanded, and `log` has clang's errors at their true lines and columns in it.
    pub fn rewrite(&mut self, text: &[u8], log: &str) -> Vec<u8> {
        let (tokens, mut edits) = (Vec::from_iter(code(text)), Vec::new());
        let ends = text.iter().enumerate().filter(|&(_, &byte)| byte == b'\n').map(|(at, _)| at + 1);
        let lines = Vec::from_iter([0].into_iter().chain(ends));
        let token_at = |error: &str| {
            let mut numbers = error.split(':').skip(1).map(|it| it.parse::<usize>().ok()?.checked_sub(1));
            let start = lines.get(numbers.next()??)? + numbers.next()??;
            Some(tokens.partition_point(|token| token.start < start)).filter(|&at| at < tokens.len())
        };
        for at in log.lines().filter(|line| line.ends_with(REFUSAL)).filter_map(token_at) {
            let Some(Parameter { ty, name, declaration, body }) = Parameter::find(&tokens, at) else {
                continue;
            };
            let bare = spelt(ty.iter().filter(|token| !token.is_any(&QUALIFIERS)));
            let number = self.0.iter().position(|known| *known == bare).unwrap_or(self.0.len());
            let stand_in = stand_in(number);
            if number == self.0.len() {
                let definition = format!(
                    "{stand_in} {{ char bytes[sizeof({bare})]; }} __attribute__((aligned(__alignof__({bare}))));"
                );
                edits.push((declaration..declaration, definition.into()));
                self.0.push(bare.clone());
            }
            edits.push((ty[0].range(), format!("{stand_in} ").into()));
            edits.extend(ty[1..].iter().map(|token| (token.range(), Vec::new())));
            if let Some((name, body)) = name.zip(body) {
                let (own, ty) = (spelt([name]), spelt(ty));
                edits.push((name.range(), format!("{own}{SUFFIX}").into()));
                let copy = format!("{ty} {own} __attribute__((__unused__)) = *({bare} *)&{own}{SUFFIX};");
                edits.push((body..body, copy.into()));
            }
        }
        edited(text, edits)
    }

    /// Gives the arguments their own names and types again, in the metadata of LLVM's text.
    pub fn restore(&self, text: Vec<u8>) -> Vec<u8> {
        if self.0.is_empty() {
            return text;
        }
        let restore_line = |line: &str| {
            let rename = |line: String, (number, ty): (usize, &String)| {
                line.replace(&format!("!\"{}\"", stand_in(number)), &format!("!\"{ty}\""))
            };
            match line.starts_with('!') {
                true => self.0.iter().enumerate().fold(line.replace(&format!("{SUFFIX}\""), "\""), rename),
                false => line.to_owned(),
            }
        };
        String::from_utf8_lossy(&text).split_inclusive('\n').map(restore_line).collect::<String>().into()
    }
}

fn stand_in(number: usize) -> String {
    format!("struct __argument{number}")
}

fn spelt<'a>(tokens: impl IntoIterator<Item = &'a Token<'a>>) -> String {
    Vec::from_iter(tokens.into_iter().map(|token| String::from_utf8_lossy(token.text))).join(" ")
}

struct Parameter<'a> {
    /// Not empty.
    ty: &'a [Token<'a>],
    name: Option<&'a Token<'a>>,
    /// Where the kernel's declaration starts in the text, and where its statements do.
    declaration: usize,
    body: Option<usize>,
}

impl<'a> Parameter<'a> {
    /// Finds the parameter whose name is, or would be, the token at this index.
    fn find(tokens: &'a [Token<'a>], at: usize) -> Option<Parameter<'a>> {
        let before = |end: usize, signs| outside_brackets(tokens, (0..end).rev(), [")", "("], signs);
        let after = |start: usize, signs| outside_brackets(tokens, start..tokens.len(), ["(", ")"], signs);
        let ty = Some(&tokens[before(at, &["(", ","])? + 1..at]).filter(|ty| !ty.is_empty())?;
        let previous = before(before(at, &["("])?, &[";", "}"])?;
        let next = &tokens[after(after(at, &[")"])? + 1, &[";", "{"])?];
        Some(Parameter {
            ty,
            name: Some(&tokens[at]).filter(|token| !token.is_any(&[",", ")"])),
            declaration: tokens[previous].range().end,
            body: (next.text == b"{").then_some(next.range().end),
        })
    }
}

/// The first index with one of the signs, not counting those between a pair of brackets.
fn outside_brackets(
    tokens: &[Token<'_>],
    mut indices: impl Iterator<Item = usize>,
    [open, close]: [&str; 2],
    signs: &[&str],
) -> Option<usize> {
    let mut depth = 0;
    indices.find(|&index| {
        let is_found = depth == 0 && tokens[index].is_any(signs);
        depth += i32::from(tokens[index].is_any(&[open])) - i32::from(tokens[index].is_any(&[close]));
        is_found
    })
}
