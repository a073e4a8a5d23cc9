//! The binary form: words, cut into instructions. Every read is checked.

use std::fmt;

use spirv::Op;

use super::VERSIONS;
use super::error::{Result, refuse};

pub type Id = u32;

pub const HEADER_WORDS: usize = 5;

/// The module's words in this machine's byte order, once its header has been checked.
pub fn read_words(bytes: &[u8]) -> Result<Vec<u32>> {
    let (chunks, rest) = bytes.as_chunks::<4>();
    if !rest.is_empty() || chunks.len() < HEADER_WORDS {
        refuse!("{} bytes are not a SPIR-V header and a whole number of words", bytes.len());
    }
    let read = match u32::from_le_bytes(chunks[0]) {
        spirv::MAGIC_NUMBER => u32::from_le_bytes,
        first if first.swap_bytes() == spirv::MAGIC_NUMBER => u32::from_be_bytes,
        first => refuse!("the module starts with {first:#010x}, not with SPIR-V's magic number"),
    };
    let words: Vec<u32> = chunks.iter().copied().map(read).collect();
    let [_, major, minor, _] = words[1].to_be_bytes();
    if !VERSIONS.contains(&(major, minor)) {
        refuse!("SPIR-V {major}.{minor} is not supported; versions 1.0 to 1.6 are");
    }
    Ok(words)
}

/// Whether the bytes are a header and whole instructions. What those say is left to the decoder.
pub fn is_framed(bytes: &[u8]) -> bool {
    let (words, []) = bytes.as_chunks::<4>() else { return false };
    let orders: [fn([u8; 4]) -> u32; 2] = [u32::from_le_bytes, u32::from_be_bytes];
    let is_right =
        |read: &fn(_) -> u32| words.first().is_some_and(|&first| read(first) == spirv::MAGIC_NUMBER);
    let Some(read) = orders.into_iter().find(is_right) else { return false };
    let mut position = HEADER_WORDS;
    while let Some(length @ 1..) = words.get(position).map(|&first| read(first) >> 16) {
        position += length as usize;
    }
    position == words.len()
}

#[derive(Clone, Copy)]
pub struct Instruction<'m> {
    pub op: Op,
    pub operands: Words<'m>,
    /// The index of its first word in the module.
    pub position: usize,
}

impl<'m> Instruction<'m> {
    pub fn at(words: &'m [u32], position: usize) -> Result<Instruction<'m>> {
        let Some(first) = words.get(position) else { refuse!("the module ends too early") };
        let (count, opcode) = (first >> 16, first & 0xffff);
        let Some(op) = Op::from_u32(opcode) else { refuse!("word {position}: opcode {opcode} is unknown") };
        match words.get(position + 1..position + count as usize) {
            Some(operands) => Ok(Instruction { op, operands: Words(operands), position }),
            None => refuse!("Op{op:?} at word {position}: its length of {count} words does not fit"),
        }
    }

    /// Where the next instruction starts.
    pub fn end(&self) -> usize {
        self.position + 1 + self.operands.0.len()
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Op{:?} at word {}", self.op, self.position)
    }
}

/// Some of an instruction's operands.
#[derive(Clone, Copy)]
pub struct Words<'m>(pub &'m [u32]);

impl<'m> Words<'m> {
    pub fn get(self, index: usize) -> Result<u32> {
        let Some(&word) = self.0.get(index) else { refuse!("an operand is missing") };
        Ok(word)
    }

    pub fn first<const N: usize>(self) -> Result<[u32; N]> {
        let Some(&words) = self.0.first_chunk() else { refuse!("an operand is missing") };
        Ok(words)
    }

    pub fn skip(self, count: usize) -> Words<'m> {
        Words(self.0.get(count..).unwrap_or_default())
    }

    /// The string that starts here, and the words after it.
    pub fn string(self) -> Result<(String, Words<'m>)> {
        let bytes = self.0.iter().flat_map(|word| word.to_le_bytes());
        let text: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        if text.len() == self.0.len() * 4 {
            refuse!("a string has no end");
        }
        Ok((String::from_utf8_lossy(&text).into_owned(), self.skip(text.len() / 4 + 1)))
    }

    /// The number that starts here and has this many bytes.
    pub fn number(self, bytes: u64) -> Result<u64> {
        let high = if bytes > 4 { self.get(1)? } else { 0 };
        Ok(u64::from(high) << 32 | u64::from(self.get(0)?))
    }
}
