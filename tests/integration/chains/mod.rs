//! Commands that overlap chunk by chunk. `SEEDS=100..500` runs more random cases than the usual few.

mod bounds;
mod fused;
mod indices;
mod random;
mod reuse;
mod visible;
