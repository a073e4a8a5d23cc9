//! Checks the rules that passes and executors rely on: types, and definitions that dominate their uses.

use std::ops::Deref;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{
    Arith, Atomic, Block, Dialect, Function, InstData, Module, Op, SourceLine, Ssa, Terminator, Type, Value,
};
use crate::{FunctionId, KernelInfo, ParameterKind, SUB_GROUP_SIZES};

/// The most values that one load or store moves.
pub const MAX_ACCESS_VALUES: usize = 16;

/// Code that passes run on.
pub trait Verify {
    fn verify(&self) -> Result<(), VerifyError>;
}

#[derive(Debug, thiserror::Error)]
#[error("in function {function}: {problem}")]
pub struct VerifyError {
    pub function: String,
    pub line: SourceLine,
    pub problem: String,
}

/// A module that is safe to run. Its functions keep the rules, none is recursive, and each kernel's function takes what
/// its parameters say.
#[derive(Clone, Debug)]
pub struct VerifiedModule(Module);

impl VerifiedModule {
    pub fn new(module: Module) -> Result<VerifiedModule, VerifyError> {
        for function in module.functions.values() {
            verify_with(function, |inst| {
                has_valid_types(inst, function) && fits_module(inst, function, &module)
            })?;
        }
        let fail = |function: &str, problem: &str| {
            Err(VerifyError {
                function: function.into(),
                line: SourceLine::default(),
                problem: problem.into(),
            })
        };
        if let Some(id) = find_recursion(&module) {
            return fail(&module.functions[id].name, "it calls itself");
        }
        match module.kernels.iter().find(|kernel| !fits_its_function(kernel, &module)) {
            Some(kernel) => fail(&kernel.name, "it does not take what its kernel's parameters give"),
            None => Ok(VerifiedModule(module)),
        }
    }

    pub fn into_inner(self) -> Module {
        self.0
    }
}

impl Deref for VerifiedModule {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0
    }
}

/// Between passes, a function is checked by itself, and may have operations that only passes make.
impl Verify for Function {
    fn verify(&self) -> Result<(), VerifyError> {
        verify_with(self, |inst| has_valid_types(inst, self))
    }
}

/// A function on a cycle of calls.
fn find_recursion(module: &Module) -> Option<FunctionId> {
    let (mut seen, mut finished) = (EntitySet::new(), EntitySet::new());
    for root in module.functions.keys() {
        let mut path = Vec::from_iter(seen.insert(root).then(|| (root, module.functions[root].callees())));
        while let Some((id, callees)) = path.last_mut() {
            match callees.find(|&callee| !finished.contains(callee)) {
                Some(callee) if !seen.insert(callee) => return Some(callee),
                Some(callee) => path.push((callee, module.functions[callee].callees())),
                None => _ = (finished.insert(*id), path.pop()),
            }
        }
    }
    None
}

fn fits_its_function(kernel: &KernelInfo, module: &Module) -> bool {
    let words = kernel.parameters.iter().flat_map(|parameter| match parameter.kind {
        ParameterKind::Value { element, count, .. } => std::iter::repeat_n(element, count),
        ParameterKind::Sampler => std::iter::repeat_n(Type::I32, 1),
        _ => std::iter::repeat_n(Type::I64, 1),
    });
    SUB_GROUP_SIZES.contains(&kernel.sub_group_size)
        && module.functions.get(kernel.function).is_some_and(|it| words.eq(it.types_of(it.params())))
}

/// Whether the instruction is allowed in a front end's module, and the global or callee that it names exists.
fn fits_module(inst: &InstData, function: &Function, module: &Module) -> bool {
    let (args, results) = (|| function.types_of(&inst.args), || function.types_of(&inst.results));
    match inst.op {
        Op::GlobalAddress(global) => module.globals.is_valid(global),
        Op::Probe(probe) => probe.accepts(&args(), &results()),
        Op::Call(callee) => (module.functions.get(callee)).is_some_and(|callee| {
            callee.types_of(callee.params()) == args() && callee.returns == results()[..]
        }),
        Op::Rare | Op::Pixels(_) | Op::Phase(_) => false,
        _ => true,
    }
}

/// Checks a function of any dialect, given that dialect's rules for types.
pub fn verify_with<O: Dialect>(
    function: &Ssa<O>,
    has_valid_types: impl Fn(&InstData<O>) -> bool,
) -> Result<(), VerifyError> {
    let cfg = function.cfg();
    let dominators = function.dominators();
    let fail = |line, problem| Err(VerifyError { function: function.name.clone(), line, problem });
    // Dominators come first in this order, so a value that is not here yet does not dominate.
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for &block in &cfg.order {
        let is_undefined = |homes: &SecondaryMap<Value, Option<Block>>, value: Value| {
            function.as_constant(value).is_none()
                && !homes[value].is_some_and(|home| dominators.dominates(home, block))
        };
        function.blocks[block].params.iter().for_each(|&param| homes[param] = Some(block));
        for inst in function.insts_of(block) {
            if let Some(value) = inst.args.iter().find(|&&arg| is_undefined(&homes, arg)) {
                return fail(inst.line, format!("{:?} uses {value} where it is not defined", inst.op));
            }
            if !has_valid_types(inst) {
                let (args, results) = (function.types_of(&inst.args), function.types_of(&inst.results));
                return fail(inst.line, format!("{:?} cannot take {args:?} and give {results:?}", inst.op));
            }
            inst.results.iter().for_each(|&result| homes[result] = Some(block));
        }
        let terminator = &function.blocks[block].terminator;
        if let Some(value) = terminator.uses().find(|&value| is_undefined(&homes, value)) {
            return fail(
                SourceLine::default(),
                format!("the end of {block} uses {value} where it is not defined"),
            );
        }
        if !is_valid_terminator(terminator, function) {
            return fail(SourceLine::default(), format!("{block} has an ill-formed end: {terminator:?}"));
        }
    }
    Ok(())
}

fn is_valid_terminator(terminator: &Terminator, function: &Ssa<impl Dialect>) -> bool {
    let operands_fit = match terminator {
        Terminator::Jump(_) => true,
        Terminator::Branch(condition, _) => function.type_of(*condition) == Type::Bool.into(),
        Terminator::Return(values) => function.types_of(values)[..] == function.returns,
    };
    operands_fit
        && terminator.edges().iter().all(|edge| {
            edge.target != function.entry()
                && function.types_of(&edge.args) == function.types_of(&function.blocks[edge.target].params)
        })
}

fn has_valid_types(inst: &InstData, function: &Function) -> bool {
    use Type::{I32, I64};
    let (args, results) = (function.types_of(&inst.args), function.types_of(&inst.results));
    let is_storable = |types: &[Type]| {
        (1..=MAX_ACCESS_VALUES).contains(&types.len())
            && types.iter().all(|&ty| ty == types[0] && ty != Type::Bool)
    };
    let is_element =
        |slot, ty| function.slots.get(slot).is_some_and(|slot| Type::integer(slot.align) == Some(ty));
    match (inst.op, &args[..], &results[..]) {
        (Op::Arith(op), args, &[result]) => op.accepts(args, result),
        (Op::Math(math), args, &[result]) => math.accepts(args, result),
        (Op::Service(service), args, results) => service.accepts(args, results),
        (Op::WorkItem(mut query), [], [I64]) => query.dimension_mut().is_none_or(|d| *d < 3),
        (Op::SlotAddress(slot), [], [I64]) => function.slots.is_valid(slot),
        (Op::GlobalAddress(_) | Op::Pixels(_), [], [I64]) => true,
        (Op::Load { .. }, [I64], values) | (Op::Store { .. }, [I64, values @ ..], []) => is_storable(values),
        (Op::LoadElement(slot), [I32], &[ty]) | (Op::StoreElement(slot), &[I32, ty], []) => {
            is_element(slot, ty)
        }
        (Op::Atomic(atomic), [I64, operands @ ..], &[ty]) => is_valid_atomic(atomic, operands, ty),
        (Op::Fence | Op::Barrier | Op::Yield | Op::Regroup | Op::Rare, [], []) => true,
        // Their types change when shadows are added, or depend on other functions.
        (Op::Probe(_) | Op::Call(_) | Op::Phase(_), ..) => true,
        _ => false,
    }
}

fn is_valid_atomic(atomic: Atomic, operands: &[Type], ty: Type) -> bool {
    use Arith::*;
    let (count, fits) = match atomic {
        Atomic::Load => (0, ty.is_integer()),
        Atomic::Exchange => (1, ty.is_integer()),
        Atomic::CompareExchange => (2, ty.is_integer()),
        Atomic::Update(Add | Sub | And | Or | Xor | UMin | UMax | SMin | SMax) => (1, ty.is_integer()),
        Atomic::Update(op) => (1, ty.is_float() && matches!(op, FAdd | FMin | FMax)),
    };
    let least_bytes = if matches!(atomic, Atomic::Update(_)) { 4 } else { 2 };
    fits && ty.bytes() >= least_bytes
        && operands.len() == count
        && operands.iter().all(|&operand| operand == ty)
}
