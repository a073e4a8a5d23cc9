//! Operands: names, constants, and the attributes around them.

use super::error::Result;
use super::instruction::is_constant_operation;
use super::lexer::Token;
use super::{Attributes, LlvmKind, LlvmOperand, LlvmTerm, Parser, Type, number};

fn starts_term(word: &str) -> bool {
    const CONSTANTS: [&str; 10] =
        ["true", "false", "null", "none", "undef", "poison", "zeroinitializer", "splat", "c", "blockaddress"];
    is_number(word) || CONSTANTS.contains(&word) || is_constant_operation(word)
}

fn is_number(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_digit() || first == '-' || first == '+')
        || word.starts_with("f0x")
}

impl<'a> Parser<'a> {
    /// Reads the attributes between a type and a name or constant.
    pub(super) fn attributes(&mut self) -> Result<Attributes> {
        let mut attributes = Attributes::default();
        while let Token::Word(word) = self.tokens.current
            && !starts_term(word)
        {
            match word {
                "align" => {
                    attributes.alignment = Some(self.tokens.word().and_then(|_| self.tokens.number())?)
                }
                "byval" | "byref" | "sret" => {
                    self.tokens.advance();
                    self.tokens.expect_sign(b'(')?;
                    (attributes.pointee, attributes.is_by_value) = (Some(self.ty()?), word != "sret");
                    self.tokens.expect_sign(b')')?;
                }
                _ => self.tokens.skip(),
            }
        }
        Ok(attributes)
    }

    /// A type and a term.
    pub(super) fn operand(&mut self) -> Result<LlvmOperand<'a>> {
        let ty = self.ty()?;
        self.operand_of(ty)
    }

    pub(super) fn operand_of(&mut self, ty: Type) -> Result<LlvmOperand<'a>> {
        Ok(LlvmOperand { ty, term: self.nested(|parser| parser.term(ty))? })
    }

    fn term(&mut self, ty: Type) -> Result<LlvmTerm<'a>> {
        if matches!(self.tokens.current, Token::Word(word) if is_constant_operation(word)) {
            return Ok(LlvmTerm::Expression(Box::new(self.operation(true)?)));
        }
        Ok(match self.tokens.advance() {
            Token::Local(name) => LlvmTerm::Local(name),
            Token::Global(name) => LlvmTerm::Global(name),
            Token::Metadata(_) | Token::Text(_) => LlvmTerm::Zero,
            Token::Word("false" | "null" | "none" | "zeroinitializer") => LlvmTerm::Zero,
            Token::Word("undef" | "poison") => LlvmTerm::Undefined,
            Token::Word("true") => LlvmTerm::Bits([1, 0, 0]),
            Token::Word("blockaddress") => {
                self.tokens.expect_sign(b'(')?;
                self.list(b')', |parser| Ok(parser.tokens.advance())).map(|_| LlvmTerm::Zero)?
            }
            Token::Word("c") => match self.tokens.advance() {
                Token::Text(text) => LlvmTerm::Text(text),
                _ => return Err(self.tokens.malformed("a string")),
            },
            Token::Word("splat") => {
                self.tokens.expect_sign(b'(')?;
                let element = self.operand()?;
                self.tokens.expect_sign(b')')?;
                LlvmTerm::Splat(Box::new(element))
            }
            Token::Word(word) => LlvmTerm::Bits(self.bits(word, ty)?),
            Token::Sign(b'<') if self.tokens.take_sign(b'{') => {
                let members = self.list(b'}', Self::operand)?;
                self.tokens.expect_sign(b'>')?;
                LlvmTerm::Elements(members)
            }
            Token::Sign(b'<') => LlvmTerm::Elements(self.list(b'>', Self::operand)?),
            Token::Sign(b'[') => LlvmTerm::Elements(self.list(b']', Self::operand)?),
            Token::Sign(b'{') => LlvmTerm::Elements(self.list(b'}', Self::operand)?),
            _ => return Err(self.tokens.malformed("a value")),
        })
    }

    fn bits(&mut self, word: &str, ty: Type) -> Result<[u64; 3]> {
        let bits = match (ty.kind, ty.lanes) {
            (LlvmKind::Int(_), None) => number::integer(word),
            (LlvmKind::Float(width), None) => {
                let mut payload = None;
                if self.tokens.take_sign(b'(') {
                    payload = Some(self.tokens.word()?);
                    self.tokens.expect_sign(b')')?;
                }
                number::float(word, payload, width).map(|bits| [bits, 0, 0])
            }
            _ => None,
        };
        bits.ok_or_else(|| self.tokens.malformed("a number before this"))
    }
}
