//! The program's variables outside functions, joined across units by their linkage names.

use std::collections::VecDeque;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::smallvec;
use spirv::{BuiltIn, LinkageType, StorageClass};
use weftcl_ir::{AddressSpace, Global, GlobalId, HostAccess, HostVariable, Module, Relocation};

use super::binary::{Id, Words};
use super::constants::{InitialBytes, Scalar};
use super::decorations::Decorations;
use super::error::{Result, refuse};
use super::limits::{Budget, MAX_INITIALIZED_BYTES, MAX_SUB_GROUPS};
use super::scope::Scope;
use super::types::Type;

#[derive(Default)]
pub struct Variables {
    pub globals: PrimaryMap<GlobalId, Global>,
    /// Names from `HostAccessINTEL` come first, so that they win over an equal linkage name.
    pub for_host: VecDeque<HostVariable>,
    by_name: FxHashMap<Arc<str>, GlobalId>,
    is_defined: SecondaryMap<GlobalId, bool>,
    is_weak: SecondaryMap<GlobalId, bool>,
    /// Variables that stand for what else is missing, with a sentence on each.
    gaps: FxHashMap<GlobalId, String>,
    initialized_bytes: u64,
    collective_scratch: Option<GlobalId>,
}

impl Variables {
    /// Gives the variable `id` its address.
    pub fn declare<'m>(&mut self, id: Id, pointer: &Type, scope: &Scope<'m>) -> Result<InitialBytes<'m>> {
        let decorations = scope.module.decorations(id);
        let (class, _) = scope.pointee(pointer)?;
        if let Some(number) = decorations.built_in {
            let Some(name) = BuiltIn::from_u32(number) else { refuse!("built-in {number} is unknown") };
            return Ok(InitialBytes::BuiltIn(name));
        }
        let space = match class {
            StorageClass::CrossWorkgroup => AddressSpace::Global,
            // llvm-spirv leaves the strings of annotations in the Function class.
            StorageClass::UniformConstant | StorageClass::Function => AddressSpace::Constant,
            StorageClass::Workgroup => AddressSpace::Local,
            _ => refuse!("a variable outside functions cannot be in the {class:?} storage class"),
        };
        let mut add = || self.globals.push(blank(scope.module.name(id), space, 0, 1));
        let global = match &decorations.linkage {
            Some(linkage) => *self.by_name.entry(linkage.name.clone()).or_insert_with(add),
            None => add(),
        };
        Ok(InitialBytes::Scalars(smallvec![Scalar { bits: 0, base: Some(global) }]))
    }

    /// Gives a declared variable its size and initial value. `words` are those of its `OpVariable`.
    pub fn define(&mut self, words: Words<'_>, scope: &Scope<'_>, budget: &mut Budget) -> Result<()> {
        let id = words.get(1)?;
        let (address, decorations) = (scope.constant(id)?, scope.module.decorations(id));
        let linkage = decorations.linkage.as_ref().map(|linkage| linkage.kind);
        let InitialBytes::Scalars(scalars) = &address.contents else { return Ok(()) };
        let Some(global) = scalars[0].base.filter(|_| linkage != Some(LinkageType::Import)) else {
            return Ok(());
        };
        let (ty, declared) = (scope.pointee(&address.ty)?.1, &self.globals[global]);
        let align = ty.align.max(decorations.alignment);
        let mut variable = blank(declared.name.clone(), declared.space, ty.size, align);
        if let (Ok(initial), false) = (words.get(3), variable.space == AddressSpace::Local) {
            self.initialize(&mut variable, initial, scope, budget)?;
        }
        if variable.space != AddressSpace::Local {
            self.name_for_host(global, decorations);
        }
        let is_weak = linkage == Some(LinkageType::LinkOnceODR);
        if !std::mem::replace(&mut self.is_defined[global], true) || self.is_weak[global] && !is_weak {
            (self.globals[global], self.is_weak[global]) = (variable, is_weak);
        } else if !is_weak && !are_alike(&variable, &self.globals[global]) {
            refuse!("variable {} has two different definitions", variable.name);
        }
        Ok(())
    }

    fn name_for_host(&mut self, global: GlobalId, decorations: &Decorations) {
        let mut access = HostAccess { reads: true, writes: true };
        if let Some((name, declared)) = &decorations.host_access {
            access = *declared;
            self.for_host.push_front(HostVariable { name: name.clone(), global, access });
        }
        self.for_host.extend(decorations.linkage.iter().map(|it| HostVariable {
            name: it.name.clone(),
            global,
            access,
        }));
    }

    fn initialize(
        &mut self,
        variable: &mut Global,
        initial: Id,
        scope: &Scope<'_>,
        budget: &mut Budget,
    ) -> Result<()> {
        let initial = scope.constant(initial)?;
        if initial.ty.size != variable.size {
            refuse!("the initial value does not have the type of {}", variable.name);
        }
        initial.visit((0, 0), scope, budget, &mut |offset, _, ty, scalar| {
            let end = offset + ty.bytes();
            if self.initialized_bytes + end > MAX_INITIALIZED_BYTES {
                refuse!("initial values are over the limit of {MAX_INITIALIZED_BYTES} bytes");
            }
            if variable.contents.try_reserve((end as usize).saturating_sub(variable.contents.len())).is_err()
            {
                return Err(super::Error::shortage(format_args!(
                    "there is too little memory for {}",
                    variable.name
                )));
            }
            variable.contents.resize(offset as usize, 0);
            variable.contents.extend_from_slice(&scalar.bits.to_le_bytes()[..ty.bytes() as usize]);
            let relocation = |target| Relocation { offset, target, addend: scalar.bits as i64 };
            variable.relocations.extend(scalar.base.map(relocation));
            Ok(())
        })?;
        self.initialized_bytes += variable.contents.len() as u64;
        Ok(())
    }

    /// A variable that never gets a definition.
    pub fn gap(&mut self, problem: String) -> GlobalId {
        let global = self.globals.push(blank("missing".into(), AddressSpace::Constant, 1, 1));
        self.gaps.insert(global, problem);
        global
    }

    /// Why a variable of the finished module cannot be used.
    pub fn problem(&self, global: GlobalId, module: &Module) -> Option<String> {
        let undefined = || format!("variable {} is used but not defined", module.globals[global].name);
        (!self.is_defined[global]).then(|| self.gaps.get(&global).cloned().unwrap_or_else(undefined))
    }

    /// Local memory with eight bytes for each sub-group.
    pub fn collective_scratch(&mut self) -> GlobalId {
        let scratch = blank("collectives".into(), AddressSpace::Local, MAX_SUB_GROUPS as u64 * 8, 8);
        let global = *self.collective_scratch.get_or_insert_with(|| self.globals.push(scratch));
        self.is_defined[global] = true;
        global
    }
}

fn blank(name: String, space: AddressSpace, size: u64, align: u64) -> Global {
    Global { name, space, size, align, contents: Vec::new(), relocations: Vec::new() }
}

pub fn are_alike(a: &Global, b: &Global) -> bool {
    (a.space, a.size, a.relocations.len(), &a.contents) == (b.space, b.size, b.relocations.len(), &b.contents)
}
