"""A residual network in NumPy, with bf16 emulated, and ways to save its results."""

import os

import numpy as np

DEPTH = 12


def bf16(values):
    bits = np.asarray(values, "f4").view("u4")
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16).view("f4")


def f16(values):
    return np.asarray(values, "f2").astype("f4")


def forward(rounded=np.float32, faults=None, gain=1.0, seed=0):
    """`faults` maps an op's name to what is done to its result."""
    rng, outputs = np.random.default_rng(1), {}
    nudge = 1 + 1e-3 * np.random.default_rng(seed).normal(size=(48, 96)) * (seed > 0)

    def op(name, values):
        values = rounded((faults or {}).get(name, lambda x: x)(rounded(values).copy()))
        return outputs.setdefault(name, values)

    x = op("embed", rng.normal(size=(48, 96)) * nudge)
    for i in range(DEPTH):
        up, down = (rounded(gain * rng.normal(size=(96, 96)) / 96**0.5) for _ in range(2))
        h = op(f"layer.{i}.norm", (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True))
        h = op(f"layer.{i}.tanh", np.tanh(op(f"layer.{i}.up", h @ up)))
        x = op(f"layer.{i}.sum", x + h @ down)
    return outputs


def changed(where, value):
    def change(values):
        values[where] = value(values) if callable(value) else value
        return values

    return change


def folder(name, outputs):
    os.mkdir(name)
    for key, values in outputs.items():
        np.save(f"{name}/{key}.npy", values)
