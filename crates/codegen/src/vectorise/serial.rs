//! Emits serial loops, which the active lanes run one by one, as scalar code. That is cheaper when few lanes are
//! active, or when they share little.

use weftcl_ir::analysis::LoopId;
use weftcl_ir::{Arith, Type, Values};

use super::Vectoriser;
use crate::layout::FrameEntry;
use crate::uniformity::Uniformity;
use crate::vector::BuildVectors;

impl Vectoriser<'_, '_> {
    /// Emits a serial loop. Takes the batch's values for the header's parameters, and returns those for the exit's.
    pub fn serial_loop(&mut self, id: LoopId, entering: &Values) -> Values {
        let (function, schedule, uniformities) =
            (&self.body.function, &self.body.schedule, self.uniformities);
        let (header, exit) = (schedule.loops.all[id].header, schedule.exit(id).expect("the loop ends"));
        let uniformities_of =
            |block| function.blocks[block].params.iter().map(|&param| uniformities.of(function, param));
        let types = function.blocks[exit].params.iter().map(|&param| function.type_of(param));
        let nothing: Values = types
            .zip(uniformities_of(exit))
            .map(|(ty, uniformity)| self.b.constant(self.held_type(ty, uniformity), 0))
            .collect();

        let (mask, lanes) = (self.mask, self.b.open_lane_loop(self.mask, &nothing));
        let (lane, wide) = (lanes.lane, self.b.resize(lanes.lane, Type::I64, false));
        self.b.set_entry(FrameEntry::Lane, wide);
        let params = entering
            .iter()
            .zip(uniformities_of(header))
            .map(|(&held, uniformity)| self.lane_of(held, uniformity, lane))
            .collect();
        (self.serial, self.mask) = (Some((id, lane)), self.b.flag(true));
        let left =
            self.stretch(schedule.position(header)..schedule.position(exit), params).unwrap_or_default();
        (self.serial, self.mask) = (None, mask);

        let results = left.into_iter().zip(&lanes.carried).zip(uniformities_of(exit)).map(
            |((own, &others), uniformity)| {
                if uniformity == Uniformity::Varying {
                    return self.b.insert(others, own, lane);
                }
                let Some(pattern) = self.pattern_of(uniformity, self.b.element_of(own)) else { return own };
                let step = self.b.extract(pattern, lane);
                self.b.arith(Arith::Sub, &[own, step])
            },
        );
        let results: Values = results.collect();
        self.b.close_lane_loop(lanes, &results);
        results
    }
}
