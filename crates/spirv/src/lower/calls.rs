//! Calls and parameters, and who copies a struct that is passed by value.

use smallvec::smallvec;
use spirv::OpenclStd100Op;
use weftcl_ir as ir;
use weftcl_ir::{AbortCause, Block, Service, Value, Values};

use super::probes::Style;
use super::{LoweredValue, Lowerer};
use crate::binary::{Id, Words};
use crate::decode::FunctionOutline;
use crate::error::{Result, refuse};
use crate::names::{UNSUPPORTED, plain_name, standard_by_name};
use crate::passing::{Passing, passing_of};
use crate::types::Type;

const DEVICELIB_ASSERT: &str = "__devicelib_assert_fail";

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
        let name = self.scope.module.name(id);
        // DPC++ links in a definition that only sets a flag, which its runtime does not read by default.
        let Some(callee) = self.program.resolve((self.scope.index, id))?.filter(|_| name != DEVICELIB_ASSERT)
        else {
            return self.call_library(&name, ty, arguments);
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
        self.probe_call(id);
        self.note_return();
        Ok(self.b.emit(ir::Op::Call(callee), &args, &ty.flatten()?))
    }

    /// A function that no unit defines. Compilers leave a few built-ins as imports.
    fn call_library(&mut self, mangled: &str, ty: &Type, arguments: Words<'m>) -> Result<Values> {
        let name = plain_name(mangled);
        if let Some(op) = c_math_function(mangled, ty, arguments.0.len()) {
            return self.standard(op, ty, arguments);
        }
        // DPC++ and chipStar leave these to the driver. Both start with the condition, the file and the line.
        if matches!(name, DEVICELIB_ASSERT | "__assert_fail") {
            let args = self.concatenate(&arguments.first::<3>()?)?;
            self.b.emit(ir::Op::Service(Service::Abort(AbortCause::Assertion)), &args, &[]);
            return self.zeros(ty);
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
    pub(super) fn call_undefined(&mut self, name: &str, ty: &Type) -> Result<Values> {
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
