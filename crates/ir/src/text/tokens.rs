//! Cuts the IR's text into words and punctuation, and reads operations in the form that `Debug` writes them.

use cranelift_entity::EntityRef;

use crate::{FunctionId, GlobalId, Slot};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct ParseError {
    pub line: usize,
    pub problem: String,
}

/// The rest of one line.
#[derive(Clone, Copy)]
pub struct Tokens<'t> {
    line: usize,
    rest: &'t str,
}

impl<'t> Tokens<'t> {
    /// The lines of a text that hold more than a comment.
    pub fn of_lines(text: &'t str) -> impl Iterator<Item = Tokens<'t>> {
        let lines = text.lines().map(|line| line.split_once(';').map_or(line, |(code, _)| code).trim());
        (1..).zip(lines).filter(|(_, rest)| !rest.is_empty()).map(|(line, rest)| Tokens { line, rest })
    }

    pub fn error(&self, problem: impl Into<String>) -> ParseError {
        ParseError { line: self.line, problem: problem.into() }
    }

    /// The next word or mark. It is empty at the end of the line.
    pub fn peek(&self) -> &'t str {
        let is_mark = |letter: char| "(){},:= ".contains(letter);
        let length = self.rest.find(is_mark).map_or(self.rest.len(), |length| length.max(1));
        &self.rest[..length]
    }

    pub fn take(&mut self) -> &'t str {
        let token = self.peek();
        self.rest = self.rest[token.len()..].trim_start();
        token
    }

    /// Takes the token if it comes next.
    pub fn accept(&mut self, token: &str) -> bool {
        (self.peek() == token).then(|| self.take()).is_some()
    }

    pub fn expect(&mut self, token: &str) -> Result<(), ParseError> {
        let wanted = if token.is_empty() { "the end of the line" } else { token };
        self.accept(token)
            .then_some(())
            .ok_or_else(|| self.error(format!("expected {wanted} at `{}`", self.rest)))
    }

    /// Reads items that are separated by commas, up to and including the token `end`.
    pub fn list<T>(
        &mut self,
        end: &str,
        mut item: impl FnMut(&mut Self) -> Result<T, ParseError>,
    ) -> Result<Vec<T>, ParseError> {
        let mut items = Vec::new();
        while !self.accept(end) {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads a `T` if one comes next, and otherwise nothing.
    pub fn attempt<T: FromText>(&mut self) -> Option<T> {
        let mut rest = *self;
        T::from_text(&mut rest).ok().inspect(|_| *self = rest)
    }
}

/// Reads what `Debug` writes. It can be derived.
pub trait FromText: Sized {
    fn from_text(tokens: &mut Tokens<'_>) -> Result<Self, ParseError>;
}

macro_rules! from_one_token {
    ($($ty:ty: $read:expr;)*) => {$(
        impl FromText for $ty {
            fn from_text(tokens: &mut Tokens<'_>) -> Result<$ty, ParseError> {
                let (token, read): (_, fn(&str) -> Option<$ty>) = (tokens.take(), $read);
                read(token).ok_or_else(|| tokens.error(format!("`{token}` is no {}", stringify!($ty))))
            }
        }
    )*};
}

fn numbered<E: EntityRef>(token: &str, prefix: &str) -> Option<E> {
    token.strip_prefix(prefix)?.parse::<u16>().ok().map(|number| E::new(number.into()))
}

from_one_token! {
    bool: |token| token.parse().ok();
    u8: |token| token.parse().ok();
    u16: |token| token.parse().ok();
    u32: |token| token.parse().ok();
    u64: |token| token.parse().ok();
    Slot: |token| numbered(token, "slot");
    GlobalId: |token| numbered(token, "global");
    FunctionId: |token| numbered(token, "fn");
}
