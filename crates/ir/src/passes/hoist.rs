//! Moves arithmetic out of the canonical loops that it does not depend on. None of it can trap, so it may move even
//! where the loop would not have run it. A load moves only from the header of a loop that writes nothing, where it is
//! sure to run and to return the same value every time.

use crate::analysis::LoopNest;
use crate::{Block, Dialect, Effect, Ssa};

pub fn run(function: &mut Ssa<impl Dialect>) {
    let LoopNest { cfg, dominators, loops } = &*function.loop_nest();
    let mut homes = function.homes();
    for &block in cfg.order.iter().filter(|&&block| loops.innermost(block).is_some()) {
        if function.is_rare(block) {
            continue;
        }
        let writes = |block: &Block| function.insts_of(*block).any(|inst| inst.op.effect() == Effect::Writes);
        let only_reads = loops.headed_by(block).filter(|&id| !loops.all[id].blocks.iter().any(writes));
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            let data = &function.insts[inst];
            let is_invariant = |&id: &_| {
                (data.op.effect() == Effect::None || data.op.is_plain_read() && only_reads == Some(id))
                    && data.args.iter().all(|&arg| !homes[arg].is_some_and(|home| loops.contains(id, home)))
            };
            let outermost = loops.around(block).take_while(is_invariant).last();
            let home = outermost.and_then(|id| dominators.parent(loops.all[id].header)).unwrap_or(block);
            data.results.iter().for_each(|&result| homes[result] = Some(home));
            function.blocks[home].insts.push(inst);
        }
    }
}
