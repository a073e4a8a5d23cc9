//! Program binaries: SPIR-V modules in a versioned, checksummed wrapper. `docs/programs.md` has the layout.

use std::sync::Arc;

use weftcl_host::config::Checks;
use weftcl_host::{config, cpu};
use weftcl_ir as ir;
use weftcl_profile::profile;
use weftcl_spirv as spirv;
use weftcl_spirv::{MathOptions, SourceProbes};

use super::portable::{OPTIONS_FILE, PortableSource, TEXT_FILE};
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Unit {
    pub spirv: Arc<[u8]>,
    pub specializations: Vec<(u32, u64)>,
    pub math: MathOptions,
    /// Local sizes must divide global sizes.
    pub uniform_groups: bool,
    /// It was built with `-g`, so `enqueue_kernel` tells why it fails.
    pub detailed_errors: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary {
    pub kind: BinaryKind,
    pub units: Vec<Unit>,
}

/// A bit of `CL_DEVICE_SINGLE_FP_CONFIG`.
const DENORM: u64 = 1;

/// The options for linking a plain program that will run on this CPU, under the current profile.
pub fn link_options() -> spirv::LinkOptions {
    let (has_fma, is_weakly_ordered) = (config::isa().has_fma_and_halves(), cpu::IS_WEAKLY_ORDERED);
    let (answers, behaviour) = (&profile().answers, &profile().behaviour);
    let sizes = answers.sizes("CL_DEVICE_SUB_GROUP_SIZES_INTEL").iter().chain([&behaviour.sub_group_size]);
    let device = spirv::DeviceTraits {
        sub_group_size: behaviour.sub_group_size as usize,
        sub_group_sizes: sizes.filter(|size| size.is_power_of_two()).fold(0, |all, size| all | size),
        lanes_in_step: behaviour.lanes_in_step,
        is_loose: behaviour.loose_arithmetic,
        has_coarse_half_functions: behaviour.coarse_half_functions,
        lacks_denormals: answers.number("CL_DEVICE_SINGLE_FP_CONFIG") & DENORM == 0,
    };
    spirv::LinkOptions { device, has_fma, is_weakly_ordered, ..spirv::LinkOptions::default() }
}

impl Binary {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = WireWriter(MAGIC.to_vec());
        out.number(FORMAT);
        out.number(self.kind as u64);
        out.list(&self.units, |out, unit| {
            let MathOptions { fast, flushes_denormals, assumes_finite, rounds_division } = unit.math;
            let flags = [
                fast,
                unit.uniform_groups,
                flushes_denormals,
                assumes_finite,
                rounds_division,
                unit.detailed_errors,
            ];
            out.number((0..).zip(flags).map(|(bit, is_set)| u64::from(is_set) << bit).sum());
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
            let [fast, uniform_groups, flushes_denormals, assumes_finite, rounds_division, detailed_errors] =
                std::array::from_fn(|bit| flags >> bit & 1 != 0);
            let math = MathOptions { fast, flushes_denormals, assumes_finite, rounds_division };
            Some(Unit { spirv, specializations, math, uniform_groups, detailed_errors })
        })?;
        input.0.is_empty().then_some(Binary { kind, units })
    }

    pub fn spirv_bytes(&self) -> usize {
        self.units.iter().map(|unit| unit.spirv.len()).sum()
    }

    /// The source of each unit, if all were built for a capture.
    pub fn portable_sources(&self) -> Option<Vec<PortableSource>> {
        let source = |unit: &Unit| {
            let module = spirv::Module::decode(&unit.spirv).ok()?;
            Some(PortableSource {
                text: module.file_text(TEXT_FILE)?,
                options: module.file_text(OPTIONS_FILE).unwrap_or_default(),
            })
        };
        self.units.iter().map(source).collect()
    }

    pub fn link(&self) -> Result<ir::VerifiedModule, spirv::Error> {
        self.link_with(Checks::default(), SourceProbes::None)
    }

    pub fn link_with(
        &self,
        checks: Checks,
        source_probes: SourceProbes,
    ) -> Result<ir::VerifiedModule, spirv::Error> {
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
        let math = self.units.iter().map(|unit| unit.math).reduce(MathOptions::strictest).unwrap_or_default();
        let (probes, portability_probes) = (
            checks.look_inside_kernels()
                || matches!(source_probes, SourceProbes::Timing | SourceProbes::Debugging),
            checks.portability,
        );
        let options = spirv::LinkOptions {
            math,
            probes,
            portability_probes,
            number_probes: checks.numbers,
            source_probes,
            ..link_options()
        };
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
            math: weftcl_spirv::MathOptions { fast: true, ..Default::default() },
            uniform_groups: false,
            detailed_errors: true,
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
