#!/usr/bin/env python3
"""Rewrites kernels in equivalent ways, and times each form. A driver without cliffs runs all forms about equally fast.

It uses the first platform, so run it under `weftcl run`. Every form must give the original's result.
"""
import argparse
import math
import random
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from compare import HERE, agree, build, run, shown

# No work-item of these kernels satisfies it, and no compiler can know that. It is cheap, so that all forms do the same work.
NEVER = "((uint)get_global_id(0) * 2654435761u ^ (uint)get_global_id(0)) == 1"


@dataclass(frozen=True)
class Kernel:
    """`head` is all that comes before the kernel, and `arrays` are the declarations of its local memory."""

    head: str
    parameters: list[str]
    arrays: str
    body: str

    @staticmethod
    def parse(source: str) -> "Kernel":
        parts = re.fullmatch(r"(.*)kernel void run\((.*?)\) \{(.*)\}\s*", source, re.DOTALL)
        if not parts:
            sys.exit("a file must end with the kernel `run`")
        array = re.compile(r"^ *local \w+ \w+\[.*;\n", re.MULTILINE)
        parameters = [" ".join(parameter.split()) for parameter in parts[2].split(",")]
        return Kernel(parts[1], parameters, "".join(array.findall(parts[3])), array.sub("", parts[3]))

    def __str__(self) -> str:
        return f"{self.head}kernel void run({', '.join(self.parameters)}) {{\n{self.arrays}{self.body}}}\n"

    def pointers(self) -> dict[str, str]:
        """The type of each parameter that points to global memory."""
        found = (re.fullmatch(r"(global .*\*)(\w+)", parameter) for parameter in self.parameters)
        return {match[2]: match[1] for match in found if match}

    def with_elements(self, form: Callable[[str, str], str]) -> "Kernel":
        """Replaces each `name[index]` of those pointers, innermost first."""
        pattern, body = re.compile(rf"\b({'|'.join(self.pointers())})\["), self.body
        for match in reversed(list(pattern.finditer(body))):
            end, depth = match.end(), 1
            while depth:
                depth += {"[": 1, "]": -1}.get(body[end], 0)
                end += 1
            body = body[: match.start()] + form(match[1], body[match.end() : end - 1]) + body[end:]
        return replace(self, body=body)

    def starting_with(self, statements: str) -> "Kernel":
        return replace(self, body=statements + self.body)


def pointers_for_indices(kernel: Kernel, rng: random.Random) -> Kernel:
    def through_pointer(name: str, index: str) -> str:
        terms = re.fullmatch(r"([\w *]+) \+ ([\w *]+)", index)
        return f"({name} + {terms[1]})[{terms[2]}]" if terms and rng.random() < 0.7 else f"(*({name} + ({index})))"

    return kernel.with_elements(through_pointer)


def pairs(kernel: Kernel, rng: random.Random) -> list[tuple[str, str, str]]:
    """Each pointer with its type, and another pointer."""
    pointers = kernel.pointers()
    return [(name, ty, rng.choice([it for it in pointers if it != name] or [name])) for name, ty in pointers.items()]


def selected_pointers(kernel: Kernel, rng: random.Random) -> Kernel:
    choices = (f"{name} = {NEVER} ? ({ty}){other} : {name};\n" for name, ty, other in pairs(kernel, rng))
    return kernel.starting_with("".join(choices))


def swapped_pointers(kernel: Kernel, rng: random.Random) -> Kernel:
    name, ty, other = rng.choice(pairs(kernel, rng))
    swap = f"{ty}spare = {name}; {name} = ({ty}){other}; {other} = ({kernel.pointers()[other]})spare;"
    return kernel.starting_with(f"for (int turn = get_work_dim() * 2; turn > 0; turn--) {{ {swap} }}\n")


def helpers(kernel: Kernel, _: random.Random) -> Kernel:
    functions = (f"{ty}at_{name}({ty}base, long index) {{ return base + index; }}\n" for name, ty in kernel.pointers().items())
    kernel = kernel.with_elements(lambda name, index: f"(*at_{name}({name}, {index}))")
    return replace(kernel, head=kernel.head + "".join(functions))


def structs(kernel: Kernel, _: random.Random) -> Kernel:
    pointers = kernel.pointers()
    fields = "".join(f"{ty}{name}; " for name, ty in pointers.items())
    kernel = kernel.with_elements(lambda name, index: f"all->{name}[{index}]")
    return kernel.starting_with(f"struct {{ {fields}}} given = {{{', '.join(pointers)}}}, *all = &given;\n")


def loops_that_count_down(kernel: Kernel, _: random.Random) -> Kernel:
    loop = re.compile(r"for \((u?int) (\w+) = 0; \2 < (\w+); \2\+\+\)")
    down = r"for (\1 \2_left = \3, \2 = 0; \2_left > 0; \2 = \3 - --\2_left)"
    return replace(kernel, body=loop.sub(down, kernel.body))


def index_types(kernel: Kernel, rng: random.Random) -> Kernel:
    kernel = kernel.with_elements(lambda name, index: f"{name}[({rng.choice(['uint', 'int', 'size_t', 'long'])})({index})]")
    counter = re.compile(r"for \(int (\w+) = 0; \1 < (\w+); \1\+\+\)")
    # Built-in functions need operands of one type.
    if re.search(r"\b(clamp|min|max|rotate)\(", kernel.body):
        return kernel
    retyped = counter.sub(lambda loop: loop[0].replace("int", rng.choice(["uint", "size_t", "long"]), 1), kernel.body)
    return replace(kernel, body=retyped)


def local_sizes(kernel: Kernel, rng: random.Random) -> Kernel:
    sizes = re.search(r"// global: (.*)", kernel.head)
    if not sizes or "// local:" in kernel.head:
        return kernel
    local = [math.gcd(int(size), rng.choice([1, 2, 8, 16, 32] if " " in sizes[1] else [1, 4, 64, 256])) for size in sizes[1].split()]
    return replace(kernel, head=f"// local: {' '.join(map(str, local + [1] * (3 - len(local))))}\n{kernel.head}")


REWRITES = [pointers_for_indices, selected_pointers, swapped_pointers, helpers, structs, loops_that_count_down, index_types, local_sizes]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*", default=sorted((HERE / "kernels/tuned").glob("*.cl")))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--worst", type=float, default=2, help="fail if a form takes more than this times the best one's time")
    args = parser.parse_args()

    worst = 1.0
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        program = build("kernel", scratch)

        def launch(kernel: Kernel) -> list[str]:
            (scratch / "form.cl").write_text(str(kernel))
            result = run([program, scratch / "form.cl"], {}, scratch / "cache")
            return result if isinstance(result, list) else sys.exit(f"{result}\n{kernel}")

        for file in args.files:
            original, rng = Kernel.parse(file.read_text()), random.Random(f"{args.seed} {file.stem}")
            forms = {rewrite.__name__: rewrite(original, rng) for rewrite in REWRITES}
            forms = {"original": original} | {name: form for name, form in forms.items() if form != original}
            results = {name: launch(form) for name, form in forms.items()}
            if wrong := [name for name, result in results.items() if not agree(result, results["original"])]:
                sys.exit(f"{file.stem} gives another result with {wrong[0]}:\n{forms[wrong[0]]}")
            times = {name: float(result[0]) for name, result in results.items()}
            best, slowest = min(times.values()), max(times, key=times.__getitem__)
            worst = max(worst, times[slowest] / best)
            ratios = " ".join(f"{time / best:.2f}" for time in times.values())
            print(f"{file.stem:16}{shown(best):>10}  {ratios}  slowest: {slowest}", flush=True)
    print(f"rewrites: the worst form takes {worst:.2f} times the best one's time")
    return int(worst > args.worst)


if __name__ == "__main__":
    sys.exit(main())
