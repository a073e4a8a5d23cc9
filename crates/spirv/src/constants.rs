//! Constants. A composite stays a list of ids, so a large table costs nothing until it is written out.

use std::rc::Rc;

use smallvec::SmallVec;
use weftcl_ir as ir;
use weftcl_ir::GlobalId;

use super::binary::Id;
use super::error::{Result, refuse};
use super::limits::Budget;
use super::scope::Scope;
use super::types::Type;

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
