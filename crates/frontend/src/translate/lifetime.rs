//! Turns the constructors and destructors of C++'s global objects into initialisers and finalisers.
//!
//! When an object has been constructed, clang's code passes a stub that destroys it to `atexit`. Here that puts the
//! stub's number on a stack in global memory, which a finaliser unwinds.

use spirv::Op::*;
use spirv::{ExecutionMode, ExecutionModel, Scope};

use super::function::{FunctionTranslator, ill_formed};
use super::memory::TypedPointer;
use super::writer::{storage_class, with_text};
use super::{Section, Symbols, Translated, Writer};
use crate::llvm::{LlvmFunction, LlvmKind, LlvmModule, LlvmOperand, LlvmTerm, Result, Space, Type};

/// The name of the object follows.
const STUB: &str = "__dtor_";

fn stubs<'m>(module: &'m LlvmModule<'m>) -> impl Iterator<Item = &'m LlvmFunction<'m>> {
    module.functions.iter().filter(|function| function.name.starts_with(STUB) && !function.blocks.is_empty())
}

/// The variable that holds the stack's height, and then the stack.
pub fn declare_stack(module: &LlvmModule<'_>, w: &Writer<'_>) -> Option<TypedPointer> {
    let count = Some(stubs(module).count() as u64).filter(|&count| count > 0)?;
    let (stored, space) = (w.array_type(w.ty(Type::INT), 1 + count), Space::Global);
    let operands = [storage_class(space), w.declare(ConstantNull, &[stored])];
    let id = w.put_result(Section::Declarations, Variable, w.pointer_type(space, stored), &operands);
    Some(TypedPointer { id, space, stored, ty: Type::INT })
}

fn entry_of(stack: TypedPointer, index: Translated, w: &Writer<'_>) -> Option<TypedPointer> {
    Some(w.place_at(w.element_address(w.pointer_to(stack), Type::INT, &[index]).ok()?, Type::INT))
}

impl<'m> FunctionTranslator<'_, 'm> {
    /// A stub passes null for its object, because clang does not convert between the address spaces.
    pub fn restore_destroyed_object(&self, operands: &[LlvmOperand<'m>], arguments: &mut [Translated]) {
        if let ([LlvmOperand { term: LlvmTerm::Zero, ty }], [argument]) = (operands, arguments)
            && matches!(ty.kind, LlvmKind::Pointer(_))
            && let Some(&object) =
                self.name.strip_prefix(STUB).and_then(|name| self.symbols.variables.get(name))
        {
            let generic = Type::scalar(LlvmKind::Pointer(Space::Generic));
            *argument = self.w.emit(PtrCastToGeneric, generic, &[self.w.pointer_to(object).id]);
        }
    }

    pub fn register_destructor(
        &self,
        name: &str,
        ty: Type,
        operands: &[LlvmOperand<'m>],
    ) -> Option<Translated> {
        let (w, stack) = (self.w, self.symbols.destructor_stack.filter(|_| name == "atexit")?);
        let stub = operands.first()?.global()?;
        let number = stubs(self.symbols.module).position(|function| function.name == stub)?;
        let operands = [entry_of(stack, w.int(0), w)?.id, w.int(Scope::Device as u32).id, w.int(0).id];
        let top = w.op(IAdd, &[w.emit(AtomicIIncrement, Type::INT, &operands), w.int(1)]);
        w.store(entry_of(stack, top, w)?, w.int(number as u32), false);
        Some(w.zero(ty))
    }
}

pub fn add_entry_points(symbols: &Symbols<'_>) -> Result<()> {
    let (w, module) = (symbols.writer, symbols.module);
    let call = |name: &str| symbols.functions.get(name).map(|it| w.emit(FunctionCall, it.1.result, &[it.0]));
    let call_all = |names: &[&str]| names.iter().try_for_each(|name| call(name).map(drop));
    if !module.constructors.is_empty() {
        add_entry_point(w, "constructors", ExecutionMode::Initializer, || call_all(&module.constructors))?;
    }
    let unwind = |stack: TypedPointer| {
        let height = w.load(entry_of(stack, w.int(0), w)?, false);
        w.repeat(height, &[], |done, _| {
            let entry = entry_of(stack, w.op(ISub, &[height, done]), w).map(|entry| w.load(entry, false));
            for ((stub, number), entry) in stubs(module).zip(0..).zip(entry.iter().cycle()) {
                let [chosen, next] = [(); 2].map(|()| w.new_id());
                w.perform(BranchConditional, &[w.test(IEqual, &[*entry, w.int(number)]).id, chosen, next]);
                w.perform(Label, &[chosen]);
                call(stub.name);
                w.perform(Branch, &[next]);
                w.perform(Label, &[next]);
            }
            Vec::new()
        });
        Some(())
    };
    if symbols.destructor_stack.is_some() || !module.destructors.is_empty() {
        add_entry_point(w, "destructors", ExecutionMode::Finalizer, || {
            symbols.destructor_stack.map_or(Some(()), unwind).and(call_all(&module.destructors))
        })?;
    }
    Ok(())
}

fn add_entry_point(
    w: &Writer<'_>,
    name: &str,
    mode: ExecutionMode,
    body: impl FnOnce() -> Option<()>,
) -> Result<()> {
    let id = w.new_id();
    w.start_function(Section::Functions, id, Type::VOID, &[]);
    w.put(Section::Functions, Label, &[w.new_id()]);
    body().ok_or_else(ill_formed)?;
    w.perform(Return, &[]);
    w.end_function();
    // No kernel of the source can have such a name.
    w.put(
        Section::EntryPoints,
        EntryPoint,
        &with_text(&[ExecutionModel::Kernel as u32, id], &format!("<{name}>"), &[]),
    );
    w.put(Section::Modes, spirv::Op::ExecutionMode, &[id, mode as u32]);
    Ok(())
}
