//! Turns clang's LLVM IR into SPIR-V.
//!
//! Every pointer points to bytes, and is cast where an instruction needs its pointee. What cannot be translated
//! becomes a call that no unit defines, so it fails a link only if a kernel can reach it.

mod arithmetic;
mod builtins;
mod calls;
mod function;
mod initial;
mod intrinsics;
mod kernel;
mod memory;
mod symbols;
mod value;
mod wide;
mod writer;

use super::excerpt::Excerpts;
use super::llvm::{self, LlvmModule, Result};
use symbols::Symbols;
use value::Translated;
use writer::{Id, Section, Writer};

/// With `excerpts`, the module is for the checks. It then also has names, alignments, subscripts and its text.
pub fn translate(module: &LlvmModule<'_>, excerpts: Option<&Excerpts>) -> Result<Vec<u8>> {
    let writer = Writer::new(&module.layouts, excerpts.is_some());
    let mut symbols = Symbols::new(module, &writer)?;
    for function in module.functions.iter().filter(|function| !function.blocks.is_empty()) {
        let place = || format!("function {}", weftcl_spirv::plain_name(&text_of(function.name)));
        function::translate(function, &mut symbols).map_err(|error| error.within(place()))?;
    }
    excerpts.inspect(|excerpts| symbols.quote(excerpts));
    writer.finish()
}

fn text_of(escaped: &str) -> String {
    String::from_utf8_lossy(&llvm::unescape(escaped)).into_owned()
}
