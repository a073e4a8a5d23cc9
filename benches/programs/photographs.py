"""darktable-cli's pixel pipeline over several copies of a photograph, checked against its own code for CPUs."""
import os
import re
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from jobs import chosen, require_close

# The width of the raw image, and a module to add to the default ones: its name, label, version and parameters.
CASES = {
    "darktable_default": (1536, ("exposure", "exposure", 6, struct.pack("i4fi", 0, 0, 0.7, 50, -4, 0))),
    "darktable_diffuse": (768, ("diffuse", "diffuse", 2, struct.pack("ifi11fi", 2, 0, 8, 3, 1, 1, 0, 1, 0, 0, -0.25, 0.125, -0.5, 0.25, 0))),
    "darktable_nlmeans": (768, ("nlmeans", "astrophoto", 2, struct.pack("4f", 2, 50, 0.5, 1))),
    "darktable_contrast": (1024, ("bilat", "local contrast", 3, struct.pack("i4f", 1, 0.5, 0.5, 0.25, 0.5))),
}
width, (module, label, version, parameters) = CASES[chosen(CASES)]

import numpy as np
import tifffile

SIDECAR = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:darktable="http://darktable.sf.net/" darktable:xmp_version="5" darktable:history_end="1"
 darktable:auto_presets_applied="0" darktable:iop_order_version="2"><darktable:history><rdf:Seq>
<rdf:li darktable:num="0" darktable:operation="{module}" darktable:enabled="1" darktable:modversion="{version}"
 darktable:params="{parameters.hex()}" darktable:multi_name="" darktable:multi_priority="0"/>
</rdf:Seq></darktable:history></rdf:Description></rdf:RDF></x:xmpmeta>"""
# The Bayer pattern, the version of DNG, the camera, the white level, the colour matrix and the white balance.
TAGS: list[tuple[int, str, int, object]] = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50706, "B", 4, (1, 4, 0, 0)), (50708, "s", 0, "Made up")]
TAGS += [(50717, "H", 1, 16383), (50721, "2i", 9, [n for v in (8, -2, -1, -4, 12, 2, -1, 2, 6) for n in (v, 10)]), (50728, "2I", 3, [1] * 6)]
home = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "darktable"
settings = home / "darktablerc"


def export(source: Path, opencl: bool) -> tuple[str, np.ndarray]:
    out = Path(tempfile.mkdtemp(dir=name))
    command: list[str | Path] = ["darktable-cli", source, out, "--out-ext", "pfm", "--core", "--configdir", home]
    command += ["--cachedir", home, "-d", "perf", "-d", "opencl", "--conf", f"opencl={str(opencl).upper()}"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}darktable-cli exited with {done.returncode}")
    return done.stdout, np.frombuffer((out / "0.pfm").read_bytes().split(b"\n", 3)[3], np.float32)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    y, x = np.mgrid[: width * 2 // 3, :width]
    raw = np.random.default_rng(1).poisson(2000 + 1500 * np.sin(x / 40 + x % 2) * np.sign(np.sin(y / 30))).astype(np.uint16)
    for n in range(6):
        tifffile.imwrite(folder / f"{n}.dng", raw, photometric="cfa", subfiletype=0, extratags=TAGS, metadata=None)
        (folder / f"{n}.dng.xmp").write_text(SIDECAR)
    if not settings.exists():  # The first run notes a CPU device as disabled, in the eighth field of its line.
        export(folder / "0.dng", True)
        settings.write_text(re.sub(r"(?m)^(cldevice_v4_\w+=(\S+ ){7})1", r"\g<1>0", settings.read_text()))
    log, ours = export(folder, True)
    if not re.search(rf"`{label}.*' on GPU", log):
        sys.exit(f"{module} did not run on the device")
    require_close(ours, export(folder / "0.dng", False)[1], 2e-2)
print(statistics.median(map(float, re.findall(r"pixel pipeline processing took (\S+) secs", log)[3:])))
