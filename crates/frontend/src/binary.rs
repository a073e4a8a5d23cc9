//! Program binaries: SPIR-V modules in a versioned, checksummed wrapper. `docs/programs.md` has the layout.

use std::sync::Arc;

use weftcl_host::config::Checks;
use weftcl_host::{config, cpu};
use weftcl_ir as ir;
use weftcl_spirv as spirv;

use super::wire::{Reader, WireWriter};
use crate::error::{InvalidInput, invalid};

const MAGIC: &[u8; 8] = b"WeftCL\0\0";
const FORMAT: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryKind {
    Object = 1,
    Library = 2,
    Executable = 4,
}

/// One compiled source, or one module that the application gave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unit {
    pub spirv: Arc<[u8]>,
    pub specializations: Vec<(u32, u64)>,
    pub fast_math: bool,
    /// Local sizes must divide global sizes.
    pub uniform_groups: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    pub kind: BinaryKind,
    pub units: Vec<Unit>,
}

/// The options for linking a plain program that will run on this CPU.
pub fn link_options() -> spirv::LinkOptions {
    let (has_fma, is_weakly_ordered) = (config::isa().has_fma_and_halves(), cpu::IS_WEAKLY_ORDERED);
    spirv::LinkOptions { fast_math: false, probes: false, has_fma, is_weakly_ordered }
}

impl Binary {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = WireWriter(MAGIC.to_vec());
        out.number(FORMAT);
        out.number(self.kind as u64);
        out.list(&self.units, |out, unit| {
            out.number(u64::from(unit.fast_math) | u64::from(unit.uniform_groups) << 1);
            out.list(&unit.specializations, |out, &(id, value)| {
                out.number(id.into());
                out.number(value);
            });
            out.bytes(&unit.spirv);
        });
        let checksum = blake3::hash(&out.0);
        out.0.extend(checksum.as_bytes());
        out.0
    }

    pub fn decode(bytes: &[u8]) -> Result<Binary, InvalidInput> {
        let damaged = || invalid!("the binary of {} bytes is damaged or cut short", bytes.len());
        if !bytes.starts_with(MAGIC) {
            return Err(invalid!("the binary was not made by WeftCL"));
        }
        let (body, checksum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        let mut input = Reader(body.strip_prefix(MAGIC).ok_or_else(damaged)?);
        let format = input.number().ok_or_else(damaged)?;
        if format != FORMAT {
            return Err(invalid!("the binary has format {format}; this driver reads {FORMAT}"));
        }
        let is_intact = blake3::hash(body) == blake3::Hash::from_bytes(*checksum);
        is_intact.then(|| Binary::read(&mut input)).flatten().ok_or_else(damaged)
    }

    fn read(input: &mut Reader<'_>) -> Option<Binary> {
        let code = input.number()?;
        let kinds = [BinaryKind::Object, BinaryKind::Library, BinaryKind::Executable];
        let kind = kinds.into_iter().find(|&kind| kind as u64 == code)?;
        let units = input.list(|input| {
            let flags = input.number()?;
            let specializations =
                input.list(|input| Some((input.number()?.try_into().ok()?, input.number()?)))?;
            let spirv = input.bytes()?.into();
            Some(Unit { spirv, specializations, fast_math: flags & 1 != 0, uniform_groups: flags & 2 != 0 })
        })?;
        input.0.is_empty().then_some(Binary { kind, units })
    }

    pub fn spirv_bytes(&self) -> usize {
        self.units.iter().map(|unit| unit.spirv.len()).sum()
    }

    pub fn link(&self) -> Result<ir::VerifiedModule, spirv::Error> {
        self.link_for(Checks::default())
    }

    pub fn link_for(&self, checks: Checks) -> Result<ir::VerifiedModule, spirv::Error> {
        spirv::check_size(self.spirv_bytes())?;
        let modules = self
            .units
            .iter()
            .map(|unit| spirv::Module::decode(&unit.spirv))
            .collect::<Result<Vec<_>, _>>()?;
        let units = modules.iter().zip(&self.units);
        let units: Vec<_> = units
            .map(|(module, unit)| spirv::LinkUnit { module, specializations: &unit.specializations })
            .collect();
        let fast_math = self.units.iter().all(|unit| unit.fast_math);
        let options =
            spirv::LinkOptions { fast_math, probes: checks.look_inside_kernels(), ..link_options() };
        spirv::link(&units, &options)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cut_and_flipped_bit_is_noticed() {
        let unit = Unit {
            spirv: [7; 20].into(),
            specializations: vec![(3, 9)],
            fast_math: true,
            uniform_groups: false,
        };
        let binary = Binary { kind: BinaryKind::Library, units: vec![unit] };
        let bytes = binary.encode();
        assert_eq!(Binary::decode(&bytes).unwrap(), binary);
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= 4;
            assert!(Binary::decode(&flipped).is_err() && Binary::decode(&bytes[..at]).is_err());
        }
    }
}
