//! What the kernels of one program share: its IR, its variables and its optimised helper functions.

use std::hash::{DefaultHasher, Hash, Hasher};

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use once_cell::sync::OnceCell;

use super::allocation::{Allocation, Packer};
use super::{OutOfResources, Region, Settings};
use crate::ir::passes::{self, Callees, TooLarge};
use crate::ir::{AddressSpace, Function, FunctionId, Global, GlobalId, Module};

pub struct Program {
    pub module: Module,
    pub settings: Settings,
    /// The memory of each variable, in rising order. Local variables have none here.
    pub variables: SecondaryMap<GlobalId, Region>,
    /// Each function is optimised when the first kernel needs it.
    /// It comes with whether it sees other work-items' writes.
    optimized: PrimaryMap<FunctionId, OnceCell<(bool, Function)>>,
    fingerprint: OnceCell<u64>,
    _memory: Allocation,
}

impl Program {
    pub fn new(module: Module, settings: Settings) -> Result<Program, OutOfResources> {
        let shared = || module.globals.iter().filter(|(_, global)| global.space != AddressSpace::Local);
        let mut packer = Packer::default();
        let offsets: Vec<u64> = shared().map(|(_, global)| packer.place(global.size, global.align)).collect();
        let memory = Allocation::new(packer.size, packer.align, "program-scope variables")?;
        // SAFETY: the regions are used by launches, which keep this program alive.
        let whole = unsafe { memory.region() };
        let mut variables = SecondaryMap::with_default(Region::EMPTY);
        for ((id, global), &offset) in shared().zip(&offsets) {
            let region = whole.part(offset, global.size);
            variables[id] = if global.space == AddressSpace::Global { region } else { region.read_only() };
        }
        for ((_, global), &offset) in shared().zip(&offsets) {
            // SAFETY: the variable's bytes lie inside the new allocation, which nothing else uses yet.
            let bytes = unsafe {
                std::slice::from_raw_parts_mut(memory.start().add(offset as usize), global.size as usize)
            };
            initialize(bytes, global, &variables);
        }
        let optimized = module.functions.keys().map(|_| OnceCell::new()).collect();
        Ok(Program { module, settings, variables, optimized, fingerprint: OnceCell::new(), _memory: memory })
    }

    /// The same for each build of a source, and another for any other program.
    pub fn fingerprint(&self) -> u64 {
        *self.fingerprint.get_or_init(|| {
            let (module, mut hasher) = (&self.module, DefaultHasher::new());
            (&module.files, &module.texts).hash(&mut hasher);
            for function in module.functions.values() {
                function.all_insts().for_each(|inst| (inst.op, &inst.args, inst.line).hash(&mut hasher));
                function.values.keys().for_each(|value| function.as_constant(value).hash(&mut hasher));
            }
            hasher.finish()
        })
    }

    /// A kernel's own function after optimisation. Its callees are then ready for [`Callees::body`].
    pub fn optimize_kernel(&self, kernel: FunctionId) -> Result<Function, TooLarge> {
        let optimize = |id: FunctionId| match self.settings.optimize {
            _ if self.module.has_probes => {
                passes::optimize_probed(&self.module.functions[id], self, id == kernel)
            }
            true => passes::optimize(&self.module.functions[id], self, id == kernel),
            false => passes::legalize(&self.module.functions[id], self),
        };
        for id in callees_first(&self.module.functions[kernel], |id| &self.module.functions[id]) {
            let summarised = |body: Function| (passes::sees_others(&body, self), body);
            self.optimized[id].get_or_try_init(|| optimize(id).map(summarised))?;
        }
        optimize(kernel)
    }

    fn optimized(&self, id: FunctionId) -> &(bool, Function) {
        self.optimized[id].get().expect("callees are optimised before their callers")
    }
}

impl Callees for Program {
    fn body(&self, id: FunctionId) -> &Function {
        &self.optimized(id).1
    }

    fn sees_others(&self, id: FunctionId) -> bool {
        self.optimized(id).0
    }
}

fn initialize(bytes: &mut [u8], global: &Global, variables: &SecondaryMap<GlobalId, Region>) {
    let mut write = |offset: u64, value: &[u8]| {
        bytes.iter_mut().skip(offset as usize).zip(value).for_each(|(byte, &value)| *byte = value);
    };
    write(0, &global.contents);
    for relocation in &global.relocations {
        let address = variables[relocation.target].start().wrapping_add_signed(relocation.addend);
        write(relocation.offset, &address.to_le_bytes());
    }
}

/// The functions that `root` may reach, each after those that it calls.
pub fn callees_first<'a>(root: &'a Function, body: impl Fn(FunctionId) -> &'a Function) -> Vec<FunctionId> {
    let (mut order, mut seen) = (Vec::new(), EntitySet::new());
    let mut path = vec![(None, root.callees())];
    while let Some((id, callees)) = path.last_mut() {
        match callees.find(|&callee| seen.insert(callee)) {
            Some(callee) => path.push((Some(callee), body(callee).callees())),
            None => {
                order.extend(*id);
                path.pop();
            }
        }
    }
    order
}
