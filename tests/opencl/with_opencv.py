"""OpenCV's kernels, which take floats through pointers to bytes."""

import hashlib

import cv2
import numpy as np

assert cv2.ocl.useOpenCL()
image = cv2.UMat(np.random.default_rng(1).random((64, 64), dtype=np.float32))
result = cv2.exp(cv2.resize(cv2.blur(image, (3, 3)), (48, 48)))
print(hashlib.sha256(result.get().tobytes()).hexdigest())
