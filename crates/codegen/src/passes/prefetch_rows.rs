//! Prefetches further along each row where the lanes of a load are in different rows. The CPU follows only a few streams by
//! itself, but the prefetches only cost time if the rows are in its cache already.

use weftcl_ir::{InstData, passes};

use crate::vector::{AccessOperands, BuildVectors, VectorCode, VectorFunction, VectorOp, constant_lanes};
use crate::{AccessKind, VectorAccess};

const CACHE_LINE: i64 = 64;
const LEAD: i64 = 512;
/// Lanes this far apart are in different rows.
const ROW_GAP: u64 = 2048;
const FEWEST_ROWS: usize = 4;

/// The offset of each cache line that a load touches, if they lie in several rows.
fn lines_of(code: &VectorCode, inst: &InstData<VectorOp>) -> Option<Vec<i64>> {
    let VectorOp::Access(access @ VectorAccess { kind: AccessKind::Read, is_exclusive: false, .. }) = inst.op
    else {
        return None;
    };
    let operands = Some(AccessOperands::of(&inst.args)).filter(|it| code.type_of(it.index).lanes == 1)?;
    let (offsets, steps) = (constant_lanes(code, operands.offsets)?, constant_lanes(code, operands.steps)?);
    let mut lines =
        Vec::from_iter(offsets.iter().zip(steps).map(|(offset, step)| offset + step * access.scale));
    lines.dedup_by(|next, kept| (0..CACHE_LINE).contains(&(*next - *kept)));
    let gaps = lines.windows(2).filter(|pair| pair[0].abs_diff(pair[1]) >= ROW_GAP).count();
    (gaps + 1 >= FEWEST_ROWS).then_some(lines)
}

pub fn applies_to(function: &VectorFunction) -> bool {
    function.code.all_insts().any(|inst| lines_of(&function.code, inst).is_some())
}

pub fn run(VectorFunction { code, .. }: &mut VectorFunction) {
    passes::replace_insts(code, &code.cfg().order, |b, inst| {
        let (lines, VectorOp::Access(access)) = (lines_of(b.function, inst)?, inst.op) else { return None };
        let operands = AccessOperands::of(&inst.args);
        let first = b.indexed(operands.base, operands.index, access.scale);
        for line in lines {
            let address = b.plus(first, line + LEAD);
            b.emit(VectorOp::Prefetch { is_write: false }, &[address], &[]);
        }
        None
    });
}
