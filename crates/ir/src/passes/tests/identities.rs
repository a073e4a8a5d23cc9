//! Tests the algebraic identities against the table of arithmetic.

use crate::passes::PassManager;
use crate::{Arith, Builder, Function, Terminator, Type, Value};

/// Folds `outer(inner(x, a), b)` and compares it with the table for a range of `x`.
#[test]
fn identities_keep_the_value() {
    let integer_ops = Arith::ALL.iter().copied().filter(|op| op.accepts(&[Type::I32; 2], Type::I32));
    let constants = [0, 1, 2, 8, 31, 32, 0x8000_0000, 0xffff_ffff];
    let pairs = || integer_ops.clone().flat_map(|op| constants.map(|bits| (op, bits)));
    for steps in pairs().flat_map(|inner| pairs().map(move |outer| [inner, outer])) {
        let mut folded = Function::new("f", &[Type::I32], &[Type::I32]);
        let (entry, number) = (folded.entry(), folded.params()[0]);
        let mut builder = Builder::new(&mut folded, entry);
        let result = steps.iter().fold(number, |value, &(op, bits)| builder.with_constant(op, value, bits));
        builder.terminate(Terminator::Return([result].into_iter().collect()));
        PassManager::default().simplify(&mut folded);
        let returned = folded.blocks[entry].terminator.operands()[0];
        for x in [0, 5, 0x7fff_ffff, 0x8000_0000, 0xffff_fff9] {
            let expected = steps
                .iter()
                .fold(x, |value, &(op, bits)| op.evaluate(Type::I32, Type::I32, [value, bits, 0]).unwrap());
            assert_eq!(evaluate(&folded, returned, x), expected, "{steps:?} of {x}");
        }
    }
}

fn evaluate(function: &Function, value: Value, parameter: u64) -> u64 {
    let Some((op, args)) = function.as_arith(value) else {
        return function.as_constant(value).unwrap_or(parameter);
    };
    let words = [0, 1, 2].map(|index| args.get(index).map_or(0, |&arg| evaluate(function, arg, parameter)));
    op.evaluate(function.type_of(args[args.len() - 1]), function.type_of(value), words).unwrap()
}
