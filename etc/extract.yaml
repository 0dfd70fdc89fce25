# `tenspect extract`. What the run found, and what origin finds again over all ranks, chooses the op.
source: {plugin: run, verify: false}
analyses:
  - plugin: origin
  - plugin: extract
