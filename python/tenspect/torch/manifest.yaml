# What `tenspect record` knows of this adapter. docs/architecture.md explains the keys.
runtime: PyTorch
settings:
  - flag: torch
    variable: TENSPECT_TORCH
    values: ops|modules|off
    help: how finely PyTorch is captured; by default ops
    refusal: must be ops, modules or off
# Its sitecustomize starts capture when torch is imported.
python_path: startup
