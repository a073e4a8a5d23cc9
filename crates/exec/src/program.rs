//! What the kernels of one program share while they run: its IR and its variables.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use once_cell::sync::OnceCell;
use weftcl_builtins::Region;
use weftcl_ir::{AddressSpace, Global, GlobalId, Module};
use weftcl_plan::{OutOfResources, Packer};

use crate::allocation::KernelAllocation;

pub struct LoadedProgram {
    pub module: Arc<Module>,
    /// The memory of each variable, in rising order. Local variables have none here.
    pub variables: SecondaryMap<GlobalId, Region>,
    fingerprint: OnceCell<u64>,
    _memory: KernelAllocation,
}

impl LoadedProgram {
    pub fn new(module: Arc<Module>) -> Result<LoadedProgram, OutOfResources> {
        let shared = || module.globals.iter().filter(|(_, global)| global.space != AddressSpace::Local);
        let mut packer = Packer::default();
        let offsets: Vec<u64> = shared().map(|(_, global)| packer.place(global.size, global.align)).collect();
        let memory = KernelAllocation::new(packer.size, packer.align, "program-scope variables")?;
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
        Ok(LoadedProgram { module, variables, fingerprint: OnceCell::new(), _memory: memory })
    }

    /// Returns a hash that is the same for each build of a source, and differs between programs.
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
