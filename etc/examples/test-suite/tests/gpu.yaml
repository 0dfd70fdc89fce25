# Each case is skipped where its runtime or its device is absent.
cases: {BACKEND: [hip, cuda]}
program:
  backend: ${BACKEND}
  reference: cpu
  tensors:
    x: {dtype: f32, shape: [1000, 67], fill: normal}
    w: {dtype: f32, shape: [67], fill: normal}
    y: {dtype: f32, shape: [1000]}
  launches:
    - name: dot
      kernel: {hip: ../kernels/dot.hip, reference: ../kernels/reference.c}
      global: [1024]
      local: [64]
      args: [{in: x}, {in: w}, {out: y}, {i32: 1000}, {i32: 67}]
