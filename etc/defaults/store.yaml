# The stage that a pipeline's `store` key configures.
plugin: store
