//! Reads the text of LLVM's IR, as clang 15 and later print it before any optimisation.
//!
//! Attributes and flags that only permit something are skipped. Any bytes are safe: recursion is bounded, and
//! time and memory are linear in the text.

mod error;
mod instruction;
mod lexer;
mod metadata;
mod module;
mod number;
mod operand;
mod syntax;
mod types;

use rustc_hash::FxHashMap;

pub use error::{Error, Result};
use lexer::Lexer;
pub use lexer::unescape;
pub use metadata::{Fields, Metadata, MetadataItem};
pub use module::read;
pub use syntax::*;
pub use types::{Layouts, LlvmKind, SizeAndAlign, Space, Type};

struct Parser<'a> {
    tokens: Lexer<'a>,
    layouts: Layouts,
    /// A struct may be used before the line that defines it.
    named_types: FxHashMap<&'a str, types::Named<'a>>,
    /// How many types and constants enclose what is being read.
    depth: u32,
}

impl Parser<'_> {
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == error::MAX_NESTING {
            return Err(Error::TooDeep);
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// The items before the sign `end`, which commas separate.
    fn list<T>(&mut self, end: u8, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.tokens.take_sign(end) {
            if !items.is_empty() {
                self.tokens.expect_sign(b',')?;
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}
