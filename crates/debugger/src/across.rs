//! Tables of all work-items of a group, in which runs of alike ones take one row.

use crate::expression::Number;

/// Fewer values are no evenly rising run.
const SHORTEST_SERIES: usize = 3;

pub struct ItemValue {
    pub text: String,
    /// If it is a scalar.
    pub number: Option<Number>,
}

impl From<String> for ItemValue {
    fn from(text: String) -> ItemValue {
        ItemValue { text, number: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Difference {
    Integer(i128),
    Float(f64),
}

fn difference(pair: &[ItemValue]) -> Option<Difference> {
    let (a, b) = (pair.first()?.number?, pair.get(1)?.number?);
    let step = if a.is_float() {
        Difference::Float(b.float() - a.float())
    } else {
        Difference::Integer(b.integer() - a.integer())
    };
    (a != b).then_some(step)
}

/// `label` names the work-item with an index.
pub fn table(values: &[ItemValue], label: impl Fn(usize) -> String) -> String {
    let (mut rows, mut first) = (Vec::new(), 0);
    while let rest @ [head, ..] = &values[first..] {
        let equal = |rest: &[ItemValue]| rest.iter().take_while(|it| it.text == rest[0].text).count();
        let step = difference(rest);
        let mut rising =
            1 + rest.windows(2).take_while(|pair| step.is_some() && difference(pair) == step).count();
        // A value that goes on belongs to the next row.
        rising -= usize::from(equal(&rest[rising - 1..]) >= SHORTEST_SERIES);
        let (count, text) = match rising {
            SHORTEST_SERIES.. => {
                (rising, format!("{}, {} ... {}", head.text, rest[1].text, rest[rising - 1].text))
            }
            _ => (equal(rest), head.text.clone()),
        };
        let items = if count == 1 {
            label(first)
        } else {
            format!("{} to {}", label(first), label(first + count - 1))
        };
        rows.push((items, text));
        first += count;
    }
    let width = rows.iter().map(|row| row.0.len()).max().unwrap_or(0);
    Vec::from_iter(rows.iter().map(|(items, text)| format!("{items:width$}  {text}"))).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_and_evenly_rising_values_are_folded() {
        let value =
            |it: i128| ItemValue { text: it.to_string(), number: Some(Number::of_integer(Number::INT, it)) };
        let values = [7, 7, 1, 3, 5, 7, 20, 4, 3, 2, 1, 0, 0, 0].map(value);
        let expected = "0 to 1    7\n2 to 5    1, 3 ... 7\n6         20\n7 to 10   4, 3 ... 1\n11 to 13  0";
        assert_eq!(table(&values, |item| item.to_string()), expected);
    }
}
