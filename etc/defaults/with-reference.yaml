# For a program that names no analyses and has a reference.
analyses:
  - plugin: origin
  - plugin: compare
