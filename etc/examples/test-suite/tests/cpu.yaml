# Runs anywhere.
cases: {WIDTH: [1, 64, 67]}
program:
  backend: cpu
  reference: cpu
  tensors:
    x: {dtype: f32, shape: [50, "${WIDTH}"], fill: normal}
    w: {dtype: f32, shape: ["${WIDTH}"], fill: normal}
    y: {dtype: f32, shape: [50]}
  launches:
    - name: dot
      kernel: {cpu: ../kernels/dot.c, reference: ../kernels/reference.c}
      args: [{in: x}, {in: w}, {out: y}, {i32: 50}, {i32: "${WIDTH}"}]
