"""One boosting round of LightGBM's OpenCL learner; its first trees are checked against the CPU learner's."""
from jobs import chosen, require_close, steady

CASES = {"lightgbm_255_bins": 255, "lightgbm_63_bins": 63}
bins = CASES[chosen(CASES)]

import lightgbm
import numpy as np

rng = np.random.default_rng(1)
features = rng.normal(size=(100_000, 28)).astype(np.float32)
labels = np.sin(features[:, :8]).sum(1) + features[:, 8] * features[:, 9] + rng.normal(size=len(features))


def start(device: str) -> lightgbm.Booster:
    settings = {"device_type": device, "gpu_platform_id": 0, "gpu_device_id": 0, "max_bin": bins, "num_leaves": 15}
    settings |= {"num_threads": 2, "verbose": -1, "bin_construct_sample_cnt": 20_000}
    booster = lightgbm.Booster(settings, lightgbm.Dataset(features, labels, params=settings))
    for _ in range(2):
        booster.update()
    return booster


booster = start("gpu")
require_close(booster.predict(features[:2000]), start("cpu").predict(features[:2000]), 1e-2)
print(steady(booster.update))
