//! Writes random kernels that end, and whose results depend on no race and on no NaN's payload.

use fastrand::Rng;

pub const INPUT_WORDS: usize = 4096;
pub const OUTPUT_WORDS: usize = 16;
pub const SHARED_WORDS: usize = 64;

const INTEGERS: [&str; 8] = ["uint", "int", "ulong", "long", "uchar", "short", "uint", "int"];

/// `alias` is sometimes `out` again. Only operations whose order does not matter touch `common`.
pub const PARAMETERS: &str =
    "global const uint *in, uint n, uint salt, global ulong *alias, volatile global uint *common";

const MATH: [&str; 34] = [
    "sqrt", "floor", "fabs", "rint", "-", "exp", "exp2", "exp10", "expm1", "log", "log2", "log10", "log1p",
    "sin", "cos", "tan", "sinpi", "cospi", "tanpi", "asin", "acos", "atan", "asinpi", "atanpi", "sinh",
    "cosh", "tanh", "asinh", "acosh", "atanh", "cbrt", "erf", "erfc", "tgamma",
];

const PRELUDE: &str = "
#define VARIABLES(seed) \\
    uint i0 = seed, i6 = 3, table[8] = {1, 2, 3}; int i1 = get_global_id(0), i7 = n; ulong i2 = salt; \\
    long i3 = -(long)get_global_id(1); uchar i4 = seed >> 3; short i5 = 7; \\
    float f0 = i1, f1 = 0.5f; double f2 = n; uint4 v = (uint4)(seed, 1, salt, 9); \\
    size_t item = get_global_linear_id();
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE);
#define SETTLED(x) (isnan(x) ? 0 : x)
";

pub struct Generator {
    random: Rng,
    /// The kernel may use work-groups: ids, barriers and local memory.
    has_groups: bool,
    /// Work-items meet at whichever barriers they come to, and so cannot count on each other elsewhere.
    has_uneven_barriers: bool,
    is_kernel: bool,
    /// The helper functions that may be called from here.
    helpers: usize,
    loops: usize,
    labels: usize,
}

impl Generator {
    pub fn kernel(mut random: Rng) -> String {
        let has_groups = random.u8(..3) > 0;
        let has_uneven_barriers = has_groups && random.u8(..3) == 0;
        let mut this = Generator {
            has_groups,
            has_uneven_barriers,
            is_kernel: false,
            random,
            helpers: 0,
            loops: 0,
            labels: 0,
        };
        if this.random.u8(..8) == 0 {
            return this.wide_vector_kernel();
        }
        let mut source = PRELUDE.to_owned();
        for number in 0..this.random.usize(..3) {
            let body = this.block(2, false);
            source += &format!(
                "uint helper{number}(global const uint *in, uint n, uint salt, uint seed, uint *shared) {{
                 VARIABLES(seed) {body} *shared += i1 + table[i0 % 8]; return i0 ^ i2; }}\n"
            );
            this.helpers += 1;
        }
        this.is_kernel = true;
        let body: String = (0..3).map(|_| this.block(3, !has_uneven_barriers)).collect();
        let local = if this.has_groups {
            "local uint cells[1024]; uint round = 0, id = get_local_linear_id(), size = get_local_size(0) * get_local_size(1) * get_local_size(2);
             cells[id] = cells[512 + id] = id; BARRIER"
        } else {
            ""
        };
        source
            + &format!(
                "kernel void k(global ulong *out, {PARAMETERS}) {{
                 VARIABLES(in[get_global_linear_id()]) {local} out += item * {OUTPUT_WORDS}; alias += item * {OUTPUT_WORDS};
                 {body}
                 vstore8((ulong8)(i0, i1, i2, i3, i4, i5, i6, i7), 0, out);
                 out[8] = as_uint(SETTLED(f0)) | (ulong)as_uint(SETTLED(f1)) << 32; out[9] = as_ulong(SETTLED(f2));
                 out[10] = as_ulong(v.lo) ^ as_ulong(v.hi);
                 for (int i = 0; i < 8; i++) out[11] = out[11] * 31 + table[i];
                 }}"
            )
    }

    /// Pointers that escape, and leave their arrays for the rest of the work-item's frame and beyond. What they
    /// find there depends on the frame's layout, which the unoptimised kernel does not share.
    pub fn overrunning_kernel(mut random: Rng) -> String {
        let mut statement = || {
            let index = random
                .choice([
                    "(int)in[item + 1] % 70",
                    "in[item] % 6",
                    "n * 2",
                    "-(int)n",
                    "(long)(item % 3) << 32",
                ])
                .unwrap();
            let forms = [
                "fill(p + (X), n, item);",
                "p[X] += in[item];",
                "sum += p[X];",
                "if (item & 4) p = b;",
                "barrier(CLK_GLOBAL_MEM_FENCE);",
                "sum += vload4(0, p + (X)).w;",
            ];
            random.choice(forms).unwrap().replace('X', index)
        };
        let body: String = (0..8).map(|_| statement() + "\n").collect();
        format!(
            "__attribute__((noinline)) void fill(uint *p, int count, uint value) {{ for (int i = 0; i < count; i++) p[i] = value; }}
             kernel void k(global ulong *out, {PARAMETERS}) {{
             size_t item = get_global_linear_id(); uint a[4] = {{1, 2, 3, item}}, b[4] = {{5, 6, 7, 8}}, sum = 0;
             uint *p = in[item] & 1 ? a : b;
             {body}
             for (int i = 0; i < 4; i++) out[item * {OUTPUT_WORDS} + i] = a[i] | (ulong)(b[i] + sum) << 32; }}"
        )
    }

    /// Streams vectors, which native code may keep whole.
    fn wide_vector_kernel(&mut self) -> String {
        let ty = self.pick(&[
            "uint8", "uint16", "int16", "ulong4", "long8", "uint4", "int2", "ushort4", "uchar16", "long2",
        ]);
        let mut statement = || {
            let (target, op) = (self.pick(&["a", "b"]), self.pick(&["+", "-", "*", "^", "<<", "/"]));
            let operand = self.pick(&[
                "a",
                "b",
                "in[(item + i) % 300]",
                "in[i] + a.s1",
                "in[item % 9].s1",
                "(a < b ? a : in[n + i])",
                "in[min(item + i, (size_t)99)]",
                "in[item + i]",
                "rotate(a, b) + b.s0",
                "max(a, b)",
            ]);
            format!("{} {target} = in[item % 256] {op} ({operand});", self.pick(&["", "", "if (item & 2)"]))
        };
        let body = [statement(), statement(), statement()].concat();
        format!(
            "kernel void k(global {ty} *out, global const {ty} *in, uint n, uint salt, global int *alias, global int *common) {{
             size_t item = get_global_linear_id(); {ty} a = in[item % 256], b = salt;
             for (uint i = 0; i < n; i++) {{ {body} }}
             out[2 * item] = a; out[2 * item + 1] = b; }}"
        )
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    /// Something that is often uniform or affine, since those take special paths.
    fn leaf(&mut self) -> String {
        match self.random.u8(..10) {
            0..4 => format!("i{}", self.random.usize(..8)),
            4 => self
                .pick(&["0", "1", "2", "3", "8", "16", "31", "100", "-1", "0x7ffffff0", "0xfffffff8u"])
                .into(),
            5 => self.pick(&["n", "salt", "v.x", "v.w"]).into(),
            6 if self.has_groups => format!(
                "(int)get_{}({})",
                self.pick(&["local_id", "group_id", "local_size"]),
                self.random.u8(..2)
            ),
            _ => format!("{}get_global_id({})", self.pick(&["(int)", "(uint)", ""]), self.random.u8(..5) / 4),
        }
    }

    fn integer(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.leaf();
        }
        let (b_depth, ty) = (self.random.u32(..depth), self.pick(&INTEGERS));
        let (a, b) = (self.integer(depth - 1), self.integer(b_depth));
        match self.random.u8(..20) {
            0..5 => format!("({a} {} {b})", self.pick(&["+", "+", "-", "*"])),
            5..8 => format!("({a} {} {b})", self.pick(&["&", "|", "^", "<<", ">>"])),
            8 => format!(
                "({a} {} {})",
                self.pick(&["/", "%"]),
                self.pick(&["4", "7", "32", "n", "(int)n", "(i0 | 1)", "(i3 | 1)"])
            ),
            9 => format!(
                "{}(({ty}){a}, ({ty}){b})",
                self.pick(&["min", "max", "rotate", "mul_hi", "add_sat", "hadd"])
            ),
            10 => format!("{}(({ty}){a})", self.pick(&["clz", "popcount", "abs", ""])),
            11 => format!("({} ? {a} : {b})", self.condition(depth - 1)),
            12 => format!("in[(uint){a} % {INPUT_WORDS}]"),
            13 => format!("in[clamp((int){a}, 0, {INPUT_WORDS} - 1)]"),
            14 => format!("((global const {ty} *)in)[(int)get_global_id(0) + (uchar){}]", self.leaf()),
            15 => format!("table[{}]", self.table_index(&a)),
            16 => format!("convert_{ty}_sat({})", self.float(depth - 1)),
            // Out of bounds for some lanes, which gives zero.
            17 => format!("in[(int)get_global_id(0) * {} - 9]", self.pick(&["1", "2", "-1", "40"])),
            _ => format!("({ty}){a}"),
        }
    }

    /// Some lie outside the array, where a read gives zero and a write is dropped.
    fn table_index(&mut self, number: &str) -> String {
        let forms = [
            "(uint)X % 8",
            "(uint)X % 8",
            "(int)X % 12",
            "(long)(X & 1) << 32 | 3",
            "(ulong)X % 11",
            "(uint)X",
        ];
        self.pick(&forms).replace('X', number)
    }

    /// A statement on memory that is not the work-item's alone, or that it reaches by two arguments.
    fn on_shared_memory(&mut self, target: usize, value: &str) -> String {
        let place = format!("(uint){} % 8", self.integer(1));
        let forms = [
            "atomic_add(&common[PLACE], VALUE);",
            "atomic_max(&common[8 + PLACE], VALUE);",
            "atomic_xor(&common[16], VALUE);",
            "atomic_add(&common[17], atomic_inc(&common[18]));",
            "{ volatile global uint *at = &common[24 + PLACE]; uint old, more = VALUE; \
               do old = *at; while (atomic_cmpxchg(at, old, old + more) != old); }",
            "{ uint more = VALUE; for (;;) { uint word = common[19]; \
                   if (!(word & 1) && atomic_cmpxchg(&common[19], word, word | 1) == word) break; } \
               common[20] += more; atomic_and(&common[19], ~1u); }",
            "common[60 + PLACE] = 7;",
            "out[12 + PLACE % 2] += VALUE;",
            "for (uint c = 0; c < n * 9; c++) { out[15] += c * TARGET; alias[15] ^= in[c]; }",
            "for (int c = 0; c < (int)n * 9 - 20; c++) out[15] = out[15] * 3 + in[c];",
            "alias[15] = VALUE; TARGET += out[15];",
            "for (int c = 1; c < (int)n + 1; c++) ((global uchar *)&out[13])[c] += ((global uchar *)&out[13])[c - 1] + TARGET;",
            "vstore_half(SETTLED(f0), PLACE % 4, (global half *)&out[14]); f1 = vload_half(1, (global half *)&out[14]);",
            "{ global const uint *row = in + PLACE * 583; TARGET += row[2] * row[0] - row[1] + row[15] * row[14]; }",
            "TARGET += in[get_global_id(0) * 64 % 4000 + get_global_id(1)] + in[get_global_id(0) * n + get_global_id(1)];",
        ];
        let meeting = "{ cells[++round % 2 * 512 + id] = VALUE; BARRIER TARGET ^= cells[round % 2 * 512 + (id + PLACE) % size]; }";
        let form = if self.has_uneven_barriers && self.random.bool() { meeting } else { self.pick(&forms) };
        form.replace("PLACE", &place).replace("VALUE", value).replace("TARGET", &format!("i{target}"))
    }

    fn float(&mut self, depth: u32) -> String {
        if depth == 0 {
            return self.pick(&["f0", "f1", "f2", "0.25f", "-3.0f"]).into();
        }
        let (a, b) = (self.float(depth - 1), self.float(depth - 1));
        match self.random.u8(..8) {
            0..4 => format!("({a} {} {b})", self.pick(&["+", "-", "*", "/"])),
            4 => format!("{}({a})", self.pick(&MATH)),
            5 => format!(
                "{}((float){a}, (float){b})",
                self.pick(&["fmin", "fmax", "pow", "powr", "atan2", "hypot", "fmod"])
            ),
            _ => format!("({}){}", self.pick(&["float", "double"]), self.integer(depth)),
        }
    }

    fn condition(&mut self, depth: u32) -> String {
        let comparison = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
        match self.random.u8(..8) {
            0 if depth > 0 => format!(
                "({} {} {})",
                self.condition(depth - 1),
                self.pick(&["&&", "||"]),
                self.condition(depth - 1)
            ),
            1 => format!("({} {comparison} {})", self.float(depth), self.float(0)),
            2..5 => format!("({} & {})", self.integer(depth), self.pick(&["1", "2", "16", "64"])),
            _ => format!("({} {comparison} {})", self.integer(depth), self.leaf()),
        }
    }

    /// `is_together`: the whole work-group gets here, so there may be barriers.
    fn block(&mut self, depth: u32, is_together: bool) -> String {
        let statements: String =
            (0..self.random.usize(1..4)).map(|_| self.statement(depth, is_together) + "\n").collect();
        format!("{{ {statements} }}")
    }

    fn statement(&mut self, depth: u32, is_together: bool) -> String {
        if depth > 0 && self.random.bool() {
            return self.control(depth - 1, is_together);
        }
        let (target, value) = (self.random.usize(..8), self.integer(3));
        if self.is_kernel && self.random.u8(..3) == 0 {
            return self.on_shared_memory(target, &value);
        }
        match self.random.u8(..14) {
            0 => format!("f{} = {};", self.random.u8(..3), self.float(2)),
            1 => {
                let index = self.integer(1);
                format!("table[{}] += {value};", self.table_index(&index))
            }
            2 => format!("v = v.yzwx * 3 + vload4((uint){value} % 1000, in);"),
            3 => format!(
                "v += convert_uint4(((global const uchar4 *)in)[item]) ^ ((global const uint4 *)in)[{}];",
                self.pick(&["item % 1024", "get_global_id(0) / 2", "n"])
            ),
            4 if self.helpers > 0 => format!(
                "i{target} += helper{}(in, n, salt, {value}, &table[i0 % 8]);",
                self.random.usize(..self.helpers)
            ),
            5 | 6 if self.loops > 0 && !is_together => {
                format!("if ({}) {};", self.condition(1), self.pick(&["break", "continue"]))
            }
            7..10 if is_together && self.has_groups => {
                let other = format!("(id + {}) % size", self.pick(&["1", "n", "i0 % 512"]));
                let update = self.pick(&[
                    "",
                    "atomic_add(&cells[i0 % size], i1);",
                    "if (id >= 3) i6 += cells[id - 3];",
                ]);
                format!("cells[id] = {value}; BARRIER {update} BARRIER i{target} ^= cells[{other}]; BARRIER")
            }
            10 if is_together && self.has_groups => {
                format!(
                    "i{target} += sub_group_{}((uint){value});",
                    self.pick(&["reduce_add", "scan_inclusive_max", "scan_exclusive_add"])
                )
            }
            _ => format!("i{target} {}= {value};", self.pick(&["", "+", "^"])),
        }
    }

    fn control(&mut self, depth: u32, is_together: bool) -> String {
        self.labels += 1;
        let name = self.labels;
        // Inside a loop with barriers, leaving it early would split the group.
        let apart = |this: &mut Self| {
            let loops = if is_together { std::mem::take(&mut this.loops) } else { this.loops };
            let block = this.block(depth, false);
            this.loops = loops;
            block
        };
        match self.random.u8(..10) {
            // A walk along a row, which may begin or end outside the buffer.
            9 => format!(
                "for ({ty} c = 0; c < n + 4; c++) i6 = i6 * 3 + ((global const {} *)in)[({ty})({}) + c];",
                self.pick(&["uint", "uchar", "ulong"]),
                [
                    self.pick(&["n - 6", "get_global_id(0) * 11 - 2"]).to_owned(),
                    format!("{} % 64", self.integer(1))
                ][self.random.usize(..2)],
                ty = self.pick(&["int", "uint", "size_t"]),
            ),
            0 => format!(
                "if (n > 3) {} else {}",
                self.block(depth, is_together),
                self.block(depth, is_together)
            ),
            1 | 2 => format!("if ({}) {}", self.condition(2), apart(self)),
            3 => format!("if ({}) {} else {}", self.condition(2), apart(self), apart(self)),
            4 => format!(
                "switch ({} & 3) {{ case 0: {} case 1: {} break; default: {} }}",
                self.integer(1),
                apart(self),
                apart(self),
                apart(self)
            ),
            5 => format!(
                "{{ int c{name} = 0; if ({}) goto b{name}; a{name}: {} b{name}: {} if (++c{name} < 3 && {}) goto a{name}; }}",
                self.condition(1),
                apart(self),
                apart(self),
                self.condition(1)
            ),
            kind => {
                let iterations = match kind {
                    6 => self.pick(&["n", "3"]).to_owned(),
                    _ => format!("(uint){} % 5", self.integer(1)),
                };
                let has_barriers = is_together && kind == 6 && self.random.bool();
                self.loops += 1;
                let body = self.block(depth, has_barriers);
                self.loops -= 1;
                format!(
                    "{{ global const uint *p = in + get_global_id(0); for (uint c = 0; c < {iterations}; c++, p += n) {{ i6 += c + *p; {body} }} }}"
                )
            }
        }
    }
}
