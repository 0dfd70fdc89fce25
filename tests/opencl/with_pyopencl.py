"""pyopencl's own generated kernels. With an argument, one of them makes NaN."""

import hashlib
import sys

import numpy as np
import pyopencl as cl
import pyopencl.array as arrays
import pyopencl.clmath as math

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
x = arrays.to_device(queue, np.linspace(0.5, 4, 1000, dtype=np.float32))
y = math.log(x - 1 if len(sys.argv) > 1 else x) * 2
z = arrays.to_device(queue, np.full(100, 1 + 2j, dtype=np.complex64)) * np.complex64(2j)
results = [y, arrays.sum(y), arrays.max(x), z, arrays.arange(queue, -5, 5, dtype=np.int32)]
print(hashlib.sha256(b"".join(result.get().tobytes() for result in results)).hexdigest())
