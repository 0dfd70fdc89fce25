# `tenspect profile`
analyses:
  - plugin: profile
  - {plugin: memory, required: false}
