//! Emits the probes of the `portability` check, each on a condition under which devices differ.

use spirv::OpenclStd100Op as Std;
use weftcl_ir as ir;
use weftcl_ir::Type::{Bool, F32, I32};
use weftcl_ir::{Arith, ImageQuery, Probe, Service, Unportable, Value};

use super::Lowerer;
use crate::binary::{Id, Words};
use crate::error::Result;
use crate::expand::{Emit, low_24_bits};

/// `CL_SIGNED_INT8`. The other integer types follow it.
const FIRST_INTEGER_TYPE: u64 = 0x10D7;
const INTEGER_TYPES: u64 = 6;
const NORMALIZED: u64 = 1;
const LINEAR: u64 = 0x20;
const ADDRESSING: u64 = 0xE;
const REPEAT: u64 = 6;

impl<'m> Lowerer<'_, 'm> {
    fn probes_portability(&self) -> bool {
        self.has_probes() && self.program.options.portability_probes
    }

    fn probe_if(&mut self, kind: Unportable, is_wrong: Value) {
        self.probe(Probe::Unportable(kind), &[is_wrong]);
    }

    pub(super) fn probe_mul24(&mut self, op: Std, words: Words<'m>) -> Result<()> {
        if self.probes_portability()
            && matches!(op, Std::s_mul24 | Std::u_mul24 | Std::s_mad24 | Std::u_mad24)
        {
            for factor in self.concatenate(&words.first::<2>()?)? {
                let narrow = low_24_bits(&mut self.b, factor, matches!(op, Std::s_mul24 | Std::s_mad24));
                let differs = self.b.arith(Arith::Ne, &[factor, narrow]);
                self.probe_if(Unportable::Mul24, differs);
            }
        }
        Ok(())
    }

    pub(super) fn probe_conversion(&mut self, floats: Id, to: ir::Type, is_signed: bool) -> Result<()> {
        if !self.probes_portability() {
            return Ok(());
        }
        let end = 2f64.powi(to.bits() as i32 - i32::from(is_signed));
        for float in self.widened(floats)? {
            let whole = self.b.arith(Arith::RoundToZero, &[float]);
            let [start, end] =
                [if is_signed { -end } else { 0.0 }, end].map(|bound| self.b.like(whole, bound));
            let tests = [self.b.arith(Arith::FLe, &[start, whole]), self.b.arith(Arith::FLt, &[whole, end])];
            let fits = self.b.arith(Arith::And, &tests);
            let is_outside = self.b.with_constant(Arith::Xor, fits, 1);
            self.probe_if(Unportable::Conversion, is_outside);
        }
        Ok(())
    }

    /// `source` is the lane that a shuffle reads.
    pub(super) fn probe_shuffle(&mut self, source: Value) {
        if self.probes_portability() {
            let size = self.b.constant(I32, self.program.sub_group_size as u64);
            let is_beyond = self.b.arith(Arith::ULe, &[size, source]);
            self.probe_if(Unportable::Shuffle, is_beyond);
        }
    }

    /// `channel` is the type in which the kernel reads or writes the image.
    pub(super) fn probe_channel_type(&mut self, image: Value, channel: ir::Type) {
        if self.probes_portability() {
            let query = ir::Op::Service(Service::ImageQuery(ImageQuery::ChannelType));
            let stored = self.b.emit_one(query, &[image], I32);
            let number = self.b.with_constant(Arith::Sub, stored, FIRST_INTEGER_TYPE);
            let holds_integers = self.b.with_constant(Arith::ULt, number, INTEGER_TYPES);
            let differs = self.b.with_constant(Arith::Xor, holds_integers, (channel != F32).into());
            self.probe_if(Unportable::ChannelType, differs);
        }
    }

    pub(super) fn probe_sampler(&mut self, sampler: Value, coordinate: Value, channel: ir::Type) {
        if !self.probes_portability() {
            return;
        }
        let has_floats = self.b.type_of(coordinate).is_float();
        let mut has = |bits| {
            let own = self.b.with_constant(Arith::And, sampler, bits);
            self.b.with_constant(Arith::Ne, own, 0)
        };
        let forbidden = has(match (has_floats, channel) {
            (false, _) => NORMALIZED | LINEAR,
            (true, F32) => 0,
            (true, _) => LINEAR,
        });
        let is_normalized = has(NORMALIZED);
        let addressing = self.b.with_constant(Arith::And, sampler, ADDRESSING);
        let clamps = self.b.with_constant(Arith::ULt, addressing, REPEAT);
        let (suits, always) = (self.b.arith(Arith::Or, &[clamps, is_normalized]), self.b.constant(Bool, 1));
        let is_wrong = self.b.arith(Arith::Select, &[suits, forbidden, always]);
        self.probe_if(Unportable::Sampler, is_wrong);
    }
}
