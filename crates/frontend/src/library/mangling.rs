//! Reads the parameters out of an overloaded function's name, as far as built-ins have them.

use weftcl_spirv::split_mangled_name;

/// No built-in has more parts in its parameters' types.
const MAX_PARTS: usize = 64;

/// Gives the plain name, and the types as the table of functions spells them.
pub fn demangle(mangled: &str) -> Option<(&str, Vec<String>)> {
    let (name, rest) = split_mangled_name(mangled.strip_prefix("_Z")?)?;
    let (mut reader, mut types) = (Demangler { rest, earlier: Vec::new(), parts: 0 }, Vec::new());
    while !reader.rest.is_empty() {
        types.push(reader.ty()?);
    }
    types.retain(|ty| ty != "void");
    Some((name, types))
}

struct Demangler<'a> {
    rest: &'a str,
    /// The types that `S_`, `S0_` and so on refer back to.
    earlier: Vec<String>,
    parts: usize,
}

impl<'a> Demangler<'a> {
    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until_underscore(&mut self) -> Option<&'a str> {
        let word;
        (word, self.rest) = self.rest.split_once('_')?;
        Some(word)
    }

    fn name(&mut self) -> Option<&'a str> {
        let name;
        (name, self.rest) = split_mangled_name(self.rest)?;
        Some(name)
    }

    fn ty(&mut self) -> Option<String> {
        const LETTERS: [(&str, &str); 14] = [
            ("v", "void"),
            ("b", "bool"),
            ("c", "char"),
            ("a", "char"),
            ("h", "uchar"),
            ("s", "short"),
            ("t", "ushort"),
            ("i", "int"),
            ("j", "uint"),
            ("l", "long"),
            ("m", "ulong"),
            ("Dh", "half"),
            ("f", "float"),
            ("d", "double"),
        ];
        self.parts = Some(self.parts + 1).filter(|&parts| parts <= MAX_PARTS)?;
        if let Some((_, scalar)) = LETTERS.into_iter().find(|(letter, _)| self.take(letter)) {
            return Some(scalar.into());
        }
        if self.take("S") {
            let number = self.until_underscore()?;
            let index =
                if number.is_empty() { 0 } else { usize::from(u8::from_str_radix(number, 36).ok()?) + 1 };
            return self.earlier.get(index).cloned();
        }
        let ty = if self.take("Dv") {
            let length = self.until_underscore()?;
            self.ty()? + length
        } else if self.take("P") {
            self.ty()? + "*"
        } else if self.take("U7_Atomic") {
            format!("atomic_{}", self.ty()?)
        } else if self.qualifiers()? {
            self.ty()?
        } else {
            opaque_type(self.name()?)
        };
        self.earlier.push(ty.clone());
        Some(ty)
    }

    /// Skips an address space, `volatile` and `const`, and tells whether there were any.
    fn qualifiers(&mut self) -> Option<bool> {
        let before = self.rest.len();
        if self.take("U") {
            self.name()?;
        }
        self.rest = self.rest.trim_start_matches(['r', 'V', 'K']);
        Some(self.rest.len() < before)
    }
}

/// `ocl_image2d_ro` is `read_only image2d_t`.
fn opaque_type(name: &str) -> String {
    let Some(name) = name.strip_prefix("ocl_") else {
        // A struct of the program may have any name, even that of a vector in the table.
        return if name.starts_with("memory_") { name.into() } else { format!("struct {name}") };
    };
    let accesses = [("_ro", "read_only"), ("_wo", "write_only"), ("_rw", "read_write")];
    let image =
        accesses.iter().find_map(|(end, access)| Some(format!("{access} {}_t", name.strip_suffix(end)?)));
    image.unwrap_or_else(|| format!("{name}_t"))
}
