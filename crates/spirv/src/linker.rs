//! What the units of a program share while they are lowered: its variables, and the functions that it needs.

use std::rc::Rc;
use std::sync::Arc;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use spirv::LinkageType;
use weftcl_ir as ir;
use weftcl_ir::{AddressSpace, Function, FunctionId, KernelRole, Op, Parameter, ParameterKind};

use super::binary::Id;
use super::debug_info::DebugReader;
use super::error::{Error, Result, refuse};
use super::kernel::{KernelReader, plain_kernel};
use super::limits::Budget;
use super::passing::{Passing, passing_of};
use super::scope::Scope;
use super::variables::{Variables, are_alike};
use super::{LinkOptions, LinkUnit, Module};

/// A function, by the index of its unit and its id there.
pub type FunctionRef = (usize, Id);

pub struct Callee {
    pub place: FunctionRef,
    pub sub_group_size: usize,
    pub name: String,
    pub passing: Rc<[Passing]>,
    /// Once it is lowered, the IR's parameters that point to a struct which it copies first.
    pub copied: Vec<usize>,
}

/// What the units share while they are lowered.
#[derive(Default)]
pub struct Linker<'m> {
    pub options: LinkOptions,
    /// The sub-group size of the function being lowered. Kernels of different sizes each get their own copy of callees.
    pub sub_group_size: usize,
    pub variables: Variables,
    pub budget: Budget,
    /// The functions that are needed so far, lowered or not.
    pub callees: PrimaryMap<FunctionId, Callee>,
    pub kernels: Vec<ir::KernelInfo>,
    /// The indices of the kernels that run blocks.
    blocks: FxHashMap<FunctionId, usize>,
    pub uses_device_queues: bool,
    /// See [`ir::Module::names`].
    pub names: Vec<String>,
    /// Only for the debugger.
    pub debug: Option<DebugReader>,
    modules: Vec<&'m Module>,
    ids: FxHashMap<(FunctionRef, usize), FunctionId>,
    exports: FxHashMap<Arc<str>, Vec<FunctionRef>>,
    /// Definitions that were dropped in favour of another, and must turn out to be the same.
    pub duplicates: Vec<(FunctionId, FunctionRef)>,
    pub files: Vec<String>,
    pub texts: Vec<String>,
    file_numbers: FxHashMap<FunctionRef, u32>,
}

impl<'m> Linker<'m> {
    pub fn new(units: &[LinkUnit<'m>], options: &LinkOptions) -> Linker<'m> {
        let modules: Vec<_> = units.iter().map(|unit| unit.module).collect();
        let words: u64 = modules.iter().map(|module| module.words.len() as u64).sum();
        let mut exports = FxHashMap::<_, Vec<_>>::default();
        for (unit, module) in modules.iter().enumerate() {
            for function in module.functions.values().filter(|function| !function.body.is_empty()) {
                if let Some(linkage) = &module.decorations(function.id).linkage {
                    exports.entry(linkage.name.clone()).or_default().push((unit, function.id));
                }
            }
        }
        let budget = Budget::for_words(words);
        Linker {
            options: *options,
            sub_group_size: options.device.sub_group_size,
            modules,
            exports,
            budget,
            ..Linker::default()
        }
    }

    pub fn add_entry_points(&mut self, scopes: &[Scope<'m>]) -> Result<()> {
        let mut by_name = FxHashMap::default();
        for scope in scopes {
            let reader = KernelReader::new(scope, self.options.device);
            for (id, name) in &scope.module.entry_points {
                let place = (scope.index, *id);
                if let Some(&kept) = by_name.get(name) {
                    self.duplicates.push((kept, place));
                    continue;
                }
                let in_kernel = |error: Error| error.within(format_args!("kernel {name}"));
                let outline = scope.module.function(*id).map_err(in_kernel)?;
                self.budget
                    .spend(outline.parameters.len() + scope.module.modes.get(id).map_or(0, Vec::len))?;
                if outline.body.is_empty() {
                    refuse!("kernel {name} has no body");
                }
                if reader.is_block(outline) {
                    continue;
                }
                let kernel = reader.read(name, outline).map_err(in_kernel)?;
                self.sub_group_size = kernel.sub_group_size;
                let function = self.require(place)?;
                self.callees[function].name.clone_from(name);
                // Each unit has its own constructors, whatever their names.
                by_name.extend((kernel.role == KernelRole::Entry).then_some((name, function)));
                self.add_kernel(kernel, function);
            }
        }
        Ok(())
    }

    fn add_kernel(&mut self, kernel: ir::KernelInfo, function: FunctionId) -> usize {
        let flushes_denormals = self.options.math.flushes_denormals && !self.options.device.is_loose;
        self.kernels.push(ir::KernelInfo { function, flushes_denormals, ..kernel });
        self.kernels.len() - 1
    }

    /// The index of the kernel that runs a block's function, with the sub-group size of the kernel that enqueues it.
    pub fn block_kernel(&mut self, place @ (unit, id): FunctionRef) -> Result<usize> {
        let (module, outline) = (self.modules[unit], self.modules[unit].function(id)?);
        if outline.body.is_empty() {
            refuse!("the block {} has no body", module.name(id));
        }
        let function = self.require(place)?;
        if let Some(&index) = self.blocks.get(&function) {
            return Ok(index);
        }
        let kinds = (0..outline.parameters.len()).map(|index| match index {
            0 => ParameterKind::Struct { size: 0 },
            _ => ParameterKind::Pointer(AddressSpace::Local),
        });
        // Clang calls it `__f_block_invoke_kernel`.
        let name = module.name(id).trim_start_matches('_').trim_end_matches("_kernel").to_owned();
        let kernel = plain_kernel(
            name,
            KernelRole::Block,
            kinds.map(Parameter::unnamed).collect(),
            self.sub_group_size,
        );
        let index = self.add_kernel(kernel, function);
        self.blocks.insert(function, index);
        Ok(index)
    }

    pub fn is_block_kernel(&self, place: FunctionRef) -> bool {
        self.ids.get(&(place, self.sub_group_size)).is_some_and(|function| self.blocks.contains_key(function))
    }

    /// The function that a call of `place` runs, unless no unit defines it.
    pub fn resolve(&mut self, (unit, id): FunctionRef) -> Result<Option<FunctionId>> {
        let module = self.modules[unit];
        let Some(linkage) = &module.decorations(id).linkage else {
            let is_defined = !module.function(id)?.body.is_empty();
            return is_defined.then(|| self.require((unit, id))).transpose();
        };
        // Once a name is resolved, only the definition that was kept is left under it.
        let Some(places) = self.exports.get_mut(&linkage.name) else { return Ok(None) };
        let is_strong = |&(unit, id): &FunctionRef| {
            self.modules[unit]
                .decorations(id)
                .linkage
                .as_ref()
                .is_some_and(|it| it.kind == LinkageType::Export)
        };
        let mut strong = places.iter().copied().filter(is_strong);
        let (kept, others) = (strong.next().unwrap_or(places[0]), Vec::from_iter(strong));
        *places = vec![kept];
        let function = self.require(kept)?;
        self.duplicates.extend(others.into_iter().map(|place| (function, place)));
        Ok(Some(function))
    }

    fn require(&mut self, place @ (unit, id): FunctionRef) -> Result<FunctionId> {
        let sub_group_size = self.sub_group_size;
        if let Some(&function) = self.ids.get(&(place, sub_group_size)) {
            return Ok(function);
        }
        let module = self.modules[unit];
        let passing = passing_of(module.function(id)?, module).into();
        let function = self.callees.push(Callee {
            place,
            sub_group_size,
            name: module.name(id),
            passing,
            copied: Vec::new(),
        });
        self.ids.insert((place, sub_group_size), function);
        Ok(function)
    }

    /// The index in the program's list of files of a unit's `OpString`.
    pub fn file_number(&mut self, place @ (unit, id): FunctionRef) -> u32 {
        *self.file_numbers.entry(place).or_insert_with(|| {
            self.files.push(self.modules[unit].strings.get(&id).cloned().unwrap_or_default());
            self.texts.push(self.modules[unit].text_of(id).unwrap_or_default());
            self.files.len() as u32 - 1
        })
    }

    pub fn file_name(&self, number: u32) -> &str {
        self.files.get(number as usize).map_or("", String::as_str)
    }

    /// Lowering is deterministic, so equal functions have equal arenas, but for what is private to a unit.
    pub fn are_same(&self, a: &Function, b: &Function) -> bool {
        let globals = &self.variables.globals;
        let ops_match = |a, b| match (a, b) {
            (Op::Call(a), Op::Call(b)) => {
                let name = |callee: FunctionId| &self.callees[callee].name;
                name(a) == name(b) || name(a).starts_with('%') && name(b).starts_with('%')
            }
            (Op::GlobalAddress(a), Op::GlobalAddress(b)) => a == b || are_alike(&globals[a], &globals[b]),
            _ => a == b,
        };
        let values = |f: &Function| f.values.values().map(|it| (it.ty, it.definition)).collect::<Vec<_>>();
        values(a) == values(b)
            && a.blocks.values().map(|it| &it.terminator).eq(b.blocks.values().map(|it| &it.terminator))
            && a.insts.len() == b.insts.len()
            && a.insts.values().zip(b.insts.values()).all(|(a, b)| ops_match(a.op, b.op) && a.args == b.args)
    }
}
