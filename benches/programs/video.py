"""FFmpeg's OpenCL filters over a generated clip. The time is from one frame to the next."""
import re
import statistics
import subprocess
import sys
import time
from itertools import pairwise

from jobs import chosen

# The frame's size, and the filter.
CASES = {
    "ffmpeg_unsharp": ("1280x720", "unsharp_opencl=lx=9:ly=9"),
    "ffmpeg_nlmeans": ("320x180", "nlmeans_opencl=s=4:p=5:r=7"),
    "ffmpeg_sobel": ("1920x1080", "sobel_opencl"),
}
size, effect = CASES[chosen(CASES)]
SECONDS = 3

graph = f"loop=-1:1,format=yuv420p,hwupload,{effect},hwdownload,format=yuv420p,showinfo=checksum=0"
command = ["ffmpeg", "-nostdin", "-nostats", "-init_hw_device", "opencl=device:0.0", "-filter_hw_device", "device"]
command += ["-f", "lavfi", "-i", f"testsrc2=size={size}", "-vf", graph, "-f", "null", "-"]
times: list[float] = []
with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
    line = ""
    for line in process.stderr or ():
        if re.search(r"\bn: *\d+ pts", line):
            times.append(time.perf_counter())
            if len(times) > 6 and times[-1] - times[0] > SECONDS:
                break
    else:
        sys.exit(f"ffmpeg stopped: {line}")
    process.kill()
late = times[len(times) // 2 :]
print(statistics.median(after - before for before, after in pairwise(late)))
