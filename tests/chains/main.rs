//! Commands that overlap chunk by chunk. `SEEDS=100..500` runs more random cases than the usual few.

mod bounds;
#[path = "../common/mod.rs"]
mod common;
mod indices;
mod random;
mod reuse;
#[path = "../tiers/mod.rs"]
mod tiers;
mod visible;

use std::ops::Range;

fn seeds(usual: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else { return usual };
    let (first, end) = text.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}
