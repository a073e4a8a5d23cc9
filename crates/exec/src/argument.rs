//! The values that a kernel is launched with.

use smallvec::SmallVec;
use weftcl_builtins::{Image, Region, Sampler};
use weftcl_ir::Type;

use super::Reach;

#[derive(Clone, Debug)]
pub enum Argument {
    /// A scalar, vector or struct.
    Bytes(SmallVec<[u8; 32]>),
    /// An address, and the object that it points into. Null has [`Region::EMPTY`].
    Pointer {
        address: u64,
        region: Region,
        reach: Reach,
    },
    /// This many bytes of local memory.
    Local(usize),
    Image(Box<Image>),
    Sampler(Sampler),
}

impl Argument {
    /// A pointer to the start of an object, which leads nowhere else.
    pub fn pointer_to(region: Region) -> Argument {
        Argument::Pointer { address: region.start(), region, reach: Reach::Object }
    }

    /// The buffer, allocation or pixels that it gives a kernel.
    pub fn region(&self) -> Option<Region> {
        match self {
            Argument::Pointer { region, .. } => Some(*region),
            Argument::Image(image) => Some(image.pixels),
            _ => None,
        }
    }

    /// The one range of memory that accesses through it may touch: its object, or the parent of a sub-buffer.
    pub fn reachable(&self) -> Option<Region> {
        let own = self.region()?;
        Some(self.reach().extent(own).filter(|all| all.is_writable() == own.is_writable()).unwrap_or(own))
    }

    pub fn reach(&self) -> Reach {
        if let Argument::Pointer { reach, .. } = self { *reach } else { Reach::Object }
    }

    /// An element of a scalar or vector, or a sampler's bits.
    pub fn bits(&self, ty: Type, element: usize) -> u64 {
        match self {
            Argument::Bytes(bytes) => {
                let bytes = bytes.chunks_exact(ty.bytes() as usize).nth(element).unwrap_or_default();
                bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)) & ty.all_ones()
            }
            Argument::Sampler(sampler) => sampler.0.into(),
            _ => 0,
        }
    }
}
