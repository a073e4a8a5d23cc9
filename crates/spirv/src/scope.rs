//! What the ids outside a unit's functions stand for, once its constants are specialised.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use spirv::StorageClass;

use super::Module;
use super::binary::Id;
use super::constants::{Constant, InitialBytes};
use super::error::{Error, Result, refuse};
use super::types::{Type, TypeKind};

pub struct Scope<'m> {
    pub module: &'m Module,
    /// The unit's place in the list that is being linked.
    pub index: usize,
    pub specializations: FxHashMap<u32, u64>,
    pub types: FxHashMap<Id, Rc<Type>>,
    pub constants: FxHashMap<Id, Constant<'m>>,
}

impl<'m> Scope<'m> {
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
