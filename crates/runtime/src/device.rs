//! The device and its sub-devices, and the facts about this machine that they report.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use once_cell::sync::Lazy;
use weftcl_host::config::settings;
use weftcl_host::os;
use weftcl_profile::profile;
use weftcl_scheduler::Share;

use super::Identity;

pub struct Device {
    pub identity: Identity,
    pub compute_units: usize,
    pub parent: Option<Arc<Device>>,
    /// The properties that made this sub-device.
    pub partition: Vec<u64>,
    pub(super) share: Option<Arc<Share>>,
    /// The bytes of its memory that are taken. Only a stand-in counts them.
    pub(super) allocated: AtomicU64,
}

impl Device {
    pub fn whole() -> Device {
        Device {
            identity: Identity::default(),
            compute_units: machine().threads,
            parent: None,
            partition: Vec::new(),
            share: None,
            allocated: AtomicU64::new(0),
        }
    }

    pub fn part(self: &Arc<Device>, compute_units: usize, partition: Vec<u64>) -> Device {
        let share = Some(Share::new(compute_units, self.share.clone()));
        Device { compute_units, parent: Some(self.clone()), partition, share, ..Device::whole() }
    }

    /// This device, its parent, and so on.
    pub fn ancestry(&self) -> impl Iterator<Item = &Device> {
        std::iter::successors(Some(self), |device| device.parent.as_deref())
    }

    /// The item that belongs to this device, or else to the first of its ancestors that has one.
    #[inline]
    pub fn nearest<'a, T>(&self, items: &'a [T], owner: impl Fn(&T) -> &Arc<Device>) -> Option<&'a T> {
        self.ancestry().find_map(|device| items.iter().find(|item| std::ptr::eq(&**owner(item), device)))
    }

    /// Whether this is one of the devices, or was split from one.
    pub fn is_within(&self, devices: &[Arc<Device>]) -> bool {
        self.nearest(devices, |device| device).is_some()
    }
}

pub struct HostResources {
    pub threads: usize,
    pub memory_bytes: u64,
}

pub fn machine() -> &'static HostResources {
    static MACHINE: Lazy<HostResources> = Lazy::new(|| {
        // Asked in any case, because that fixes the CPUs on which the driver's threads run.
        let cpus = os::cpu_count();
        let threads = settings().threads.unwrap_or(cpus);
        HostResources { threads, memory_bytes: os::memory_bytes() }
    });
    &MACHINE
}

static FACTS: Lazy<os::CpuFacts> = Lazy::new(os::cpu_facts);

impl HostResources {
    /// The size of the largest memory object.
    pub fn max_allocation(&self) -> usize {
        let own = (self.memory_bytes as usize / 4).next_multiple_of(1 << 20).max(128 << 20);
        profile().limits.allocation_bytes.unwrap_or(own)
    }

    pub fn cache_bytes(&self) -> u64 {
        FACTS.cache_bytes.unwrap_or(1 << 20)
    }

    pub fn cpu_name(&self) -> &'static str {
        FACTS.name.as_deref().unwrap_or("CPU")
    }

    /// The PCI id of the CPU's maker, or zero for one that is not known here.
    pub fn vendor_id(&self) -> u32 {
        match FACTS.maker.as_deref() {
            Some("GenuineIntel") => 0x8086,
            Some("AuthenticAMD") => 0x1022,
            Some("HygonGenuine") => 0x1D94,
            Some("0x41") => 0x13B5,
            _ => 0,
        }
    }

    pub fn megahertz(&self) -> u32 {
        FACTS.megahertz.unwrap_or(0)
    }

    /// The width of the widest vector registers.
    pub fn vector_bytes(&self) -> u32 {
        weftcl_codegen::Target::of(weftcl_host::config::isa()).vector_bytes as u32
    }
}
