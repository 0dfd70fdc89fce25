# `tenspect diff`
analyses:
  - plugin: compare
