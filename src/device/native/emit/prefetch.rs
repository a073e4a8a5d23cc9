//! Asks for memory early, where the CPU would not see the need in time by itself.

use super::Emitter;
use super::access::{Place, Regular};
use crate::device::native::llvm::{Val, int};
use crate::device::native::mapping::Units;
use crate::device::native::shape::Shape;
use crate::ir::{Arith, Op, Type, Value, WorkItem};

const CACHE_LINE: u64 = 64;
/// How far ahead to ask: in bytes along a stream, and in work-groups from tile to tile.
const STREAM_LEAD: u64 = 1024;
const TILE_LEAD: u64 = 2;
/// A row of a tile up to this long ends before the CPU has noticed it.
const SHORT_ROW: u64 = 256;

impl Emitter<'_, '_> {
    /// `address` is the access's operand.
    pub fn prefetch(&mut self, address: Value, place: &Place, regular: &Regular, is_write: bool) {
        let distance = match self.width {
            _ if place.is_exclusive => None,
            // A lone work-item walks along a short row, and the next rows usually follow it. The CPU would
            // fetch them late, because it mispredicts the end of each.
            1 => {
                let is_own = self.shapes_across_items.of(address) != Shape::Uniform;
                (is_own && !is_write && place.is_indexed_by_a_counter(&self.body.function))
                    .then_some(int(STREAM_LEAD))
            }
            _ if regular.stride != place.bytes() as i64 => None,
            // Shuffles fill the CPU's window, so it would not reach the next batch's loads.
            _ if place.site.count > 1 && !is_write => Some(int(STREAM_LEAD)),
            _ => self.lead_of_tile(address, place),
        };
        let Some(distance) = distance else { return };
        let ahead = self.code.binary("add", regular.first, distance);
        for line in (0..place.bytes() * self.width as u64).step_by(CACHE_LINE as usize) {
            let address = self.code.with_constant("add", ahead, line);
            self.code.prefetch(address);
        }
    }

    /// The distance to the same row of a later work-group's tile.
    fn lead_of_tile(&mut self, address: Value, place: &Place) -> Option<Val> {
        let Units::Rows([across, (2..), _]) = self.shared.layout.mapping.units else { return None };

        let is_tile = across as u64 * place.bytes() <= SHORT_ROW && !self.is_in_loop;
        let step = is_tile.then(|| self.step_to_next_group(address, across, 12))??;
        Some(self.code.with_constant("mul", step, TILE_LEAD))
    }

    /// How much more an integer is in the next work-group, as far as sums and products tell.
    fn step_to_next_group(&mut self, value: Value, across: usize, depth: u32) -> Option<Val> {
        let inst = self.body.function.producer(value).filter(|_| depth > 0)?;
        let step =
            |this: &mut Self, index: usize| this.step_to_next_group(inst.args[index], across, depth - 1);
        let uniform = |this: &mut Self, index: usize| {
            let factor = this.uniform(inst.args[index])?;
            Some(this.code.convert("sext", factor, Type::I64))
        };
        match inst.op {
            Op::WorkItem(WorkItem::GroupId(0)) => Some(int(1)),
            Op::WorkItem(WorkItem::GlobalId(0)) => Some(int(across as u64)),
            Op::Arith(Arith::SExtend | Arith::UExtend | Arith::Truncate) => step(self, 0),
            Op::Arith(Arith::Add | Arith::Offset) => match (step(self, 0), step(self, 1)) {
                (Some(a), Some(b)) => Some(self.code.binary("add", a, b)),
                (a, b) => a.or(b),
            },
            Op::Arith(Arith::Mul) => [(0, 1), (1, 0)].into_iter().find_map(|(moving, fixed)| {
                let (step, factor) = (step(self, moving)?, uniform(self, fixed)?);
                Some(self.code.binary("mul", step, factor))
            }),
            Op::Arith(Arith::Shl) => {
                let (step, count) = (step(self, 0)?, self.body.function.as_constant(inst.args[1])?);
                Some(self.code.with_constant("mul", step, 1 << (count % 64)))
            }
            _ => None,
        }
    }

    /// Nothing for a value that varies, or that was left out because only addresses use it.
    fn uniform(&self, value: Value) -> Option<Val> {
        let is_known = self.values[value].is_some() || self.body.function.as_constant(value).is_some();
        is_known.then(|| self.rep(value).as_uniform())?
    }
}
