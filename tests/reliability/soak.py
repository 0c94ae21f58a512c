"""Trains a PyTorch model through `wrap` in the ways that make a tracing JIT leak or slow down.

Usage: soak.py [STEPS]. Prints the time for a step and the peak of each counter, for each tenth.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from isolation import memory_of_process

import tracejit as tj
from tracejit.llvm.ad import PCG32, Float, TensorXf


def train(steps):
    """Returns the measurements of each tenth, the trained parameters and the mean loss."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    parameters = torch.zeros(2, requires_grad=True)
    optimizer = torch.optim.SGD([parameters], lr=0.05)
    generator = PCG32(1)  # Never evaluated.
    running_loss = Float(0)  # Never read.

    @tj.wrap(source="torch", target="tracejit")
    def loss_of(parameters, x, weight):
        nonlocal running_loss
        x = x.array + generator.next_float32() - 0.5
        slope, offset = (tj.gather(Float, parameters.array, i) for i in range(2))
        loss = tj.mean(tj.square(slope * x + offset - (3 * x - 1))) * weight
        running_loss += tj.detach(loss)
        return TensorXf(loss, shape=())

    tenths = []
    pools = [ThreadPoolExecutor(1) for _ in range(3)]
    for tenth in range(10):
        peaks, clock = {}, [time.process_time()]
        for step in range(tenth * steps // 10, (tenth + 1) * steps // 10):
            loss = loss_of(parameters, torch.randn(2 + step * 37 % 2003), 1 + 0.1 / (1 + step))
            optimizer.zero_grad()
            pools[step % 3].submit(loss.backward).result()
            optimizer.step()
            clock.append(time.process_time())
            for name, count in tj.memory_stats().items():
                peaks[name] = max(peaks.get(name, 0), count)
        peaks["resident_bytes"] = memory_of_process()[1]
        microseconds = 1e6 * np.diff(clock)
        peaks["mean_cpu_us"] = round(microseconds.mean())
        # Other work on the machine disturbs this less than the mean.
        peaks["decile_cpu_us"] = round(np.quantile(microseconds, 0.1))
        tenths.append(peaks)
    return tenths, parameters.tolist(), running_loss[0] / steps


def show(tenths):
    for name in tenths[0]:
        print(f"{name:16}", *(f"{tenth[name]:10}" for tenth in tenths))


if __name__ == "__main__":
    show(train(int(sys.argv[1]) if sys.argv[1:] else 100_000)[0])
