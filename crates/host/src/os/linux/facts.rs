//! What Linux says of the CPU.

use std::fs::{File, read_to_string};
use std::io::{BufRead, BufReader};

use crate::os::CpuFacts;

pub fn cpu_facts() -> CpuFacts {
    let lines = File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
    let of_first_cpu: Vec<String> = lines.map_while(Result::ok).take(64).collect();
    let fact = |name: &str| {
        of_first_cpu
            .iter()
            .find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim().to_owned()))
    };
    let cache_bytes = |index| {
        let size = read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size")).ok()?;
        Some(size.trim().strip_suffix('K')?.parse::<u64>().ok()? << 10)
    };
    CpuFacts {
        name: fact("model name"),
        maker: fact("vendor_id").or_else(|| fact("CPU implementer")),
        megahertz: fact("cpu MHz").and_then(|speed| speed.parse::<f64>().ok()).map(|speed| speed as u32),
        cache_bytes: (0..4).filter_map(cache_bytes).max(),
    }
}
