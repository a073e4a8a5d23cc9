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
}

impl Check {
    const ALL: [Check; 7] = [
        Check::Order,
        Check::Memory,
        Check::Races,
        Check::Uninit,
        Check::Stall,
        Check::Leaks,
        Check::Portability,
    ];

    pub fn name(self) -> &'static str {
        ["order", "memory", "races", "uninit", "stall", "leaks", "portability"][self as usize]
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
}

impl Checks {
    pub fn parse(text: &str) -> Option<Checks> {
        let words: Vec<_> = text.split(',').map(|word| word.trim().to_ascii_lowercase()).collect();
        // A program that is not portable is still right here.
        let names = |word: &String, check: Check| {
            word == check.name() || word == "all" && check != Check::Portability
        };
        let [order, memory, races, uninit, stall, leaks, portability] =
            Check::ALL.map(|check| words.iter().any(|word| names(word, check)));
        let are_known = words.iter().all(|word| Check::ALL.iter().any(|&check| names(word, check)));
        are_known.then_some(Checks { order, memory, races, uninit, stall, leaks, portability })
    }

    pub fn has(self, check: Check) -> bool {
        [self.order, self.memory, self.races, self.uninit, self.stall, self.leaks, self.portability]
            [check as usize]
    }

    /// Whether programs are built with probes.
    pub fn look_inside_kernels(self) -> bool {
        self.memory || self.races || self.uninit || self.portability
    }
}

/// Checks, each with the name of a kernel. A name that ends in `*` stands for all that start so.
#[derive(Default)]
pub struct Ignored(Vec<(Checks, String)>);

impl Ignored {
    pub fn parse(text: &str) -> Option<Ignored> {
        let rule = |rule: &str| {
            let (checks, kernel) = rule.split_once(':')?;
            let (checks, kernel) = (Checks::parse(checks)?, kernel.trim());
            let is_about_kernels = checks.order || checks.look_inside_kernels();
            let is_name = !kernel.is_empty() && !kernel.strip_suffix('*').unwrap_or(kernel).contains('*');
            (is_about_kernels && is_name).then(|| (checks, kernel.to_owned()))
        };
        text.split(',').map(rule).collect::<Option<_>>().map(Ignored)
    }

    pub fn covers(&self, check: Check, kernel: &str) -> bool {
        let names_it =
            |name: &str| name.strip_suffix('*').map_or(name == kernel, |start| kernel.starts_with(start));
        self.0.iter().any(|(checks, name)| checks.has(check) && names_it(name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
