//! The buffers, images and shared allocations that are alive, by address.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use weftcl_runtime::observer::Storage;

use super::site::CallSite;

#[derive(Default)]
pub struct Objects {
    by_start: BTreeMap<u64, TrackedObject>,
    count: u64,
}

pub struct TrackedObject {
    pub kind: Storage,
    pub bytes: Range<u64>,
    pub site: Arc<CallSite>,
    /// Counts from 1, in the order of creation.
    number: u64,
}

impl Objects {
    pub fn insert(&mut self, kind: Storage, bytes: Range<u64>, site: Arc<CallSite>) {
        self.count += 1;
        self.by_start.insert(bytes.start, TrackedObject { kind, bytes, site, number: self.count });
    }

    pub fn remove(&mut self, bytes: Range<u64>) {
        self.by_start.remove(&bytes.start);
    }

    pub fn at(&self, address: u64) -> Option<&TrackedObject> {
        self.by_start.range(..=address).next_back().map(|(_, it)| it).filter(|it| address < it.bytes.end)
    }

    pub fn overlap(&self, bytes: &Range<u64>) -> bool {
        self.by_start.range(..bytes.end).next_back().is_some_and(|(_, it)| bytes.start < it.bytes.end)
    }

    pub fn iter(&self) -> impl Iterator<Item = &TrackedObject> {
        self.by_start.values()
    }
}

impl TrackedObject {
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    pub fn noun(&self) -> &'static str {
        match self.kind {
            Storage::Buffer => "buffer",
            Storage::Image => "image",
            Storage::Svm => "SVM allocation",
            Storage::Unified => "unified allocation",
        }
    }
}

impl fmt::Display for TrackedObject {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {} ({} bytes)", self.noun(), self.number, self.size())
    }
}
