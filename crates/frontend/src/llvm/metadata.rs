//! The metadata that matters: places in the source, and the lists that describe kernels.

use rustc_hash::FxHashMap;

use super::error::Result;
use super::lexer::Token;
use super::{LlvmOperand, Parser};

#[derive(Default)]
pub struct Metadata<'a>(pub(super) FxHashMap<u32, MetadataNode<'a>>);

pub enum MetadataNode<'a> {
    List(Vec<MetadataItem<'a>>),
    Record(Fields<'a>),
}

pub enum MetadataItem<'a> {
    Text(&'a str),
    Constant(LlvmOperand<'a>),
    Other,
}

/// The fields of debug information that lead from an instruction to its file and line.
#[derive(Default)]
pub struct Fields<'a> {
    line: u32,
    scope: Option<u32>,
    file: Option<u32>,
    filename: &'a str,
}

impl<'a> Metadata<'a> {
    pub fn list(&self, node: Option<u32>) -> &[MetadataItem<'a>] {
        match node.and_then(|node| self.0.get(&node)) {
            Some(MetadataNode::List(items)) => items,
            _ => &[],
        }
    }

    /// The file and line of a location or function.
    pub fn place(&self, node: Option<u32>) -> Option<(&'a str, u32)> {
        let place = self.fields(node).filter(|place| place.line != 0)?;
        let file = place.file.or_else(|| self.fields(place.scope)?.file);
        Some((self.fields(file)?.filename, place.line))
    }

    fn fields(&self, node: Option<u32>) -> Option<&Fields<'a>> {
        if let MetadataNode::Record(fields) = self.0.get(&node?)? { Some(fields) } else { None }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn node(&mut self) -> Result<MetadataNode<'a>> {
        self.tokens.take_word("distinct");
        if self.tokens.advance() == Token::Metadata("") {
            self.tokens.expect_sign(b'{')?;
            return self.list(b'}', Self::item).map(MetadataNode::List);
        }
        let mut fields = Fields::default();
        loop {
            let Token::Word(name) = self.tokens.advance() else {
                if self.tokens.current == Token::EndOfLine {
                    return Ok(MetadataNode::Record(fields));
                }
                continue;
            };
            self.tokens.take_sign(b':');
            match (name, self.tokens.current) {
                ("line", Token::Word(number)) => fields.line = number.parse().unwrap_or(0),
                ("scope", Token::Metadata(number)) => fields.scope = number.parse().ok(),
                ("file", Token::Metadata(number)) => fields.file = number.parse().ok(),
                ("filename", Token::Text(text)) => fields.filename = text,
                _ => {}
            }
        }
    }

    fn item(&mut self) -> Result<MetadataItem<'a>> {
        if self.is_at_type() {
            return self.operand().map(MetadataItem::Constant);
        }
        let item = if let Token::Text(text) = self.tokens.current {
            MetadataItem::Text(text)
        } else {
            MetadataItem::Other
        };
        self.tokens.skip();
        Ok(item)
    }
}
