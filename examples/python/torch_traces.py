"""Finds the spikes in sensor traces that are a PyTorch tensor. With a GPU, neither they nor the results leave it."""

import torch

import segfuse
from segfuse import col

device = "cuda" if torch.cuda.is_available() else "cpu"
torch.manual_seed(0)
traces = torch.randn(2000, 1024, device=device)
traces[::500, 100:103] += 25

centre, spread = col("trace").list.median(), col("trace").list.mad()
found = (
    segfuse.from_arrow({"sensor": torch.arange(len(traces), device=device), "trace": traces})
    .select("sensor", centre=centre, spikes=col("trace").list.filter(lambda x: (x - centre).abs() > 10 * spread))
    .filter(col("spikes").list.len() > 0)
    .to_tensors()
)
sensors, centres = torch.from_dlpack(found["sensor"]), torch.from_dlpack(found["centre"])
spikes, offsets = torch.from_dlpack(found["spikes"].values), torch.from_dlpack(found["spikes"].offsets)

print(f"{len(spikes)} spikes in {len(sensors)} of {len(traces)} traces, on {spikes.device}")
for sensor, level, own in zip(sensors, centres, spikes.tensor_split(offsets[1:-1].tolist()), strict=True):
    print(f"sensor {sensor}: median {level:.2f}, spikes up to {own.max():.1f}")
