//! The part of the `portability` check that is about memory which a GPU does not share with the host.

use std::ops::Range;
use std::sync::Weak;

use weftcl_host::config::{Check, settings};
use weftcl_host::demangled;
use weftcl_runtime::Context;
use weftcl_runtime::observer::Hazard;

use super::finding::{Findings, Mistake};
use super::objects::Objects;
use super::site::CallSite;

#[derive(Default)]
pub struct Hazards {
    /// The objects that use the application's memory: the address of each, those bytes, and whether kernels may write it.
    lent: Vec<(u64, Range<u64>, bool)>,
}

impl Hazards {
    pub fn note(
        &mut self,
        context: &Weak<Context>,
        hazard: Hazard<'_>,
        objects: &Objects,
        findings: &mut Findings,
    ) {
        let name = |object| objects.at(object).map_or("an object".into(), ToString::to_string);
        let origin = |object| objects.at(object).map_or(String::new(), |it| it.site.line());
        let undeclared = if let Hazard::Undeclared { object, .. } = hazard { Some(object) } else { None };
        let site = CallSite::here_under_lock();
        let (rule, key, text) = match hazard {
            Hazard::Undeclared { kernel, .. } | Hazard::ImageInPlace { kernel, .. }
                if settings().ignored.covers(Check::Portability, kernel) =>
            {
                return;
            }
            Hazard::HostWrite { object, offset } => {
                let place = site.line();
                let text = format!(
                    "the host wrote offset {offset} of {} without a map for writing, so a GPU would not see that\n  \
                     it was made{}\n  it is used next{place}\n  map it for writing first, and unmap it afterwards",
                    name(object),
                    origin(object)
                );
                ("host-write", format!("{}{place}", origin(object)), text)
            }
            Hazard::HostMemory { object, bytes, is_writable } => {
                let clashes = |(_, theirs, writes): &&(u64, Range<u64>, bool)| {
                    theirs.start < bytes.end && bytes.start < theirs.end && (is_writable || *writes)
                };
                let earlier = self.lent.iter().find(clashes).map(|it| it.0);
                self.lent.push((object, bytes, is_writable));
                let Some(earlier) = earlier else { return };
                let text = format!(
                    "two objects use the same memory of the host, and a GPU gives each a copy of its own\n  \
                     {} is made{}\n  make one buffer, and sub-buffers of it",
                    name(object),
                    origin(object)
                );
                ("shared-array", format!("{}{}", origin(earlier), origin(object)), text)
            }
            Hazard::Undeclared { kernel, object } => {
                let text = format!(
                    "kernel {} follows a stored pointer into {}, which a GPU need not have resident\n  \
                     it was made{}\n  declare it with clSetKernelExecInfo",
                    demangled(kernel),
                    name(object),
                    origin(object)
                );
                ("undeclared", kernel.to_owned(), text)
            }
            Hazard::ImageInPlace { kernel, object } => {
                let text = format!(
                    "kernel {} gets {} both to read and to write\n  it was made{}\n  write to another image, or use read_write",
                    demangled(kernel),
                    name(object),
                    origin(object)
                );
                ("image-in-place", kernel.to_owned(), text)
            }
        };
        // A kernel follows a pointer on one of the driver's threads, where the application has made no call.
        let made = undeclared.and_then(|object| objects.at(object)).map(|object| &object.site);
        let mistake = Mistake::at(Check::Portability, rule, made.unwrap_or(&site), context);
        findings.report(Mistake { key, ..mistake }, || text);
    }

    pub fn freed(&mut self, object: u64) {
        self.lent.iter().position(|it| it.0 == object).map(|place| self.lent.swap_remove(place));
    }
}
