//! Turns clang's LLVM IR into SPIR-V.
//!
//! Every pointer points to bytes, and is cast where an instruction needs its pointee. What cannot be translated
//! becomes a call that no unit defines, so it fails a link only if a kernel can reach it.

mod arithmetic;
mod builtins;
mod calls;
mod debug_info;
mod enqueue;
mod function;
mod initial;
mod intrinsics;
mod kernel;
mod lifetime;
mod memory;
mod pipes;
mod symbols;
mod value;
mod writer;

use super::excerpt::Excerpts;
use super::llvm::{self, LlvmModule, Result};
use super::portable::{OPTIONS_FILE, PortableSource, TEXT_FILE};
use symbols::Symbols;
use value::Translated;
use writer::{Id, Section, Writer};

/// What a module has besides its code.
#[derive(Default)]
pub struct Extras {
    /// It has names, alignments and subscripts.
    pub is_for_checks: bool,
    pub excerpts: Option<Excerpts>,
    pub portable: Option<PortableSource>,
}

pub fn translate(module: &LlvmModule<'_>, extras: &Extras) -> Result<Vec<u8>> {
    let writer = Writer::new(&module.layouts, extras.is_for_checks, module.metadata.is_full());
    let mut symbols = Symbols::new(module, &writer)?;
    for function in module.functions.iter().filter(|function| !function.blocks.is_empty()) {
        let place = || format!("function {}", weftcl_spirv::plain_name(&text_of(function.name)));
        function::translate(function, &mut symbols).map_err(|error| error.within(place()))?;
    }
    lifetime::add_entry_points(&symbols)?;
    extras.excerpts.iter().for_each(|excerpts| symbols.quote(excerpts));
    if let Some(PortableSource { text, options }) = &extras.portable {
        writer.source(writer.string(TEXT_FILE), text);
        writer.source(writer.string(OPTIONS_FILE), options);
    }
    writer.finish()
}

fn text_of(escaped: &str) -> String {
    String::from_utf8_lossy(&llvm::unescape(escaped)).into_owned()
}
