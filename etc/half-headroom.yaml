# Half-precision headroom: which tensors would overflow or underflow in f16. bf16 has f32's range.
analyses:
  - plugin: origin
  - plugin: watchpoints
    watch:
      - name: overflows f16
        dtype: &floats [f16, bf16, f32, f64]
        abs_max_gt: 65519 # From 65520 on, f16 rounds to Inf.
        finite_only: true
        keep: true
      - name: little f16 headroom
        dtype: *floats
        abs_max_gt: 16376 # A quarter of the largest f16.
        finite_only: true
        severity: warning
      - name: mostly subnormal in f16
        dtype: *floats
        abs_mean_lt: 6.103515625e-5 # 2^-14, the smallest normal f16.
        finite_only: true
        nonzero_only: true
        severity: warning
        unmatched: notice
      - name: flushed to zero in f16
        dtype: *floats
        range_start_inclusive: -2.9802322387695312e-8 # 2^-25, half the smallest f16.
        range_end_inclusive: 2.9802322387695312e-8
        range_percentage_gt: 5
        finite_only: true
        nonzero_only: true
        severity: warning
        unmatched: notice
