"""Stands in for a device's plugin: importing it gives the CPU's operators various faults."""

import os
import signal

import torch

library = torch.library.Library("aten", "IMPL")
print("a plugin's greeting")


def addcmul_(self, a, b, *, value=1):
    """It writes to a copy of a strided tensor."""
    self.contiguous().copy_(torch.addcmul(self.clone(), a, b, value=value))
    return self


def tanh_backward(grad, y):
    result = grad.double() * (1 - y.double() ** 2)
    return (result * (1.03 if y.dtype == torch.bfloat16 else 1)).to(y.dtype)


def expm1(x):
    if x.dtype == torch.float16:
        raise RuntimeError("\"expm1\" not implemented for 'Half'")
    return torch.expm1(x, out=torch.empty(x.shape, dtype=x.dtype))


def erf(x):
    raise NotImplementedError("there is no erf here")


def floor(x):
    raise RuntimeError("an internal error")


def log1p(x):
    os.kill(os.getpid(), signal.SIGKILL)


for kernel in addcmul_, tanh_backward, expm1, erf, floor, log1p:
    library.impl(kernel.__name__, kernel, "CPU")
