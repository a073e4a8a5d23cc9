//! Writes each kernel's source with its counters beside it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use weftcl_exec::printable;

use super::{KernelCounts, LineCounts, ProfiledKernel};

/// Further kernels only get a line each.
const SHOWN_KERNELS: usize = 5;
/// Of a longer kernel, the lines that take the most time are shown.
const SHOWN_LINES: usize = 60;

/// Joins the files of all processes. The kernel that takes the most time comes first.
pub fn tables(folder: &Path) -> io::Result<String> {
    let mut kernels = BTreeMap::<ProfiledKernel, KernelCounts>::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "counts")
            && let Ok(lines) = serde_json::from_slice::<Vec<((u32, u32), LineCounts)>>(&std::fs::read(&path)?)
        {
            let counts = kernels
                .entry(serde_json::from_slice(&std::fs::read(path.with_extension("kernel"))?)?)
                .or_default();
            lines.into_iter().for_each(|(line, new)| counts.entry(line).or_default().add(new));
        }
    }
    let mut kernels = Vec::from_iter(
        kernels
            .iter()
            .map(|(kernel, counts)| (kernel, counts, counts.values().map(|it| it.nanos).sum::<u64>())),
    );
    kernels.sort_by_key(|it| std::cmp::Reverse(it.2));
    let all: u64 = kernels.iter().map(|it| it.2).sum();
    let sections = kernels.iter().enumerate().map(|(rank, &(kernel, counts, nanos))| {
        let name = printable(&weftcl_host::demangled(&kernel.name));
        let title =
            format!("\nkernel {name}: {} of the kernels' time in the interpreter\n", share([nanos, all]));
        if rank < SHOWN_KERNELS { title + &table(kernel, counts, nanos) } else { title[1..].into() }
    });
    Ok(if kernels.is_empty() {
        "weftcl: no kernel ran, so there is no profile by line\n".into()
    } else {
        sections.collect()
    })
}

fn share([part, whole]: [u64; 2]) -> String {
    if whole == 0 { String::new() } else { format!("{:.0}%", 100.0 * part as f64 / whole as f64) }
}

fn table(kernel: &ProfiledKernel, counts: &KernelCounts, nanos: u64) -> String {
    let mut rows = Vec::from_iter(counts.iter().filter(|(_, counts)| counts.lanes[1] > 0));
    rows.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.nanos));
    let hidden =
        rows.drain(SHOWN_LINES.min(rows.len())..).map(|(_, counts)| counts.nanos).collect::<Vec<_>>();
    rows.sort_by_key(|row| row.0);
    let mut text = String::new();
    for rows in rows.chunk_by(|a, b| a.0.0 == b.0.0) {
        let Some((name, source)) = kernel.files.get(rows[0].0.0 as usize) else { continue };
        let source = Vec::from_iter(source.lines());
        text += &format!(" time  lanes  gathers  {}\n", printable(name));
        for &(&(_, line), counts) in rows {
            let code =
                printable(&source.get((line as usize).wrapping_sub(1)).unwrap_or(&"").replace('\t', "    "));
            let [time, lanes, gathers] =
                [[counts.nanos, nanos.max(1)], counts.lanes, counts.accesses].map(share);
            text += format!("{time:>5}  {lanes:>5}  {gathers:>7}  {line:4}  {code}").trim_end();
            text.push('\n');
        }
    }
    if !hidden.is_empty() {
        text += &format!("{:>5}  in {} more lines\n", share([hidden.iter().sum(), nanos]), hidden.len());
    }
    text
}
