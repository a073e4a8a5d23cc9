//! The metadata that matters: places in the source, debug information, and the lists that describe kernels.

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
    Node(u32),
    Other,
}

/// A node of debug information. The fields that lead from an instruction to its file and line are read at once.
#[derive(Default)]
pub struct Fields<'a> {
    pub kind: &'a str,
    pub line: u32,
    pub scope: Option<u32>,
    pub file: Option<u32>,
    pub filename: &'a str,
    others: Vec<(&'a str, Token<'a>)>,
}

impl<'a> Fields<'a> {
    /// A field's string, keyword or number, or else nothing.
    pub fn text(&self, name: &str) -> &'a str {
        match self.others.iter().find(|field| field.0 == name) {
            Some(&(_, Token::Word(text) | Token::Text(text) | Token::Metadata(text))) => text,
            _ => "",
        }
    }

    /// A field's number, or that of the node which it names.
    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.text(name).parse().ok()
    }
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

    /// Whether it tells of variables and types, and not only of lines.
    pub fn is_full(&self) -> bool {
        let is_full = |it: &Fields| it.kind == "DICompileUnit" && it.text("emissionKind") == "FullDebug";
        self.0.values().any(|node| matches!(node, MetadataNode::Record(fields) if is_full(fields)))
    }

    pub fn fields(&self, node: Option<u32>) -> Option<&Fields<'a>> {
        if let MetadataNode::Record(fields) = self.0.get(&node?)? { Some(fields) } else { None }
    }
}

impl<'a> Parser<'a> {
    pub(super) fn node(&mut self) -> Result<MetadataNode<'a>> {
        self.tokens.take_word("distinct");
        let kind = if let Token::Metadata(kind) = self.tokens.current { kind } else { "" };
        if self.tokens.advance() == Token::Metadata("") {
            self.tokens.expect_sign(b'{')?;
            return self.list(b'}', Self::item).map(MetadataNode::List);
        }
        let mut fields = Fields { kind, ..Fields::default() };
        loop {
            let Token::Word(name) = self.tokens.advance() else {
                if self.tokens.current == Token::EndOfLine {
                    return Ok(MetadataNode::Record(fields));
                }
                continue;
            };
            let has_value = self.tokens.take_sign(b':');
            match (name, self.tokens.current) {
                ("line", Token::Word(number)) => fields.line = number.parse().unwrap_or(0),
                ("scope", Token::Metadata(number)) => fields.scope = number.parse().ok(),
                ("file", Token::Metadata(number)) => fields.file = number.parse().ok(),
                ("filename", Token::Text(text)) => fields.filename = text,
                (_, value) if has_value && kind != "DILocation" => fields.others.push((name, value)),
                _ => {}
            }
        }
    }

    fn item(&mut self) -> Result<MetadataItem<'a>> {
        if self.is_at_type() {
            return self.operand().map(MetadataItem::Constant);
        }
        let item = match self.tokens.current {
            Token::Text(text) => MetadataItem::Text(text),
            Token::Metadata(node) => node.parse().map_or(MetadataItem::Other, MetadataItem::Node),
            _ => MetadataItem::Other,
        };
        self.tokens.skip();
        Ok(item)
    }
}
