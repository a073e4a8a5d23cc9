//! Finds how long each value of a function needs its register.
//!
//! Lanes that wait keep their values in the same registers as those that run. So a value is held over
//! the whole stretch of the schedule in which any lane may need it.

use cranelift_entity::SecondaryMap;
use weftcl_ir::analysis::reads;
use weftcl_ir::{Arith, Block, Effect, Function, InstData, Op, Value};
use weftcl_plan::Routine;

/// Instructions and terminators are numbered 2, 4, 6... along the schedule. An odd number is just after one.
pub type Position = u32;

pub struct Lifetimes {
    /// Zero for a value that nothing uses.
    pub last_use: SecondaryMap<Value, Position>,
    /// The position of each block's terminator.
    pub ends: SecondaryMap<Block, Position>,
    /// Whether the value has a use other than arithmetic in its own block. Such a use cannot take lanes borrowed from a
    /// buffer.
    has_special_use: SecondaryMap<Value, bool>,
}

/// The value whose register this one shares: reinterpreting bits takes no step.
pub fn representative(function: &Function, mut value: Value) -> Value {
    while let Some((Arith::FloatBits | Arith::FloatFromBits, &[source])) = function.as_arith(value) {
        value = source;
    }
    value
}

impl Lifetimes {
    pub fn new(routine: &Routine) -> Lifetimes {
        let Routine { function, schedule, .. } = routine;
        let (last_use, ends, has_special_use) = Default::default();
        let mut lifetimes = Lifetimes { last_use, ends, has_special_use };
        let mut position = 0;
        for &block in &schedule.order {
            position += 2 * (function.blocks[block].insts.len() as Position + 1);
            lifetimes.ends[block] = position;
        }
        let homes = function.homes();
        for &block in schedule.order.iter().rev() {
            let note_use = |lifetimes: &mut Lifetimes, value: Value, position: Position, is_special: bool| {
                let value = representative(function, value);
                let Some(home) = homes[value] else { return };
                // A value from outside a loop must last through all its iterations.
                let entered =
                    schedule.loops.around(block).take_while(|&id| !schedule.loops.contains(id, home)).last();
                let position = entered.map_or(position, |id| lifetimes.ends[schedule.latch(id)] + 1);
                lifetimes.last_use[value] = lifetimes.last_use[value].max(position);
                lifetimes.has_special_use[value] |= is_special || home != block;
            };
            let mut position = lifetimes.ends[block];
            function.blocks[block]
                .terminator
                .uses()
                .for_each(|value| note_use(&mut lifetimes, value, position, true));
            for inst in function.insts_of(block).rev() {
                position -= 2;
                if lifetimes.is_needed(inst) {
                    let is_special = !matches!(inst.op, Op::Arith(_));
                    reads(function, inst)
                        .into_iter()
                        .for_each(|value| note_use(&mut lifetimes, value, position, is_special));
                }
            }
        }
        lifetimes
    }

    pub fn is_needed(&self, inst: &InstData) -> bool {
        inst.op.effect() == Effect::Writes || inst.results.iter().any(|&result| self.last_use[result] != 0)
    }

    /// Whether only arithmetic in its own block uses the value, and all of it before `position`.
    pub fn is_used_up_before(&self, value: Value, position: Position) -> bool {
        !self.has_special_use[value] && self.last_use[value] < position
    }
}

/// Hands out registers, the most recently freed first, since that one is still in the cache.
pub struct RegisterPool {
    free: Vec<u32>,
    /// The first register that was never handed out.
    pub limit: u32,
    busy: std::collections::BinaryHeap<(std::cmp::Reverse<Position>, u32)>,
}

impl RegisterPool {
    pub fn starting_at(first: u32) -> RegisterPool {
        RegisterPool { free: Vec::new(), limit: first, busy: Default::default() }
    }

    /// A register that nothing needs at `now`, and that is kept up to and at `until`.
    pub fn take(&mut self, now: Position, until: Position) -> u32 {
        while let Some(&(std::cmp::Reverse(end), register)) = self.busy.peek()
            && end < now
        {
            self.busy.pop();
            self.free.push(register);
        }
        let register = self.free.pop().unwrap_or(self.limit);
        self.limit = self.limit.max(register + 1);
        self.busy.push((std::cmp::Reverse(until.max(now)), register));
        register
    }
}
