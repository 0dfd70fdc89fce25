# `tenspect show`
analyses:
  - plugin: show
