//! In random kernels, what `print` shows must be what `printf` prints at the same place.

use std::fmt::Write;

use fastrand::Rng;

use crate::support::host::{finish, weftcl};
use crate::support::seeds;

/// Each with the format that prints its bits.
const TYPES: [(&str, &str); 9] = [
    ("char", "%d"),
    ("uchar", "%u"),
    ("short", "%d"),
    ("int", "%d"),
    ("uint", "%u"),
    ("long", "%ld"),
    ("ulong", "%lu"),
    ("float", "%.9g"),
    ("double", "%.17g"),
];
const ITEMS: usize = 24;

struct Writer {
    random: Rng,
    text: String,
    /// The places that can be assigned here, each with the index of its type.
    places: Vec<(String, usize)>,
    names: usize,
    /// The line of each `printf`, and what it prints.
    probes: Vec<(usize, String, usize)>,
    item: usize,
}

impl Writer {
    fn line(&mut self, text: &str) {
        writeln!(self.text, "{text}").unwrap();
    }

    /// No operation in it is undefined.
    fn expression(&mut self, depth: u32) -> String {
        if depth == 0 {
            return match self.random.u8(..6) {
                0 => format!("{}u", self.random.u32(..100)),
                1 => "get_global_id(0)".into(),
                _ => {
                    let (place, ty) = self.random.choice(&self.places).unwrap();
                    if *ty < 7 { format!("(uint){place}") } else { format!("as_uint((float){place})") }
                }
            };
        }
        let [a, b] = [(); 2].map(|()| self.expression(depth - 1));
        match self.random.u8(..8) {
            0 => format!("({a} / ({b} | 1))"),
            1 => format!("({a} < {b} ? (ulong){a} : (ulong)~{b})"),
            2 => format!("(uint)((short){a} >> ({b} & 7))"),
            _ => format!("({a} {} {b})", self.random.choice(["+", "-", "*", "^", "&", "|", "<<"]).unwrap()),
        }
    }

    fn value(&mut self, ty: usize) -> String {
        let (name, bits) = (TYPES[ty].0, self.expression(2));
        if ty < 7 { format!("({name}){bits}") } else { format!("({name})(short){bits} / 7") }
    }

    fn statements(&mut self, depth: u32, may_call: bool) {
        let known = self.places.len();
        for _ in 0..self.random.u8(3..6) {
            self.names += 1;
            let (ty, name) = (self.random.usize(..TYPES.len()), format!("v{}", self.names));
            let (ty_name, value) = (TYPES[ty].0, self.value(ty));
            match self.random.u8(..if depth == 0 { 7 } else { 10 }) {
                0 => {
                    self.line(&format!("{ty_name} {name} = {value};"));
                    self.places.push((name, ty));
                }
                1 => {
                    self.line(&format!("{ty_name}4 {name} = ({ty_name}4)(1, {value}, 3, 4);"));
                    self.places.extend([(format!("{name}.y"), ty), (format!("{name}.hi.x"), ty)]);
                }
                2 => {
                    self.line(&format!(
                        "struct {{ char c; {ty_name} a[3]; }} {name} = {{1, {{2, {value}, 4}}}};"
                    ));
                    self.places.extend([
                        (format!("{name}.a[1]"), ty),
                        (format!("{name}.a[get_global_id(0) % 3]"), ty),
                    ]);
                }
                3 | 4 => {
                    let (place, ty) = self.random.choice(&self.places).unwrap().clone();
                    let value = if may_call && ty < 7 && self.random.bool() {
                        format!("helper({value} != 0)")
                    } else {
                        self.value(ty)
                    };
                    self.line(&format!("{place} = {value};"));
                }
                5 | 6 => self.probe(),
                kind => {
                    let bits = self.expression(1);
                    self.line(&match kind {
                        7 => format!("if ({bits} % 3 != 1) {{"),
                        _ => {
                            format!("for (uint {name} = 0, end = {bits} % 3 + 1; {name} < end; {name}++) {{")
                        }
                    });
                    self.statements(depth - 1, may_call);
                    self.line("}");
                }
            }
        }
        self.probe();
        self.places.truncate(known);
    }

    fn probe(&mut self) {
        let (shown, ty) = match self.random.choice(&self.places).unwrap().clone() {
            (_, ty) if self.random.bool() => (self.value(ty), ty),
            place => place,
        };
        self.line(&format!("if (get_global_id(0) == {})", self.item));
        self.probes.push((self.text.lines().count() + 1, shown.clone(), ty));
        self.line(&format!("printf(\"= {}\\n\", {shown});", TYPES[ty].1));
    }
}

#[test]
fn print_agrees_with_printf() {
    for seed in seeds(0..8) {
        let mut random = Rng::with_seed(seed);
        let (item, places) = (random.usize(..ITEMS), vec![("given".into(), 3)]);
        let mut w = Writer { random, text: String::new(), places, names: 0, probes: Vec::new(), item };
        w.line("int helper(int given) {");
        w.statements(1, false);
        w.line("return given; }\nkernel void k(global int *out, int given) {\nlocal int tile[8];\ntile[get_local_id(0)] = 5;");
        w.places.extend([("out[get_global_id(0)]".into(), 3), ("tile[get_local_id(0)]".into(), 3)]);
        for _ in 0..2 {
            w.statements(2, true);
            w.line("barrier(CLK_LOCAL_MEM_FENCE);");
        }
        w.line("}");
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("k.cl"), &w.text).unwrap();
        let program = format!("-- host k.cl k {ITEMS} 8 ints:{ITEMS} int:7");
        let run = |script: &str| super::debug(&folder, &format!("debug {program}"), script).1;

        // A first run tells in which order the breakpoints are reached.
        let plain = finish(&mut weftcl(&folder, &format!("run {program}"))).1;
        let printed = Vec::from_iter(plain.lines().filter_map(|line| line.strip_prefix("= ")));
        let start =
            w.probes.iter().fold(String::new(), |text, probe| text + &format!("break k:{}\n", probe.0))
                + "run\n";
        let stops = run(&(start.clone() + &"continue\n".repeat(printed.len())));
        let number = |line: &str| line.strip_prefix("Breakpoint ")?.split_once(", ")?.0.parse::<usize>().ok();
        let order = Vec::from_iter(stops.lines().filter_map(number).map(|number| &w.probes[number - 1]));
        assert!(order.len() == printed.len() && !order.is_empty(), "seed {seed}: {plain}\n{stops}");
        let text =
            run(&order.iter().fold(start, |text, probe| text + &format!("print {}\ncontinue\n", probe.1)));
        let answers = text
            .split("(weftcl) print ")
            .skip(1)
            .map(|rest| rest.lines().nth(1).unwrap().rsplit(" = ").next().unwrap());
        for ((shown, printed), (line, expression, ty)) in answers.zip(&printed).zip(order) {
            let is_same = match ty {
                7 => shown.parse::<f32>() == printed.parse(),
                8 => shown.parse::<f64>() == printed.parse(),
                _ => shown == *printed,
            };
            assert!(
                is_same,
                "seed {seed}, line {line}: {expression} is shown as {shown} and printed as {printed}\n{}",
                w.text
            );
        }
        assert!(text.contains(plain.lines().last().unwrap()), "seed {seed}: {text}");
    }
}
