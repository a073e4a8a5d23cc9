//! Evaluates the types, constants and variables that a unit declares outside its functions.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use spirv::Op;
use weftcl_ir as ir;
use weftcl_ir::{Arith, Function, Value};

use super::LinkUnit;
use super::binary::{Id, Instruction, Words};
use super::constants::{Constant, InitialBytes, Scalar};
use super::error::{Result, refuse};
use super::linker::Linker;
use super::lower::Lowerer;
use super::scope::Scope;
use super::types::{ScalarRun, Type, TypeKind};

impl<'m> Scope<'m> {
    /// Evaluates the unit's declarations, and adds its variables to the program.
    pub fn new(index: usize, unit: &LinkUnit<'m>, program: &mut Linker<'m>) -> Result<Scope<'m>> {
        let mut scope = Scope {
            module: unit.module,
            index,
            specializations: unit.specializations.iter().copied().collect(),
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
        };
        let (mut variables, mut deferred) = (Vec::new(), Vec::new());
        for &position in &unit.module.declarations {
            let inst = unit.module.declaration(position)?;
            match scope.declare(inst, program) {
                // llvm-spirv may put a constant address before the variable that it names.
                Err(_)
                    if matches!(
                        inst.op,
                        Op::SpecConstantOp | Op::SpecConstantComposite | Op::ConstantComposite
                    ) =>
                {
                    deferred.push(inst)
                }
                Err(error) => return scope.declare_all(&deferred, program).and(Err(error.within(inst))),
                Ok(()) => variables.extend((inst.op == Op::Variable).then_some(inst)),
            }
        }
        scope.declare_all(&deferred, program)?;
        // An initial value may hold the address of a later variable.
        for inst in variables {
            program.variables.define(inst.operands, &scope, &mut program.budget)?;
        }
        Ok(scope)
    }

    fn declare_all(&mut self, insts: &[Instruction<'m>], program: &mut Linker<'m>) -> Result<()> {
        insts.iter().try_for_each(|&inst| self.declare(inst, program).map_err(|error| error.within(inst)))
    }

    fn declare(&mut self, inst: Instruction<'m>, program: &mut Linker<'m>) -> Result<()> {
        let words = inst.operands;
        if inst.op.is_type() {
            let ty = Type::declare(inst.op, words, self)?;
            let earlier = self.types.insert(words.get(0)?, Rc::new(ty));
            if earlier.is_some_and(|ty| !matches!(ty.kind, TypeKind::Pointer(_, 0))) {
                refuse!("%{} is defined twice", words.get(0)?);
            }
            return Ok(());
        }
        let (ty, id) = (self.ty(words.get(0)?)?, words.get(1)?);
        let contents = match inst.op {
            Op::Variable => program.variables.declare(id, &ty, self)?,
            op => InitialBytes::evaluate(op, id, &ty, words.skip(2), self, program)?,
        };
        if self.constants.insert(id, Constant { ty, contents }).is_some() {
            refuse!("%{id} is defined twice");
        }
        Ok(())
    }
}

impl<'m> InitialBytes<'m> {
    pub fn evaluate(
        op: Op,
        id: Id,
        ty: &Rc<Type>,
        words: Words<'m>,
        scope: &Scope<'m>,
        program: &mut Linker<'m>,
    ) -> Result<InitialBytes<'m>> {
        let given = || scope.specializations.get(&scope.module.decorations(id).spec_id?).copied();
        let bits = match op {
            Op::ConstantNull | Op::Undef => return Ok(InitialBytes::Zero),
            Op::ConstantComposite | Op::SpecConstantComposite => return composite(ty, words.0, scope),
            Op::SpecConstantOp => return operation(id, ty, words, scope, program),
            Op::ConstantTrue | Op::ConstantFalse => (op == Op::ConstantTrue).into(),
            Op::SpecConstantTrue | Op::SpecConstantFalse => {
                given().map_or(op == Op::SpecConstantTrue, |bits| bits != 0).into()
            }
            Op::Constant | Op::SpecConstant if ty.wide_bits.is_some() => {
                return wide_integer(ty, words, given());
            }
            // Nothing is at this address, but it tells the function from others and from null.
            Op::ConstantFunctionPointerINTEL => words.get(0)?.into(),
            Op::Constant => words.number(ty.size)?,
            Op::SpecConstant => given().unwrap_or(words.number(ty.size)?),
            Op::ConstantSampler => match words.first()? {
                [addressing @ 0..=4, normalized @ 0..=1, filter @ 0..=1] => {
                    (normalized | addressing << 1 | 0x10 << filter).into()
                }
                _ => refuse!("the sampler's modes are unknown"),
            },
            _ => refuse!("the device does not support this constant"),
        };
        let is_address = op == Op::ConstantFunctionPointerINTEL && matches!(ty.kind, TypeKind::Pointer(..));
        if !is_address && !matches!(ty.kind, TypeKind::Scalar | TypeKind::Sampler) {
            refuse!("the constant's type is not a scalar");
        }
        Ok(InitialBytes::Scalars(smallvec![Scalar { bits: bits & ty.element()?.all_ones(), base: None }]))
    }
}

fn wide_integer<'m>(ty: &Type, literal: Words<'_>, given: Option<u64>) -> Result<InitialBytes<'m>> {
    let piece = |run: ScalarRun| {
        let word = literal.skip(run.offset as usize / 4).number(run.element.bytes())?;
        let bits = given.map_or(word >> (run.offset % 4 * 8), |all| all.unbounded_shr(8 * run.offset as u32));
        Ok(Scalar { bits: bits & run.element.all_ones(), base: None })
    };
    ty.runs()?.into_iter().map(piece).collect::<Result<_>>().map(InitialBytes::Scalars)
}

/// Each constituent must be shaped as its member, so that visiting stays inside the type and ends.
fn composite<'m>(ty: &Type, ids: &'m [Id], scope: &Scope<'m>) -> Result<InitialBytes<'m>> {
    let mut is_zero = true;
    for (&id, position) in ids.iter().zip(0..) {
        let member = ty.member(position)?.ty;
        // Only a variable, whose address is one scalar, may be declared later.
        let is_address = matches!(member.kind, TypeKind::Pointer(..));
        match scope.constant(id) {
            Ok(part) if part.ty.is_shaped_as(&member) => {
                is_zero &= matches!(part.contents, InitialBytes::Zero)
            }
            Ok(_) => refuse!("%{id} does not have the type of member {position}"),
            Err(error) if !is_address || !scope.module.is_variable(id) => return Err(error),
            Err(_) => is_zero = false,
        }
    }
    Ok(if is_zero { InitialBytes::Zero } else { InitialBytes::Composite(ids) })
}

/// Lowers the operation as if it stood in a function, and folds what comes out.
fn operation<'m>(
    id: Id,
    ty: &Rc<Type>,
    words: Words<'m>,
    scope: &Scope<'m>,
    program: &mut Linker<'m>,
) -> Result<InitialBytes<'m>> {
    let op = match Op::from_u32(words.get(0)?) {
        Some(Op::FunctionCall | Op::ExtInst) | None => refuse!("the operation is not allowed in a constant"),
        Some(op) => op,
    };
    let mut function = Function::new("", &[], &[]);
    let results = Lowerer::new(&mut function, scope, program).evaluate(op, id, ty, words.skip(1))?;
    let mut known = SecondaryMap::<Value, Scalar>::new();
    for value in function.values.keys() {
        known[value].bits = function.as_constant(value).unwrap_or(0);
    }
    for inst in function.insts.values() {
        let args: SmallVec<[Scalar; 3]> = inst.args.iter().map(|&arg| known[arg]).collect();
        let folded = match (inst.op, &inst.args[..], &inst.results[..]) {
            (ir::Op::GlobalAddress(global), ..) => Some(Scalar { bits: 0, base: Some(global) }),
            (ir::Op::Arith(op), &[.., last], &[result]) => {
                fold(op, &args, function.type_of(last), function.type_of(result))
            }
            _ => None,
        };
        let Some(folded) = folded else { refuse!("Op{op:?} cannot be evaluated for these constants") };
        known[inst.results[0]] = folded;
    }
    Ok(InitialBytes::Scalars(results.iter().map(|&value| known[value]).collect()))
}

fn fold(op: Arith, args: &[Scalar], last_operand: ir::Type, result: ir::Type) -> Option<Scalar> {
    let base = |index: usize| args.get(index).and_then(|arg| arg.base);
    let base = match (op, [0, 1, 2].map(base)) {
        (Arith::Select, [None, ..]) => return Some(args[if args[0].bits != 0 { 1 } else { 2 }]),
        (_, [None, None, None]) => None,
        (Arith::Offset | Arith::Add | Arith::Sub, [base, None, _]) | (Arith::Add, [None, base, _]) => base,
        (Arith::Sub | Arith::Eq | Arith::Ne, [a, b, _]) if a == b => None,
        _ => return None,
    };
    let bits = [0, 1, 2].map(|index| args.get(index).map_or(0, |arg| arg.bits));
    Some(Scalar { bits: op.evaluate(last_operand, result, bits)?, base })
}
