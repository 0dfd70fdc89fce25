program:
  backend: opencl
  steps: 20
  tensors:
    x: {dtype: f32, shape: [128, 128], fill: uniform}
    y: {dtype: f32, shape: [128, 128]}
  launches:
    - &first
      name: slowed
      entry: iterate
      kernel: kernels.cl
      options: -DPASSES=20
      global: [16384]
      args: [{in: x}, {out: y}]
    - {<<: *first, name: copy, entry: copy}
    - {<<: *first, name: activate, entry: activate}
    - {<<: *first, name: multiply, entry: multiply}
analyses: [profile]
