//! Puts a probe wherever a work-item comes to a source line, and on each way out of a branch.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use spirv::Op;
use weftcl_ir as ir;
use weftcl_ir::{Block, Edge, Probe, SourceLine, SourceProbe, Terminator};

use super::Lowerer;
use crate::SourceProbes;
use crate::binary::Instruction;
use crate::support::is_hint;

const LINE: ir::Op = ir::Op::Probe(Probe::Source(SourceProbe::Line));

#[derive(Default)]
pub struct LineTracker {
    /// The line of the block's last probe.
    probed: SourceLine,
    /// How many branches each line has had.
    branches: FxHashMap<SourceLine, u8>,
}

impl LineTracker {
    pub fn begin_block(&mut self) {
        self.probed = SourceLine::default();
    }
}

impl<'m> Lowerer<'_, 'm> {
    /// Comes before each instruction of a block.
    pub(super) fn probe_line(&mut self, next: Instruction<'m>) {
        use Op::*;
        let line = self.b.line;
        if self.program.options.source_probes == SourceProbes::None
            || line.line == 0
            || line == self.lines.probed
        {
            return;
        }
        let is_no_code =
            matches!(next.op, Line | NoLine | Nop | Phi | Variable | LifetimeStart | LifetimeStop)
                || is_hint(next.op)
                || self.scope.module.is_debug_info(next) && !self.declares_variable(next)
                || next.position < self.debug.prologue_end;
        if !is_no_code {
            self.lines.probed = line;
            let scope = self.scope_operand();
            self.b.emit(LINE, scope.as_slice(), &[]);
        }
    }

    /// The time after a call is the caller's again.
    pub(super) fn note_return(&mut self) {
        if self.program.options.source_probes == SourceProbes::Timing {
            self.lines.begin_block();
        }
    }

    /// The number of a branch that ends the block, if its ways are to have probes.
    pub(super) fn next_branch(&mut self) -> Option<u8> {
        if self.program.options.source_probes != SourceProbes::Counting || self.b.line.line == 0 {
            return None;
        }
        let count = self.lines.branches.entry(self.b.line).or_default();
        let next = count.checked_add(1)?;
        Some(std::mem::replace(count, next))
    }

    pub(super) fn probe_way(&mut self, branch: Option<u8>, way: usize) {
        if let Some((branch, way)) = branch.zip(u16::try_from(way).ok()) {
            self.b.emit(ir::Op::Probe(Probe::Source(SourceProbe::Way { branch, way })), &[], &[]);
        }
    }

    pub(super) fn probed_edge(&mut self, edge: Edge, branch: Option<u8>, way: usize) -> Edge {
        if branch.is_none() {
            return edge;
        }
        let gate = self.b.function.add_block(&[]);
        let home = std::mem::replace(&mut self.b.block, gate);
        self.probe_way(branch, way);
        self.b.terminate(Terminator::Jump(edge));
        self.b.block = home;
        Edge::new(gate, &[])
    }

    /// Drops the probe at the start of each block that is reached only from its own line, as the parts of `a && b` are.
    pub(super) fn drop_repeated_lines(&mut self) {
        if matches!(self.program.options.source_probes, SourceProbes::None | SourceProbes::Timing) {
            return;
        }
        let function = &mut *self.b.function;
        let cfg = function.cfg();
        let mut last_lines = SecondaryMap::<Block, Option<SourceLine>>::new();
        for block in function.blocks.keys() {
            last_lines[block] = function.insts_of(block).rfind(|inst| inst.op == LINE).map(|inst| inst.line);
        }
        for &block in &cfg.order {
            let mut before = cfg.predecessors(block).iter().map(|&from| last_lines[from]);
            let arrival = before.next().flatten().filter(|&line| before.all(|other| other == Some(line)));
            match function.blocks[block].insts.iter().position(|&inst| function.insts[inst].op == LINE) {
                None => last_lines[block] = arrival,
                Some(at) if Some(function.insts[function.blocks[block].insts[at]].line) == arrival => {
                    function.blocks[block].insts.remove(at);
                }
                Some(_) => {}
            }
        }
    }
}
