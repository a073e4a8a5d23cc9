//! Constants. A composite stays a list of ids, so a large table costs nothing until it is written out.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use spirv::Op;
use weftcl_ir as ir;
use weftcl_ir::{Arith, Function, GlobalId, Value};

use super::binary::{Id, Words};
use super::error::{Result, refuse};
use super::limits::Budget;
use super::link::Linker;
use super::lower::Lowerer;
use super::scope::Scope;
use super::types::{Type, TypeKind};

pub struct Constant<'m> {
    pub ty: Rc<Type>,
    pub contents: InitialBytes<'m>,
}

pub enum InitialBytes<'m> {
    /// Null or undefined.
    Zero,
    Scalars(SmallVec<[Scalar; 1]>),
    Composite(&'m [Id]),
    /// The address of a work-item's built-in variable.
    BuiltIn(spirv::BuiltIn),
}

/// A number, or that many bytes past a variable's address.
#[derive(Clone, Copy, Default)]
pub struct Scalar {
    pub bits: u64,
    pub base: Option<GlobalId>,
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
        if !matches!(ty.kind, TypeKind::Scalar | TypeKind::Sampler) {
            refuse!("the constant's type is not a scalar");
        }
        Ok(InitialBytes::Scalars(smallvec![Scalar { bits: bits & ty.element()?.all_ones(), base: None }]))
    }
}

impl Constant<'_> {
    /// Visits the scalars that may not be zero, with the offset, index and type of each.
    pub fn visit(
        &self,
        (offset, index): (u64, u64),
        scope: &Scope<'_>,
        budget: &mut Budget,
        visitor: &mut dyn FnMut(u64, u64, ir::Type, Scalar) -> Result<()>,
    ) -> Result<()> {
        budget.spend(1)?;
        match &self.contents {
            _ if self.ty.scalars == 0 => {}
            InitialBytes::Zero => {}
            InitialBytes::BuiltIn(name) => refuse!("the built-in {name:?} is not a constant"),
            InitialBytes::Scalars(scalars) if scalars.len() == 1 && !self.ty.is_aggregate() => {
                visitor(offset, index, self.ty.element()?, scalars[0])?;
            }
            InitialBytes::Scalars(scalars) => {
                budget.spend(scalars.len())?;
                let runs = self.ty.runs()?;
                let places = runs.iter().flat_map(|run| {
                    (0..run.count as u64).map(|lane| (run.offset + lane * run.element.bytes(), run.element))
                });
                for (((at, element), &scalar), index) in places.zip(scalars).zip(index..) {
                    visitor(offset + at, index, element, scalar)?;
                }
            }
            InitialBytes::Composite(ids) => {
                for (&id, position) in ids.iter().zip(0..) {
                    let member = self.ty.member(position)?;
                    let start = (offset + member.offset, index + member.first_scalar);
                    scope.constant(id)?.visit(start, scope, budget, visitor)?;
                }
            }
        }
        Ok(())
    }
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
