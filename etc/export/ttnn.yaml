# `tenspect export ttnn`: faults become the report's errors, and comparisons its records.
analyses:
  - plugin: origin
  - plugin: compare
    optional: true
  - plugin: ttnn
