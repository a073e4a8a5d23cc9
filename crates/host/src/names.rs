//! The names of kernels as their authors wrote them.

use std::fmt;

/// A mangled name can stand for a text of any length.
const MOST_BYTES: usize = 400;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text;
        if self.0.len() < MOST_BYTES { Ok(()) } else { Err(fmt::Error) }
    }
}

/// Demangles a name of C++. SYCL names a kernel after the type information of a class, which is left out.
pub fn demangled(name: &str) -> String {
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    let mut text = Bounded(String::new());
    match symbol.map(|symbol| symbol.structured_demangle(&mut text, &Default::default())) {
        Some(Ok(())) => {}
        Some(Err(_)) if text.0.len() >= MOST_BYTES => text.0 += "...",
        _ => return name.into(),
    }
    text.0.trim_start_matches("typeinfo name for ").into()
}

#[cfg(test)]
mod tests {
    use super::demangled;

    #[test]
    fn only_mangled_names_change() {
        assert_eq!(demangled("_ZTSN4dpnp10add_kernelIfEE"), "dpnp::add_kernel<float>");
        assert_eq!(demangled("_Z4scanPi"), "scan(int*)");
        assert_eq!(["i", "_Z", "_Z9x"].map(demangled), ["i", "_Z", "_Z9x"]);
    }
}
