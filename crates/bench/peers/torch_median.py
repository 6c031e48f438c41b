"""Times the median of each row of a PyTorch tensor, called from Python, in segfuse and in PyTorch."""

import argparse
import statistics
import time
from collections.abc import Callable

import torch

import segfuse

RUNS = 21


def milliseconds(work: Callable[[], torch.Tensor], device: torch.device) -> float:
    """The median of the runs after a warm-up, each until its result is ready and then freed."""
    times = []
    for _ in range(1 + RUNS):
        started = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--length", type=int, default=4096)
    parser.add_argument("--device", type=torch.device, default="cuda")
    arguments = parser.parse_args()
    device = arguments.device
    matrix = torch.rand(arguments.rows, arguments.length, device=device)

    def in_segfuse() -> torch.Tensor:
        frame = segfuse.sql("SELECT list_median(xs) AS m FROM t", t={"xs": matrix})
        return torch.from_dlpack(frame.to_tensors()["m"])

    def in_torch() -> torch.Tensor:
        return matrix.median(dim=1).values

    # PyTorch gives the lower of two middle values, and SQL their mean.
    lower, upper = in_torch(), -(-matrix).median(dim=1).values
    torch.testing.assert_close(in_segfuse(), ((lower.double() + upper.double()) / 2).float(), rtol=0, atol=0)
    ours, theirs = milliseconds(in_segfuse, device), milliseconds(in_torch, device)
    hardware = torch.cuda.get_device_name() if device.type == "cuda" else f"{torch.get_num_threads()} CPU threads"
    print(f"{hardware}: segfuse {ours:.3f} ms, PyTorch {torch.__version__} {theirs:.3f} ms, {theirs / ours:.2f} times")


if __name__ == "__main__":
    main()
