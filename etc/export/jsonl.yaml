# `tenspect export jsonl`
analyses:
  - plugin: origin
  - plugin: jsonl
