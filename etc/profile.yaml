# `tenspect profile`
analyses:
  - plugin: profile
  - {plugin: memory, optional: true}
