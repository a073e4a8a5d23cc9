//! Words the reports of arithmetic that leaves the range of its type.

use weftcl_interpreter::Column;
use weftcl_ir::SignedOperation;

/// Halves come as floats.
fn float(column: Column, lane: u32) -> String {
    match (column.bytes, column.get(lane)) {
        (4, bits) => format!("{:?}", f32::from_bits(bits as u32)),
        (_, bits) => format!("{:?}", f64::from_bits(bits)),
    }
}

pub fn not_finite(result: Column, operands: &[Column], lane: u32) -> String {
    let made = if float(result, lane) == "NaN" { "a NaN" } else { "an infinity" };
    format!("makes {made} from {}", Vec::from_iter(operands.iter().map(|&it| float(it, lane))).join(" and "))
}

pub fn overflow(operation: SignedOperation, operands: [Column; 2], lane: u32) -> String {
    let bits = u32::from(operands[0].bytes) * 8;
    let [x, y] = operands.map(|column| (column.get(lane) << (64 - bits)) as i64 >> (64 - bits));
    let sign = match operation {
        SignedOperation::Add => '+',
        SignedOperation::Subtract => '-',
        SignedOperation::Multiply => '*',
        SignedOperation::Divide => '/',
    };
    format!("overflows a signed integer of {bits} bits in {x} {sign} {y}")
}
