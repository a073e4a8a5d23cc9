//! What the ids outside a unit's functions stand for, once its constants are specialised.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::{Op, StorageClass};

use super::binary::{Id, Instruction};
use super::constants::{Constant, InitialBytes};
use super::error::{Error, Result, refuse};
use super::link::Linker;
use super::types::{Type, TypeKind};
use super::{LinkUnit, Module};

pub struct Scope<'m> {
    pub module: &'m Module,
    /// The unit's place in the list that is being linked.
    pub index: usize,
    pub specializations: FxHashMap<u32, u64>,
    types: FxHashMap<Id, Rc<Type>>,
    constants: FxHashMap<Id, Constant<'m>>,
}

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
        let mut variables = Vec::new();
        for &position in &unit.module.declarations {
            let inst = unit.module.instruction(position)?;
            scope.declare(inst, program).map_err(|error| error.within(inst))?;
            variables.extend((inst.op == Op::Variable).then_some(inst));
        }
        // An initial value may hold the address of a later variable.
        for inst in variables {
            program.variables.define(inst.operands, &scope, &mut program.budget)?;
        }
        Ok(scope)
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

    pub fn ty(&self, id: Id) -> Result<Rc<Type>> {
        self.types.get(&id).cloned().ok_or_else(|| Error::new(format_args!("%{id} is not a type")))
    }

    /// Where a pointer type points, and to what.
    pub fn pointee(&self, pointer: &Type) -> Result<(StorageClass, Rc<Type>)> {
        let TypeKind::Pointer(class, pointee) = pointer.kind else { refuse!("a pointer is needed") };
        Ok((class, self.ty(pointee)?))
    }

    /// A constant, or the address of a variable.
    pub fn constant(&self, id: Id) -> Result<&Constant<'m>> {
        self.constants.get(&id).ok_or_else(|| Error::new(format_args!("%{id} is not a value here")))
    }

    pub fn integer(&self, id: Id) -> Result<u64> {
        match &self.constant(id)?.contents {
            InitialBytes::Zero => Ok(0),
            InitialBytes::Scalars(scalars) if scalars.len() == 1 && scalars[0].base.is_none() => {
                Ok(scalars[0].bits)
            }
            _ => refuse!("%{id} is not a constant integer"),
        }
    }
}
