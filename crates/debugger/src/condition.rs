//! Tests a breakpoint's condition on many work-items. The usual comparisons with constants rule most of them out quickly.

use std::ops::Range;

use weftcl_exec::{NdRange, WorkUnit};
use weftcl_ir::debug::SourceType;

use crate::expression::{Expression, Number};
use crate::view::ItemView;

/// The comparisons with a constant that must all hold for an expression to.
fn comparisons(condition: &Expression) -> impl Iterator<Item = (&Expression, &'static str, Number)> {
    let mut waiting = vec![condition];
    std::iter::from_fn(move || {
        loop {
            match waiting.pop()? {
                Expression::Binary("&&", sides) => waiting.extend(sides.iter().rev()),
                Expression::Binary(sign, sides) => match (&**sides, *sign) {
                    ([subject, Expression::Constant(number)], "==" | "!=" | "<" | "<=" | ">" | ">=")
                    | ([Expression::Constant(number), subject], "==" | "!=") => {
                        return Some((subject, *sign, *number));
                    }
                    _ => {}
                },
                _ => {}
            }
        }
    })
}

/// The positions in a group at which a condition may hold, as far as it fixes global ids or group ids.
pub fn candidates(condition: &Expression, range: &NdRange, group: WorkUnit) -> [Range<usize>; 3] {
    let mut along = [0, 1, 2].map(|d| group.start[d]..group.start[d] + group.size[d]);
    for (subject, _, number) in comparisons(condition).filter(|it| it.1 == "==" && !it.2.is_float()) {
        let Expression::Call(function, operands) = subject else { continue };
        let [Expression::Constant(Number { bits: d @ ..3, .. })] = operands[..] else { continue };
        let (d, wanted) = (d as usize, number.integer() as usize);
        let position = wanted.wrapping_sub(range.offset[d]);
        along[d] = match function.as_str() {
            "get_global_id" if along[d].contains(&position) => position..position + 1,
            "get_global_id" => 0..0,
            "get_group_id" if wanted != group.index[d] => 0..0,
            _ => continue,
        };
    }
    along
}

/// A test that is false only for work-items in which the condition is. They all stand where the view's does.
pub fn sieve<'a>(condition: &'a Expression, view: ItemView<'a>) -> impl Fn(usize) -> bool + 'a {
    let tests = comparisons(condition).filter_map(|(subject, sign, constant)| {
        let Expression::Name(name) = subject else { return None };
        let variable = view.variables().find(|&it| view.info.variables[it as usize].name == *name)?;
        let SourceType::Number(ty) = view.info.variables[variable as usize].ty else { return None };
        Some((variable, ty, sign, constant.to(Number::common(ty, constant.ty))))
    });
    let tests = Vec::from_iter(tests);
    move |item| {
        tests.iter().all(|&(variable, ty, sign, constant)| {
            let value = view.live.and_then(|live| live.group.private_number(variable, item, ty));
            value.is_none_or(|value| value.to(constant.ty).test(sign, constant) == Some(true))
        })
    }
}
