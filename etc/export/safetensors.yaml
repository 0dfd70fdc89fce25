# `tenspect export safetensors`
analyses:
  - plugin: safetensors
