"""OpenCV's filters and optical flow on images that stay on the device, checked against its own code for CPUs."""
import os
import sys
from collections.abc import Callable
from typing import Any

from jobs import chosen, require_close, steady

name = chosen(["opencv_bilateral", "opencv_warp", "opencv_flow", "opencv_denoise"])

os.environ["OPENCV_OPENCL_DEVICE"] = ":CPU:"
os.environ["OPENCV_OPENCL_CACHE_ENABLE"] = "0"
import cv2
import numpy as np

if not cv2.ocl.useOpenCL():
    sys.exit("OpenCV does not use the device")
side = {"opencv_flow": 512, "opencv_denoise": 256}.get(name, 2048)
noise = np.random.default_rng(1).random((side // 8, side // 8), np.float32)
first = (cv2.resize(noise, (side, side)) * 255).astype(np.uint8)
frames = [first, np.roll(first, (2, 3), (0, 1))]
turn = cv2.getRotationMatrix2D((side / 2, side / 2), 20, 1.2)
operations: dict[str, Callable[..., Any]] = {
    "opencv_bilateral": lambda image, _: cv2.bilateralFilter(image, 9, 30, 5),
    "opencv_warp": lambda image, _: cv2.warpAffine(image, turn, (side, side), flags=cv2.INTER_CUBIC),
    "opencv_flow": lambda old, new: cv2.calcOpticalFlowFarneback(old, new, None, 0.5, 3, 15, 3, 5, 1.1, 0),
    "opencv_denoise": lambda image, _: cv2.fastNlMeansDenoising(image, None, 10),
}
on_device = [cv2.UMat(frame) for frame in frames]


def job() -> np.ndarray:
    return operations[name](*on_device).get()


seconds = steady(job)
require_close(job().astype(float), operations[name](*frames).astype(float), 0.05)
print(seconds)
