//! Which checks are on, and for which kernels they keep silent.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Check {
    Order,
    Memory,
    Races,
    Uninit,
    Stall,
    Leaks,
    Portability,
    Numbers,
}

impl Check {
    const ALL: [Check; 8] = [
        Check::Order,
        Check::Memory,
        Check::Races,
        Check::Uninit,
        Check::Stall,
        Check::Leaks,
        Check::Portability,
        Check::Numbers,
    ];

    pub fn name(self) -> &'static str {
        ["order", "memory", "races", "uninit", "stall", "leaks", "portability", "numbers"][self as usize]
    }

    /// `all` leaves out what right programs do too.
    fn is_named(self, word: &str) -> bool {
        word == self.name() || word == "all" && !matches!(self, Check::Portability | Check::Numbers)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks {
    pub order: bool,
    pub memory: bool,
    pub races: bool,
    pub uninit: bool,
    pub stall: bool,
    pub leaks: bool,
    pub portability: bool,
    pub numbers: bool,
}

impl Checks {
    /// A word with a minus takes checks out again. A list that starts with one starts from `all`.
    pub fn parse(text: &str) -> Option<Checks> {
        let text = text.trim().to_ascii_lowercase();
        let mut chosen = Check::ALL.map(|check| text.starts_with('-') && check.is_named("all"));
        for word in text.split(',').map(str::trim) {
            let name = word.strip_prefix('-').unwrap_or(word);
            let mut named = Check::ALL.into_iter().filter(|check| check.is_named(name)).peekable();
            named.peek()?;
            named.for_each(|check| chosen[check as usize] = name == word);
        }
        let [order, memory, races, uninit, stall, leaks, portability, numbers] = chosen;
        Some(Checks { order, memory, races, uninit, stall, leaks, portability, numbers })
    }

    pub fn has(self, check: Check) -> bool {
        [
            self.order,
            self.memory,
            self.races,
            self.uninit,
            self.stall,
            self.leaks,
            self.portability,
            self.numbers,
        ][check as usize]
    }

    /// Whether programs are built with probes.
    pub fn look_inside_kernels(self) -> bool {
        self.memory || self.races || self.uninit || self.portability || self.numbers
    }
}

/// Checks that are silent, altogether or about one kernel. A name that ends in `*` stands for all that start so.
#[derive(Default)]
pub struct Ignored(Vec<(Checks, Option<String>)>);

impl Ignored {
    pub fn parse(text: &str) -> Option<Ignored> {
        let rule = |rule: &str| {
            let Some((checks, kernel)) = rule.split_once(':') else {
                return Some((Checks::parse(rule)?, None));
            };
            let (checks, kernel) = (Checks::parse(checks)?, kernel.trim());
            let is_about_kernels = checks.order || checks.look_inside_kernels();
            let is_name = !kernel.is_empty() && !kernel.strip_suffix('*').unwrap_or(kernel).contains('*');
            (is_about_kernels && is_name).then(|| (checks, Some(kernel.to_owned())))
        };
        text.split(',').map(rule).collect::<Option<_>>().map(Ignored)
    }

    pub fn covers(&self, check: Check, kernel: &str) -> bool {
        let names_it = |name: &str| names_kernel(name, kernel);
        self.0.iter().any(|(checks, name)| checks.has(check) && name.as_deref().is_none_or(names_it))
    }

    pub fn covers_all(&self, check: Check) -> bool {
        self.0.iter().any(|(checks, name)| checks.has(check) && name.is_none())
    }
}

/// A name that ends in `*` stands for all that start so. A kernel of C++ may be named in either form.
pub fn names_kernel(name: &str, kernel: &str) -> bool {
    let names =
        |kernel: &str| name.strip_suffix('*').map_or(name == kernel, |start| kernel.starts_with(start));
    names(kernel) || names(&crate::demangled(kernel))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minus_takes_a_check_out() {
        let rest = Checks::parse("order,memory,races,uninit,stall");
        assert_eq!([Checks::parse("all, -leaks"), Checks::parse("-leaks")], [rest; 2]);
        assert_eq!([Checks::parse("all,-leak"), Checks::parse("all,")], [None; 2]);
    }

    #[test]
    fn a_rule_without_a_kernel_covers_the_whole_check() {
        let ignored = Ignored::parse("leaks,uninit,races:ns::scan*").unwrap();
        assert!(ignored.covers_all(Check::Leaks) && ignored.covers(Check::Uninit, "k"));
        assert!(!ignored.covers_all(Check::Races) && ignored.covers(Check::Races, "_ZTSN2ns4scanIfEE"));
    }

    #[test]
    fn a_rule_covers_its_check_and_kernels_only() {
        let ignored = Ignored::parse("races:scan, all:Xgemm*").unwrap();
        assert!(ignored.covers(Check::Races, "scan") && ignored.covers(Check::Uninit, "XgemmDirect"));
        assert!(!ignored.covers(Check::Uninit, "scan") && !ignored.covers(Check::Races, "scan2"));
        for text in ["scan", "races:", "race:scan", "leaks:scan", "races:*scan"] {
            assert!(Ignored::parse(text).is_none(), "{text}");
        }
    }
}
