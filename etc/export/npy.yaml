# `tenspect export npy`
analyses:
  - plugin: npy
