# `tenspect export csv`
analyses:
  - plugin: csv
