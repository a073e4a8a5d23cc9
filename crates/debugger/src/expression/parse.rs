//! Reads an expression.

use std::sync::Arc;

use weftcl_ir::debug::{DebugInfo, NumberKind, NumberType, SourceType};

use super::Number;
use super::types::{SPACES, type_named};
use crate::Result;

/// It bounds the recursion too.
const MAX_TOKENS: usize = 400;

/// From the loosest to the tightest. `a@n` is gdb's: the array of `n` values that starts with `a`.
const LEVELS: [&[&str]; 11] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<=", ">=", "<", ">"],
    &["<<", ">>"],
    &["@"],
    &["+", "-"],
    &["*", "/", "%"],
];
const LONG_SIGNS: [&str; 11] = ["||", "&&", "==", "!=", "<=", ">=", "<<", ">>", "->", "++", "--"];

#[derive(Debug)]
pub enum Expression {
    Constant(Number),
    Name(String),
    Unary(&'static str, Box<Expression>),
    Binary(&'static str, Box<[Expression; 2]>),
    Choice(Box<[Expression; 3]>),
    Index(Box<[Expression; 2]>),
    /// Also a swizzle.
    Member(Box<Expression>, String),
    /// Only a vector literal has more than one operand.
    Cast(SourceType, Vec<Expression>),
    Call(String, Vec<Expression>),
}

struct Parser<'a> {
    tokens: &'a [&'a str],
    info: &'a DebugInfo,
}

impl Expression {
    pub fn parse(text: &str, info: &DebugInfo) -> Result<Expression> {
        let tokens = tokens(text)?;
        let mut parser = Parser { tokens: &tokens, info };
        let expression = parser.choice()?;
        if parser.tokens.is_empty() { Ok(expression) } else { Err(parser.unexpected()) }
    }
}

fn tokens(mut text: &str) -> Result<Vec<&str>> {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut tokens = Vec::new();
    while let Some(first) = text.trim_start().chars().next() {
        text = text.trim_start();
        let end =
            |is_inside: &mut dyn FnMut(char) -> bool| text.find(|it| !is_inside(it)).unwrap_or(text.len());
        let length = if text.strip_prefix('.').unwrap_or(text).starts_with(|it: char| it.is_ascii_digit()) {
            let (exponent, mut last) = (if text.starts_with("0x") { 'p' } else { 'e' }, ' ');
            end(&mut |letter| {
                let before = std::mem::replace(&mut last, letter.to_ascii_lowercase());
                is_in_word(letter) || letter == '.' || before == exponent && "+-".contains(letter)
            })
        } else if is_in_word(first) {
            end(&mut |letter| is_in_word(letter))
        } else if first == '\'' {
            text[1..].find('\'').map_or(text.len(), |at| at + 2)
        } else {
            LONG_SIGNS.iter().find(|sign| text.starts_with(**sign)).map_or(first.len_utf8(), |_| 2)
        };
        tokens.push(&text[..length]);
        text = &text[length..];
        if tokens.len() > MAX_TOKENS {
            return Err(format!("an expression may have up to {MAX_TOKENS} tokens"));
        }
    }
    Ok(tokens)
}

fn constant(token: &str) -> Option<Number> {
    if let [b'\'', letter, b'\''] = token.as_bytes() {
        return Some(Number::of_integer(Number::INT, (*letter).into()));
    }
    let token = token.to_ascii_lowercase();
    if !token.starts_with("0x") && token.contains(['.', 'e']) {
        return Some(match token.split_at_checked(token.len() - 1)? {
            (digits, "f") => Number::of_float(Number::FLOAT, digits.parse::<f32>().ok()?.into()),
            (digits, "h") => Number::of_float(Number::HALF, digits.parse().ok()?),
            _ => Number::of_float(Number::DOUBLE, token.parse().ok()?),
        });
    }
    let digits = token.trim_end_matches(['u', 'l']);
    let (is_unsigned, is_long) = (token[digits.len()..].contains('u'), token[digits.len()..].contains('l'));
    let (digits, radix) = match (digits.strip_prefix("0x"), digits.strip_prefix("0b")) {
        (Some(digits), _) => (digits, 16),
        (_, Some(digits)) => (digits, 2),
        _ => (digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    let value = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let is_allowed = |ty: &NumberType| match ty.kind {
        _ if is_long && ty.bytes < 8 => false,
        NumberKind::Signed => !is_unsigned,
        _ => is_unsigned || radix != 10 || ty.bytes == 8,
    };
    let types = [Number::INT, Number::UINT, Number::LONG, Number::ULONG].into_iter().filter(is_allowed);
    types.map(|ty| Number::of_integer(ty, value)).find(|number| number.integer() == value)
}

impl<'a> Parser<'a> {
    fn unexpected(&self) -> String {
        match self.tokens.first() {
            None => "the expression ends too soon".into(),
            Some(&("=" | "++" | "--")) => "an expression cannot change anything".into(),
            Some(token) => format!("unexpected {token} in the expression"),
        }
    }

    fn take(&mut self, signs: &[&'static str]) -> Option<&'static str> {
        let sign = signs.iter().find(|&sign| self.tokens.first() == Some(sign))?;
        self.tokens = &self.tokens[1..];
        Some(sign)
    }

    fn expect(&mut self, sign: &'static str) -> Result<()> {
        self.take(&[sign]).map(drop).ok_or_else(|| self.unexpected())
    }

    fn word(&mut self) -> Result<&'a str> {
        let is_word = |(token, _): &(&&str, _)| token.starts_with(|it: char| it.is_alphabetic() || it == '_');
        let (word, rest) = self.tokens.split_first().filter(is_word).ok_or_else(|| self.unexpected())?;
        self.tokens = rest;
        Ok(word)
    }

    fn choice(&mut self) -> Result<Expression> {
        let condition = self.binary(0)?;
        if self.take(&["?"]).is_none() {
            return Ok(condition);
        }
        let taken = self.choice()?;
        self.expect(":")?;
        Ok(Expression::Choice(Box::new([condition, taken, self.choice()?])))
    }

    fn binary(&mut self, loosest: usize) -> Result<Expression> {
        let mut left = self.unary()?;
        while let Some((level, sign)) =
            (loosest..LEVELS.len()).find_map(|level| Some((level, self.take(LEVELS[level])?)))
        {
            left = Expression::Binary(sign, Box::new([left, self.binary(level + 1)?]));
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Expression> {
        if let Some(sign) = self.take(&["-", "+", "!", "~", "*", "&", "sizeof"]) {
            if let Some(ty) = (sign == "sizeof").then(|| self.type_in_parentheses()).flatten() {
                return Ok(Expression::Constant(Number::of_integer(
                    Number::ULONG,
                    self.info.size_of(&ty).into(),
                )));
            }
            return Ok(Expression::Unary(sign, Box::new(self.unary()?)));
        }
        let mut operand = match self.type_in_parentheses() {
            Some(ty @ SourceType::Vector(..)) if self.take(&["("]).is_some() => {
                Expression::Cast(ty, self.list()?)
            }
            Some(ty) => return Ok(Expression::Cast(ty, vec![self.unary()?])),
            None => self.primary()?,
        };
        while let Some(sign) = self.take(&["[", ".", "->"]) {
            operand = match sign {
                "[" => Expression::Index(Box::new([operand, self.choice()?])),
                "." => Expression::Member(Box::new(operand), self.word()?.into()),
                _ => Expression::Member(
                    Box::new(Expression::Unary("*", Box::new(operand))),
                    self.word()?.into(),
                ),
            };
            if sign == "[" {
                self.expect("]")?;
            }
        }
        Ok(operand)
    }

    fn primary(&mut self) -> Result<Expression> {
        if self.take(&["("]).is_some() {
            let inner = self.choice()?;
            return self.expect(")").map(|()| inner);
        }
        let is_constant =
            |token: &str| token.starts_with(|it: char| it.is_ascii_digit() || ".'".contains(it));
        if let Some(number) =
            self.tokens.first().filter(|token| is_constant(token)).and_then(|token| constant(token))
        {
            self.tokens = &self.tokens[1..];
            return Ok(Expression::Constant(number));
        }
        let name = self.word()?.to_owned();
        Ok(if self.take(&["("]).is_some() {
            Expression::Call(name, self.list()?)
        } else {
            Expression::Name(name)
        })
    }

    /// The expressions before a closing parenthesis.
    fn list(&mut self) -> Result<Vec<Expression>> {
        let mut items = Vec::new();
        while self.take(&[")"]).is_none() {
            if !items.is_empty() {
                self.expect(",")?;
            }
            items.push(self.choice()?);
        }
        Ok(items)
    }

    fn type_in_parentheses(&mut self) -> Option<SourceType> {
        let inside = self.tokens.strip_prefix(&["("])?;
        let end = inside.iter().position(|&token| token == ")")?;
        let stars = inside[..end].iter().rev().take_while(|&&token| token == "*").count();
        let (mut words, mut space) = (Vec::new(), None);
        for &word in &inside[..end - stars] {
            match SPACES.iter().find(|it| it.0 == word.trim_start_matches("__")) {
                Some(named) => space = Some(named.1),
                None if ["const", "volatile"].contains(&word) => {}
                None => words.push(word),
            }
        }
        let name = match words[..] {
            ["unsigned"] => "uint".into(),
            ["unsigned", word] => format!("u{word}"),
            _ => words.join(" "),
        };
        let ty = (0..stars)
            .fold(type_named(&name, self.info)?, |ty, _| SourceType::Pointer(Arc::new(ty), space.take()));
        self.tokens = &inside[end + 1..];
        Some(ty)
    }
}
