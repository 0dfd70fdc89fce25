# Twenty executions, of which the tenth and the twentieth are traced.
program:
  backend: opencl
  steps: 20
  tensors:
    a: {dtype: f16, shape: [128, 1024], fill: uniform}
    b: {dtype: f16, shape: [128, 1024], fill: uniform}
    sum: {dtype: f16, shape: [128, 1024]}
  launches:
    - {name: add, kernel: add.cl, global: [131072], args: [{in: a}, {in: b}, {out: sum}]}
analyses:
  - plugin: profile
    working_directory: out
    save_neff_name: file.neff
    save_trace_name: profile-custom.ntff
    profile_nth: 10
  - plugin: memory
