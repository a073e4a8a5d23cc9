//! Calls. Only a function that the program does not define can be a built-in.

use std::rc::Rc;

use spirv::Op;

use super::function::{FunctionTranslator, ill_formed};
use super::writer::storage_class;
use super::{Section, Translated};
use crate::library::BuiltIn;
use crate::llvm::{LlvmKind, LlvmOperation, Result, Type};

/// Intrinsics that only tell the optimiser something. Their operands may be anything.
const HINTS: [&str; 7] =
    ["assume", "experimental.noalias", "fake.use", "lifetime.", "prefetch", "stack", "var.annotation"];

impl<'m> FunctionTranslator<'_, 'm> {
    pub fn call(&mut self, name: &'m str, ty: Type, operation: &'m LlvmOperation<'m>) -> Result<Translated> {
        let (w, intrinsic) = (self.w, name.strip_prefix("llvm."));
        w.check_value_type(ty)?;
        if let Some(variable) = operation.operands.last().filter(|_| name.starts_with("llvm.lifetime.start"))
        {
            self.restart(variable);
        }
        if intrinsic.is_some_and(|name| HINTS.iter().any(|hint| name.starts_with(hint))) {
            return Ok(w.zero(ty));
        }
        let mut arguments = self.operands(&operation.operands)?;
        self.restore_destroyed_object(&operation.operands, &mut arguments);
        if let Some(name) = intrinsic {
            return w.intrinsic(name, ty, &arguments, operation.alignment.unwrap_or(1));
        }
        let &(id, callee) = self.symbols.functions.get(name).ok_or_else(ill_formed)?;
        if callee.blocks.is_empty() {
            let result = (self.runtime_call(name, ty, &arguments))
                .or_else(|| w.pipe_call(name, ty, &arguments).map(Ok))
                .or_else(|| self.queue_call(name, ty, &operation.operands, &arguments).map(Ok))
                .or_else(|| self.register_destructor(name, ty, &operation.operands).map(Ok));
            if let Some(result) = result {
                return result;
            }
            if !self.symbols.built_ins.contains_key(name) {
                let built_in = BuiltIn::find(name).map(Rc::new);
                if built_in.is_none() {
                    self.symbols.link(id, name, None);
                    self.symbols.start_function(Section::Imports, id, callee)?;
                    w.put(Section::Imports, Op::FunctionEnd, &[]);
                }
                self.symbols.built_ins.insert(name, built_in);
            }
            if let Some(built_in) = &self.symbols.built_ins[name] {
                return w.built_in(built_in, ty, &arguments);
            }
        }
        let pass = |(index, &argument): (usize, &Translated)| match self.symbols.copied(callee, index, 0) {
            Some(copy) => w.place_of(argument, copy.ty, copy.stored).id,
            None => argument.id,
        };
        // A function that takes any number of arguments has no way to read the further ones.
        let arguments = arguments.iter().take(callee.parameters.len()).enumerate().map(pass);
        Ok(w.emit(Op::FunctionCall, ty, &Vec::from_iter([id].into_iter().chain(arguments))))
    }

    /// The functions with plain names that clang expects of a driver.
    fn runtime_call(&self, name: &str, ty: Type, arguments: &[Translated]) -> Option<Result<Translated>> {
        let w = self.w;
        Some(match (name, ty.kind, arguments) {
            ("printf", _, [_, ..]) => {
                // A `long long` is printed as the `long` that its format takes it for.
                let fitted = |it: &Translated| match it.ty.kind {
                    LlvmKind::Int(65..) => w.resize(*it, Type::LONG, false).id,
                    _ => it.id,
                };
                Ok(w.standard(
                    spirv::OpenclStd100Op::printf,
                    ty,
                    &Vec::from_iter(arguments.iter().map(fitted)),
                ))
            }
            ("__translate_sampler_initializer", _, &[bits]) => w.cast(Op::ConvertUToPtr, bits, ty),
            ("__to_global" | "__to_local" | "__to_private", LlvmKind::Pointer(space), [pointer]) => {
                Ok(w.emit(Op::GenericCastToPtrExplicit, ty, &[pointer.id, storage_class(space)]))
            }
            _ => w.atomic_library_call(
                name.strip_prefix("__atomic_").or(name.strip_prefix("__opencl_atomic_"))?,
                ty,
                arguments,
            ),
        })
    }
}
