# `tenspect export trace`
analyses:
  - plugin: trace
