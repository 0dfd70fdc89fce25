# `tenspect check`
analyses:
  - plugin: origin
