//! The bounds that keep the front end's time, memory and stack small, whatever a module holds.

use super::error::{Result, refuse};

/// The size of a source, and that of all modules of a program.
pub const MAX_PROGRAM_BYTES: usize = 128 << 20;
/// How deeply calls may nest.
pub const MAX_CALL_DEPTH: usize = 1024;
/// How deeply loops may nest, with those around the calls that lead to them. Passes take time in proportion.
pub const MAX_LOOP_DEPTH: usize = 128;
/// The blocks of a function at which a cycle is entered from the side. Each costs a walk over the function,
/// and may add a level of loops.
pub const MAX_SIDE_ENTRIES: usize = 128;
/// How deeply arrays and structs may nest. Only walks over types recurse, so this bounds the stack.
pub const MAX_TYPE_DEPTH: u32 = 64;
/// The bits of an integer. A checked product of the widest type of OpenCL C needs 258.
pub const MAX_INTEGER_BITS: u32 = 512;
/// The room that a function has for private arrays of run-time length.
pub const VARIABLE_ARRAY_BYTES: u64 = 64 << 10;
/// The size of one type.
pub const MAX_TYPE_BYTES: u64 = 1 << 40;
/// The alignment of a variable.
pub const MAX_ALIGNMENT: u64 = 1 << 16;
/// The scalars in one value. Variables in memory may be larger.
pub const MAX_VALUE_SCALARS: u64 = 4096;
/// The bytes of all initial values in a program, without the zeros at the end of each.
pub const MAX_INITIALIZED_BYTES: u64 = 256 << 20;
/// The scalars that lowering may read or make: this many, and `WORK_PER_WORD` for each word of input.
const BASE_WORK: u64 = 1 << 22;
const WORK_PER_WORD: u64 = 64;
/// The sub-groups in a work-group that work-group collectives leave room for.
pub const MAX_SUB_GROUPS: usize = 256;

pub fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_PROGRAM_BYTES {
        refuse!("the program has {bytes} bytes, and the limit is {MAX_PROGRAM_BYTES}");
    }
    Ok(())
}

/// What is left of the work that a program may ask for, so that a small module cannot take long.
#[derive(Default)]
pub struct Budget(u64);

impl Budget {
    pub fn for_words(words: u64) -> Budget {
        Budget(BASE_WORK + WORK_PER_WORD * words)
    }

    pub fn spend(&mut self, scalars: usize) -> Result<()> {
        let Some(left) = self.0.checked_sub(scalars as u64) else {
            refuse!("the program expands to over the limit of {WORK_PER_WORD} scalars for each word");
        };
        self.0 = left;
        Ok(())
    }
}
