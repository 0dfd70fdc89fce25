# `tenspect ls`
analyses:
  - plugin: list
