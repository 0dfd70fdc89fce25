# An attention kernel against NumPy on 20 shapes. A bug in its last, partial tile fails the odd ones.
#
#   tenspect run attention.yaml --tap
#   tenspect run attention.yaml --case 16
#   tenspect run attention.yaml --set program.launches.attention.options=-DFIXED
cases:
  S: [1, 15, 16, 17, 64, 77, 128, 197, 256, 512]
  D: [32, 64]

program:
  backend: cpu # or hip, or cuda
  reference: python
  tensors:
    q: &input {dtype: f32, shape: [${S}, ${D}], fill: normal}
    k: *input
    v: *input
    out: {dtype: f32, shape: [${S}, ${D}]}
  launches:
    - name: attention
      kernel: {hip: attention.hip, python: reference.py}
      entry: {hip: attention<${D}>}
      global: [${cdiv(S, 16) * 16}]
      local: [16]
      args: [{in: q}, {in: k}, {in: v}, {out: out}, {i32: ${S}}, {f32: ${1 / sqrt(D)}}]
