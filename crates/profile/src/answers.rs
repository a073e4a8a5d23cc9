//! What a device answers to queries, read from the values that `clinfo --json` writes.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::queries::{Kind, QUERIES};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Uint(u32),
    Ulong(u64),
    Sizes(Vec<u64>),
    Text(String),
    Names(Vec<String>),
}

/// By the names of the queries.
#[derive(Clone, Debug, Default)]
pub struct Answers(BTreeMap<&'static str, Answer>);

/// The values of enumerations, which clinfo writes by name.
const ENUMERATORS: [(&str, u64); 5] = [
    ("CL_NONE", 0),
    ("CL_READ_ONLY_CACHE", 1),
    ("CL_READ_WRITE_CACHE", 2),
    ("CL_LOCAL", 1),
    ("CL_GLOBAL", 2),
];

impl Answers {
    /// Takes those of a device's values that it knows, in place of any earlier ones.
    pub fn add(&mut self, device: &Map<String, Value>) -> Result<(), String> {
        for &(_, name, kind) in QUERIES {
            // Before OpenCL 2.0, one query had another name.
            let old_name =
                (name == "CL_DEVICE_QUEUE_ON_HOST_PROPERTIES").then_some("CL_DEVICE_QUEUE_PROPERTIES");
            let value = device.get(name).or_else(|| device.get(old_name?));
            // Where a query has failed, clinfo writes the error in angle brackets.
            let Some(value) = value.filter(|value| !value.as_str().is_some_and(|text| text.starts_with('<')))
            else {
                continue;
            };
            match read(value, kind) {
                Some(answer) => _ = self.0.insert(name, answer),
                // Makers' own queries have other forms in other versions of clinfo, and no limit depends on them.
                None if ["_NV", "_AMD", "_INTEL"].iter().any(|maker| name.ends_with(maker)) => {}
                None => return Err(format!("{name} cannot be {value}")),
            }
        }
        Ok(())
    }

    pub fn to_query(&self, code: u32) -> Option<&Answer> {
        self.0.get(QUERIES[QUERIES.binary_search_by_key(&code, |query| query.0).ok()?].1)
    }

    /// Zero if there is none.
    pub fn number(&self, name: &str) -> u64 {
        match self.0.get(name) {
            Some(&Answer::Uint(number)) => number.into(),
            Some(&Answer::Ulong(number)) => number,
            _ => 0,
        }
    }

    pub fn text(&self, name: &str) -> &str {
        if let Some(Answer::Text(text)) = self.0.get(name) { text } else { "" }
    }

    pub fn sizes(&self, name: &str) -> &[u64] {
        if let Some(Answer::Sizes(sizes)) = self.0.get(name) { sizes } else { &[] }
    }

    pub fn names(&self, name: &str) -> &[String] {
        if let Some(Answer::Names(names)) = self.0.get(name) { names } else { &[] }
    }

    /// Changes each number of an answer.
    pub(crate) fn adjust(&mut self, name: &str, change: impl Fn(u64) -> u64) {
        match self.0.get_mut(name) {
            Some(Answer::Uint(number)) => *number = change((*number).into()) as u32,
            Some(Answer::Ulong(number)) => *number = change(*number),
            Some(Answer::Sizes(sizes)) => sizes.iter_mut().for_each(|size| *size = change(*size)),
            _ => {}
        }
    }

    pub fn to_json(&self) -> Map<String, Value> {
        let value = |answer: &Answer| match answer.clone() {
            Answer::Uint(number) => number.into(),
            Answer::Ulong(number) => number.into(),
            Answer::Sizes(sizes) => sizes.into(),
            Answer::Text(text) => text.into(),
            Answer::Names(names) => Value::from(names),
        };
        self.0.iter().map(|(&name, answer)| (name.into(), value(answer))).collect()
    }
}

fn read(value: &Value, kind: Kind) -> Option<Answer> {
    Some(match (kind, value) {
        (Kind::Uint, _) => Answer::Uint(number(value)?.try_into().ok()?),
        (Kind::Ulong, _) => Answer::Ulong(number(value)?),
        (Kind::Sizes, Value::Array(items)) => Answer::Sizes(items.iter().map(number).collect::<Option<_>>()?),
        (Kind::Text, Value::String(text)) if !text.contains('\0') => Answer::Text(text.clone()),
        (Kind::Names, Value::Object(names)) => Answer::Names(names.keys().cloned().collect()),
        (Kind::Names, Value::Array(names)) => {
            Answer::Names(names.iter().map(|name| name.as_str().map(Into::into)).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

pub(crate) fn number(value: &Value) -> Option<u64> {
    match value {
        Value::Bool(truth) => Some((*truth).into()),
        // A bit field comes with the names of its bits.
        Value::Object(fields) => number(fields.iter().find(|(name, _)| name.trim() == "raw")?.1),
        Value::String(text) => match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => ENUMERATORS.iter().find(|(name, _)| name == text).map(|&(_, number)| number),
        },
        _ => value.as_u64(),
    }
}
