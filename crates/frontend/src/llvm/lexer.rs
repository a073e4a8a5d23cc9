//! Cuts the text into tokens, one line at a time.

use super::error::{Error, Result};

/// Names and strings have lost their quotes, and keep their escapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token<'a> {
    /// A keyword or a number.
    Word(&'a str),
    /// `%name`
    Local(&'a str),
    /// `@name`
    Global(&'a str),
    /// `!name`, where the name may be empty.
    Metadata(&'a str),
    Text(&'a str),
    Sign(u8),
    EndOfLine,
}

#[derive(Clone, Copy)]
pub struct Lexer<'a> {
    pub current: Token<'a>,
    /// What follows the current token.
    rest: &'a str,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Lexer<'a> {
        let mut lexer = Lexer { current: Token::EndOfLine, rest: text };
        lexer.advance();
        lexer
    }

    /// Gives the current token and moves on, but not past the end of the line.
    pub fn advance(&mut self) -> Token<'a> {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r']);
        while let Some(comment) = self.rest.strip_prefix("/*") {
            let end = comment.find(['/', '\n']).unwrap_or(comment.len());
            self.rest = comment[end..].strip_prefix('/').unwrap_or(&comment[end..]).trim_start_matches(' ');
        }
        let next = match self.rest.bytes().next() {
            None | Some(b'\n' | b';' | 0x80..) => Token::EndOfLine,
            Some(b'"') => Token::Text(self.name()),
            Some(byte) if is_in_word(byte) => Token::Word(self.name()),
            Some(sign) => {
                self.rest = &self.rest[1..];
                match sign {
                    b'%' => Token::Local(self.name()),
                    b'@' => Token::Global(self.name()),
                    b'!' if self.rest.starts_with('"') => Token::Text(self.name()),
                    b'!' => Token::Metadata(self.name()),
                    _ => Token::Sign(sign),
                }
            }
        };
        std::mem::replace(&mut self.current, next)
    }

    fn name(&mut self) -> &'a str {
        let name;
        if let Some(quoted) = self.rest.strip_prefix('"') {
            (name, self.rest) = quoted.split_at(quoted.find(['"', '\n']).unwrap_or(quoted.len()));
            self.rest = self.rest.strip_prefix('"').unwrap_or(self.rest);
        } else {
            (name, self.rest) =
                self.rest.split_at(self.rest.bytes().take_while(|&it| is_in_word(it)).count());
        }
        name
    }

    /// Moves to the first token of the next line, if there is one.
    pub fn next_line(&mut self) -> bool {
        let next = self.rest.split_once('\n');
        *self = Lexer::new(next.map_or("", |(_, rest)| rest));
        next.is_some()
    }

    pub fn take(&mut self, token: Token<'_>) -> bool {
        let is_there = self.current == token;
        if is_there {
            self.advance();
        }
        is_there
    }

    pub fn take_sign(&mut self, sign: u8) -> bool {
        self.take(Token::Sign(sign))
    }

    pub fn take_word(&mut self, word: &str) -> bool {
        self.take(Token::Word(word))
    }

    pub fn expect_sign(&mut self, sign: u8) -> Result<()> {
        if self.take_sign(sign) { Ok(()) } else { Err(self.malformed("other punctuation")) }
    }

    pub fn word(&mut self) -> Result<&'a str> {
        let Token::Word(word) = self.current else { return Err(self.malformed("a word")) };
        self.advance();
        Ok(word)
    }

    pub fn number<T: std::str::FromStr>(&mut self) -> Result<T> {
        self.word()?.parse().map_err(|_| self.malformed("a number"))
    }

    /// Skips a token, and the group in parentheses that follows it.
    pub fn skip(&mut self) {
        self.advance();
        let mut depth = usize::from(self.take_sign(b'('));
        while depth > 0 {
            match self.advance() {
                Token::Sign(b'(') => depth += 1,
                Token::Sign(b')') => depth -= 1,
                Token::EndOfLine => break,
                _ => {}
            }
        }
    }

    #[cold]
    pub fn malformed(&self, expected: &'static str) -> Error {
        let rest: String = self.rest.chars().take_while(|&it| it != '\n').take(60).collect();
        Error::Malformed { expected, found: format!("{:.60}{rest}", format!("{:?}", self.current)) }
    }
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'+' | b'$')
}

/// The bytes of a name or string.
pub fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::with_capacity(text.len()), text.as_bytes());
    let digit = |byte: &u8| char::from(*byte).to_digit(16).unwrap_or(0) as u8;
    loop {
        let byte;
        (byte, rest) = match rest {
            [] => return bytes,
            [b'\\', b'\\', rest @ ..] => (b'\\', rest),
            [b'\\', high, low, rest @ ..] => (digit(high) << 4 | digit(low), rest),
            [byte, rest @ ..] => (*byte, rest),
        };
        bytes.push(byte);
    }
}
