//! Calls and parameters, and who copies a struct that is passed by value.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use spirv::{Op, OpenclStd100Op};
use weftcl_ir as ir;
use weftcl_ir::{Block, Value, Values};

use super::probes::Style;
use super::{LoweredValue, Lowerer};
use crate::Module;
use crate::binary::{Id, Instruction, Words};
use crate::decode::FunctionOutline;
use crate::error::{Result, refuse};
use crate::names::{UNSUPPORTED, plain_name, standard_by_name};
use crate::types::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Plain,
    /// The address of a struct that the function only reads, and that must not change meanwhile.
    Borrowed,
    /// The address of a struct that the function copies first.
    Copied,
    /// Both sides copy the struct. The function calls itself, and as a loop could else overwrite one argument with
    /// another.
    Exchanged,
}

pub fn passing_of(function: &FunctionOutline, module: &Module) -> Vec<Passing> {
    let initial = |id| if module.decorations(id).is_by_value { Passing::Borrowed } else { Passing::Plain };
    let mut passing: Vec<_> = function.parameters.iter().map(|&(id, _)| initial(id)).collect();
    let numbered = function.parameters.iter().enumerate().map(|(index, &(id, _))| (id, index));
    let mut roots: FxHashMap<Id, usize> = numbered.filter(|&(_, at)| passing[at] != Passing::Plain).collect();
    if roots.is_empty() {
        return passing;
    }
    let body = || module.instructions(function.body.clone());
    if body().any(|inst| inst.op == Op::FunctionCall && inst.operands.0.get(2) == Some(&function.id)) {
        roots.values().for_each(|&root| passing[root] = Passing::Exchanged);
        return passing;
    }
    for (derived, base) in body().filter_map(derivation) {
        roots.extend(roots.get(&base).map(|&root| (derived, root)));
    }
    for inst in body().filter(|&inst| !module.is_debug_info(inst)) {
        let is_followed = derivation(inst).is_some_and(|(derived, _)| roots.contains_key(&derived));
        for (position, word) in inst.operands.0.iter().enumerate() {
            if let Some(&root) =
                roots.get(word).filter(|_| !is_followed && !only_reads(inst, position, module))
            {
                passing[root] = Passing::Copied;
            }
        }
    }
    passing
}

/// The pointer that an instruction makes, and the one that it is made from.
fn derivation(inst: Instruction<'_>) -> Option<(Id, Id)> {
    use Op::*;
    let [_, derived, base] = inst.operands.0.first_chunk().copied()?;
    matches!(inst.op, AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain | Bitcast)
        .then_some((derived, base))
}

/// Whether a pointer in this operand is at most read through. Any unknown use may write.
fn only_reads(inst: Instruction<'_>, position: usize, module: &Module) -> bool {
    match inst.op {
        Op::Load | Op::Line => true,
        Op::Store => position > 1,
        Op::CopyMemory | Op::CopyMemorySized => position > 0,
        Op::FunctionCall => {
            let parameter =
                || module.functions.get(inst.operands.0.get(2)?)?.parameters.get(position.checked_sub(3)?);
            parameter().is_some_and(|&(id, _)| module.decorations(id).is_by_value)
        }
        _ => false,
    }
}

impl<'m> Lowerer<'_, 'm> {
    pub(super) fn add_params(&mut self, block: Block, ty: &Type) -> Result<Values> {
        self.program.budget.spend(ty.scalar_count()?)?;
        Ok(ty.flatten()?.into_iter().map(|element| self.b.function.add_param(block, element)).collect())
    }

    /// Receives the parameters, and returns the indices of those that are [`Passing::Exchanged`].
    pub(super) fn receive_parameters(&mut self, outline: &FunctionOutline) -> Result<Vec<usize>> {
        let mut exchanged = Vec::new();
        for (&(id, ty), passing) in outline.parameters.iter().zip(passing_of(outline, self.scope.module)) {
            let ty = self.scope.ty(ty)?;
            let entry = self.b.function.entry();
            exchanged.extend((passing == Passing::Exchanged).then_some(self.b.function.params().len()));
            // An aggregate comes by address, which is how a kernel gets one from the host.
            let parts = if ty.is_aggregate() {
                let address = self.b.function.add_param(entry, ir::Type::I64);
                self.program.budget.spend(ty.scalar_count()?)?;
                self.load_runs(address, &ty.runs()?, Style::PLAIN)
            } else {
                self.add_params(entry, &ty)?
            };
            let mut parameter = LoweredValue { ty, parts };
            match passing {
                Passing::Plain => {}
                Passing::Borrowed => self.unchanging.extend(parameter.parts.iter().copied()),
                Passing::Copied | Passing::Exchanged => {
                    parameter.parts = smallvec![self.private_copy(&parameter, id)?]
                }
            }
            self.define(id, parameter)?;
        }
        Ok(exchanged)
    }

    fn private_copy(&mut self, pointer: &LoweredValue, id: Id) -> Result<Value> {
        let (_, ty) = self.scope.pointee(&pointer.ty)?;
        let copy = self.allocate(&ty, self.scope.module.decorations(id).alignment);
        self.copy_object(copy, pointer.parts[0], &ty, false)?;
        Ok(copy)
    }

    pub(super) fn call(&mut self, ty: &Type, words: Words<'m>) -> Result<Values> {
        let (id, arguments) = (words.get(0)?, words.skip(1));
        let Some(callee) = self.program.resolve((self.scope.index, id))? else {
            return self.call_library(&self.scope.module.name(id), ty, arguments);
        };
        let passing = self.program.callees[callee].passing.clone();
        if passing.len() != arguments.0.len() {
            refuse!("{} takes {} arguments", plain_name(&self.scope.module.name(id)), passing.len());
        }
        let mut args = Values::new();
        for (&argument, &passing) in arguments.0.iter().zip(passing.iter()) {
            let operand = self.operand(argument)?;
            let may_change = operand.parts.iter().any(|part| !self.unchanging.contains(part));
            if passing == Passing::Exchanged || passing == Passing::Borrowed && may_change {
                args.push(self.private_copy(&operand, argument)?);
            } else if operand.ty.is_aggregate() {
                let address = self.allocate(&operand.ty, 1);
                self.store_runs(address, &operand.ty.runs()?, &operand.parts, Style::PLAIN);
                args.push(address);
            } else {
                args.extend(operand.parts);
            }
        }
        Ok(self.b.emit(ir::Op::Call(callee), &args, &ty.flatten()?))
    }

    /// A function that no unit defines. Compilers leave a few built-ins as imports.
    fn call_library(&mut self, mangled: &str, ty: &Type, arguments: Words<'m>) -> Result<Values> {
        let name = plain_name(mangled);
        if let Some(op) = c_math_function(mangled, ty, arguments.0.len()) {
            return self.standard(op, ty, arguments);
        }
        let (accumulates, rest) = match name.strip_prefix("dot_acc_sat_4x8packed_") {
            Some(rest) => (true, Some(rest)),
            None => (false, name.strip_prefix("dot_4x8packed_")),
        };
        let signs = match rest {
            Some("uu_uint") => [false, false],
            Some("ss_int") => [true, true],
            Some("us_int") => [false, true],
            Some("su_int") => [true, false],
            _ => return self.call_undefined(name, ty),
        };
        self.dot_product(signs, accumulates, ty, arguments)
    }

    /// Reads a variable without a definition, which fails the link unless the call is never reached.
    fn call_undefined(&mut self, name: &str, ty: &Type) -> Result<Values> {
        let problem = match name.strip_prefix(UNSUPPORTED) {
            Some(problem) => problem.to_owned(),
            None => format!("function {name} is called but not defined"),
        };
        let gap = self.program.variables.gap(problem);
        let address = self.b.emit_one(ir::Op::GlobalAddress(gap), &[], ir::Type::I64);
        self.b.emit(ir::Op::Load { volatile: true }, &[address], &[ir::Type::I8]);
        self.zeros(ty)
    }
}

/// Clang turns `__builtin_erff` into a call of C's `erff`.
fn c_math_function(name: &str, result: &Type, arguments: usize) -> Option<OpenclStd100Op> {
    const BY_ARGUMENTS: [&str; 2] = [
        "acos acosh asin asinh atan atanh cbrt cosh erf erfc exp10 expm1 lgamma log1p logb sinh tan tanh tgamma",
        "atan2 fdim fmod hypot ldexp nextafter remainder",
    ];
    let stem = match result.element().ok().filter(|_| result.scalars == 1)? {
        ir::Type::F32 => name.strip_suffix('f')?,
        ir::Type::F64 => name,
        _ => return None,
    };
    BY_ARGUMENTS.get(arguments.checked_sub(1)?)?.split(' ').find(|&it| it == stem).and_then(standard_by_name)
}
