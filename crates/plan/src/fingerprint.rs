//! Hashes all of a plan that its code depends on, so that equal kernels of different builds can share that code.

use std::hash::{Hash, Hasher};

use crate::Plan;

/// Collects what is hashed, since a 64-bit hash could collide.
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.len() as u64
    }
}

impl Plan {
    /// Names are left out. The result only compares with that of the same build of the driver.
    pub fn fingerprint(&self) -> blake3::Hash {
        let Plan { routines, words, variables, local_memory, private_memory, traits, sites: _ } = self;
        let mut bytes =
            Bytes(format!("{:?}", (words, variables, local_memory, private_memory, traits)).into_bytes());
        for routine in routines {
            let function = &routine.function;
            (&routine.origins, routine.slots.values().as_slice(), &function.returns).hash(&mut bytes);
            (function.values.len(), function.blocks.len()).hash(&mut bytes);
            function.slots.values().for_each(|slot| (slot.size, slot.align).hash(&mut bytes));
            function
                .values
                .keys()
                .for_each(|it| (function.type_of(it), function.as_constant(it)).hash(&mut bytes));
            for (block, data) in &function.blocks {
                (&data.params, &data.terminator, data.insts.len()).hash(&mut bytes);
                function
                    .insts_of(block)
                    .for_each(|it| (it.op, &it.args, &it.results, it.line).hash(&mut bytes));
            }
        }
        blake3::hash(&bytes.0)
    }
}
