# The stage that capture's `verify` adds, after the other analyses.
plugin: verify
