#!/usr/bin/env bash
# A large angle carries a rounding error that no input shows. That is no fault, and hides none.
source "$(dirname "$0")/lib.sh"
need_numpy
export PYTHON=$python

cat >rotary.h <<'END'
#include <math.h>
#ifndef POSITION
#define POSITION (float)row
#endif
#define ROTATE(T, angle, sin, cos) \
    T s = sin(angle), c = cos(angle), a = x[2 * i], b = x[2 * i + 1]; \
    y[2 * i] = a * c - b * s, y[2 * i + 1] = a * s + b * c
END
cat >rotary.c <<'END'
#include "rotary.h"
#define EACH for (int i = 0, row = 0, k = 0; i < n; i++, row = i / 12, k = i % 12)
void rotary(const float *x, float *y, int n) { EACH { ROTATE(float, POSITION * (1 / powf(1e4f, k / 12.f)), sinf, cosf); } }
void by_exp(const float *x, float *y, int n) { EACH { ROTATE(float, row * expf(-logf(1e4f) * k / 12), sinf, cosf); } }
void in_double(const float *x, float *y, int n) { EACH { ROTATE(double, row * pow(1e4, -k / 12.), sin, cos); } }
END
cat >rotary.cu <<'END'
#include "rotary.h"
__global__ void on_gpu(const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    ROTATE(float, i / 12 * exp2f(-log2f(1e4f) * (i % 12) / 12), __sinf, std::cos);
}
END
cat >rotary.py <<'END'
import numpy as np
from numpy import cos

def angles(x):
    return np.outer(np.arange(len(x)), 1e4 ** (-np.arange(12) / 12))

def by_parts(x):
    a, b, s, c = x[:, 0::2], x[:, 1::2], np.sin(angles(x)), cos(angles(x))
    return np.stack([a * c - b * s, a * s + b * c], -1).reshape(x.shape)

def by_complex(x):
    return (x.astype("float64").view("complex128") * np.exp(1j * angles(x))).view("float64")
END
cat >with_torch.py <<'END'
import torch

def by_polar(x):
    angles = torch.outer(torch.arange(len(x)), 1e4 ** (-torch.arange(12).float() / 12))
    turns = torch.polar(torch.ones_like(angles), angles)
    return torch.view_as_real(torch.view_as_complex(x.float().view(-1, 12, 2)) * turns).flatten(1)
END

# rotate REFERENCE FILE ENTRY [OPTIONS]
rotate() {
    program <<END
backend: cpu
reference: $1
tensors:
  x: {dtype: f32, shape: [8192, 24], fill: normal}
  y: {dtype: f32, shape: [8192, 24]}
launches:
  - name: rotary
    kernel: {cpu: rotary.c, reference: $2}
    entry: {reference: $3}
    options: {cpu: "${4:-}", reference: ""}
    global: [98304]
    local: [96]
    args: [{in: x}, {out: y}, {i32: 98304}]
END
}

against() {
    rotate "$@"
    json "a sound kernel passes against $3" 0 '.findings == []'
    run tenspect run program.yaml --json --set 'analyses=[{plugin: compare, rtol: 6e-5, atol: 6e-5}]'
    json "though it is beyond a fixed tolerance" 1 'root.kind == "mismatch"'
    rotate "$@" "-DPOSITION=(row>8000?row+.1f:row)"
    json "a tenth of a position in the last rows is found" 1 'root | .kind == "mismatch" and .index[0] > 8000'
}

against cpu rotary.c by_exp
against cpu rotary.c in_double
against cpu rotary.cu on_gpu
against python rotary.py by_parts
against python rotary.py by_complex
if [[ -z ${TENSPECT_PEERS:-} ]]; then
    skip "PyTorch" "./dev check --all has it"
else
    need_peers
    PYTHON=$python
    against python with_torch.py by_polar
fi

done_testing
