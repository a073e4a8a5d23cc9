//! Keeps workers near their data on a machine with several memory nodes.
//!
//! The nth partition of a launch goes to the nth worker, and usually touches the nth part of each buffer. So workers and
//! the pages of large buffers are divided among the nodes in the same proportions.

use std::ffi::c_ulong;
use std::ops::Range;

use once_cell::sync::Lazy;

use super::cpus::{Mask, WORD_BITS, allowed_cpus, pin};
use crate::config::settings;
use crate::os::cpu_count;

const HUGE_PAGE: usize = 2 << 20;
const MPOL_PREFERRED: usize = 1;

struct Node {
    number: usize,
    cpus: Vec<usize>,
}

/// Empty unless the driver computes on all CPUs of several nodes. Otherwise it probably shares the machine, and every
/// process would crowd the first node. It is also empty if the user has set a policy for memory.
static NODES: Lazy<Vec<Node>> = Lazy::new(|| {
    let read = |file: &str| std::fs::read_to_string(format!("/sys/devices/system/node/{file}")).ok();
    let allowed = allowed_cpus();
    let nodes = nodes_of(read, &allowed);
    let uses_all = settings().threads.unwrap_or_else(cpu_count) >= allowed.len();
    if nodes.len() > 1 && uses_all && has_default_policy() { nodes } else { Vec::new() }
});

fn nodes_of(read: impl Fn(&str) -> Option<String>, allowed: &[usize]) -> Vec<Node> {
    let numbers = |file: &str| -> Vec<usize> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            Some(first.parse().ok()?..=last.parse().ok()?)
        };
        read(file).unwrap_or_default().trim().split(',').filter_map(range).flatten().collect()
    };
    let node = |number| {
        let mut cpus = numbers(&format!("node{number}/cpulist"));
        cpus.retain(|cpu| allowed.binary_search(cpu).is_ok());
        Node { number, cpus }
    };
    numbers("online").into_iter().map(node).filter(|node| !node.cpus.is_empty()).collect()
}

fn has_default_policy() -> bool {
    let mut policy: libc::c_int = -1;
    // SAFETY: the call writes only the policy.
    unsafe { libc::syscall(libc::SYS_get_mempolicy, &raw mut policy, 0usize, 0usize, 0usize, 0usize) };
    policy == 0
}

/// Divides `count` things among the nodes, in proportion to their CPUs.
fn shares(nodes: &[Node], count: usize) -> impl Iterator<Item = (&Node, Range<usize>)> {
    let (total, mut before) = (nodes.iter().map(|node| node.cpus.len()).sum::<usize>(), 0);
    nodes.iter().map(move |node| {
        let start = before * count / total;
        before += node.cpus.len();
        (node, start..before * count / total)
    })
}

fn mask_with(bits: &[usize]) -> Mask {
    let mut mask: Mask = vec![0; bits.iter().max().map_or(0, |last| last / WORD_BITS) + 2];
    bits.iter().for_each(|bit| mask[bit / WORD_BITS] |= (1 as c_ulong) << (bit % WORD_BITS));
    mask
}

/// Keeps this thread, which is one of `workers`, on its node.
pub fn stay_near(worker: usize, workers: usize) {
    if let Some((node, _)) = shares(&NODES, workers).find(|(_, share)| share.contains(&worker)) {
        pin(&mask_with(&node.cpus));
    }
}

/// Asks for each part of some new pages to come from its workers' node, whichever thread touches it first.
pub fn spread_pages(start: usize, length: usize) {
    let first = start.next_multiple_of(HUGE_PAGE);
    for (node, share) in shares(&NODES, (start + length).saturating_sub(first) / HUGE_PAGE) {
        let (mask, address) = (mask_with(&[node.number]), first + share.start * HUGE_PAGE);
        let (bytes, bits) = (share.len() * HUGE_PAGE, mask.len() * WORD_BITS);
        // SAFETY: a policy changes no contents, and the call only reads the mask. If it fails, the first touch decides.
        unsafe {
            libc::syscall(libc::SYS_mbind, address, bytes, MPOL_PREFERRED, mask.as_ptr(), bits, 0usize)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workers_and_pages_are_divided_alike_among_the_nodes_with_allowed_cpus() {
        let files = [
            ("online", "0-1,3\n"),
            ("node0/cpulist", "0-3,8-11\n"),
            ("node1/cpulist", "4-7\n"),
            ("node3/cpulist", "\n"),
        ];
        let read =
            |file: &str| files.iter().find(|(name, _)| *name == file).map(|(_, text)| text.to_string());
        let nodes = nodes_of(read, &[0, 1, 2, 3, 4, 5, 8, 9]);
        let divided = |count| Vec::from_iter(shares(&nodes, count).map(|(node, share)| (node.number, share)));
        assert_eq!(divided(8), [(0, 0..6), (1, 6..8)]);
        assert_eq!(divided(100), [(0, 0..75), (1, 75..100)]);
    }
}
