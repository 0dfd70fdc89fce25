# `tenspect export ttnn-json`
source:
  hand_over_tables: true
analyses:
  - plugin: ttnn-json
