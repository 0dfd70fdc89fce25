# The conformance suite: `tenspect devices --self-test` runs each case on each backend.
#
# A backend brings its kernels in self-test/NAME.EXTENSION, here or beside its plugin; cpu.c says
# what each must do. A case passes if y is what `gives` says of the position i and of x there, if
# the first finding is of the kind in `finds`, or if the launch is refused with the word in `refuses`.
cases:
  - &usual
    name: values go to the device and back
    entry: copy
    x: {dtype: i32, shape: [1024], fill: uniform, scale: 4e9, offset: -2e9}
    y: {dtype: i32, shape: [1024]}
    global: [1024]
    local: [64]
    options: ""
    steps: 1
    args: [{in: x}, {out: y}, {i32: 1024}]
    gives: x
  - <<: *usual
    name: a size that no block divides
    x: {dtype: i32, shape: [1009], fill: uniform}
    y: {dtype: i32, shape: [1009]}
    global: [1009]
    local: null
    args: [{in: x}, {out: y}, {i32: 1009}]
  - <<: *usual
    name: a megabyte, with a device time
    x: {dtype: i32, shape: [512, 512], fill: uniform, scale: 1e9}
    y: {dtype: i32, shape: [512, 512]}
    global: [262144]
    args: [{in: x}, {out: y}, {i32: 262144}]
    timed: true
  - <<: *usual
    name: an empty tensor
    x: {dtype: i32, shape: [0]}
    y: {dtype: i32, shape: [0]}
    args: [{in: x}, {out: y}, {i32: 0}]
  - <<: *usual
    name: scalars of each size arrive exactly
    entry: scalars
    y: {dtype: i64, shape: [8]}
    global: [1]
    local: [1]
    args: [{out: y}, {i8: -128}, {i64: -9007199254740991}, {u8: 255}, {f32: 16777215},
           {i16: -32768}, {u32: 4294967295}, {u16: 65535}, {i32: -2147483648}]
    gives: [-128, -9007199254740991, 255, 16777215, -32768, 4294967295, 65535, -2147483648]
  - <<: *usual
    name: a grid of three dimensions
    entry: positions
    y: {dtype: i32, shape: [6, 10, 12]}
    global: [12, 10, 6]
    local: [4, 5, 2]
    args: [{out: y}, {i32: 12}, {i32: 10}, {i32: 6}]
    gives: i % 12 + i // 12 % 10 * 100 + i // 120 * 10000
  - <<: *usual
    name: tensors last from step to step
    entry: add
    y: {dtype: i32, shape: [1024], fill: 7}
    x: {dtype: i32, shape: [1024], fill: uniform}
    steps: 3
    args: [{in: x}, {inout: y}, {i32: 1024}]
    gives: 7 + 3 * x
  - <<: *usual
    name: one tensor as two arguments
    entry: add
    y: {dtype: i32, shape: [1024], fill: 21}
    args: [{in: y}, {inout: y}, {i32: 1024}]
    gives: 42
  - <<: *usual
    name: work-group memory and a barrier
    entry: mirror
    args: [{out: y}, {local: 256}, {i32: 1024}]
    gives: i - i % 64 + 63 - i % 64
  - <<: *usual
    name: options reach the compiler
    entry: constant_value
    options: -DVALUE=1234
    args: [{out: y}, {i32: 1024}]
    gives: 1234
  - <<: *usual
    name: a write past the end is found
    entry: shifted
    y: {dtype: i32, shape: [1024], fill: 0}
    args: [{inout: y}, {i32: 1024}, {i32: 1}]
    finds: out_of_bounds
  - <<: *usual
    name: a write before the start is found
    entry: shifted
    y: {dtype: i32, shape: [1024], fill: 0}
    args: [{inout: y}, {i32: 1024}, {i32: -1}]
    finds: out_of_bounds
  - <<: *usual
    name: an unwritten element is found
    args: [{in: x}, {out: y}, {i32: 1023}]
    finds: unwritten
  - <<: *usual
    name: a changed input is found
    entry: add
    args: [{in: x}, {in: y}, {i32: 1024}]
    finds: input_modified
  - <<: *usual
    name: a missing kernel is refused by name
    entry: no_such_kernel
    refuses: no_such_kernel
  - <<: *usual
    name: shuffles and votes span the warp
    only: hip.hip
    entry: warps
    args: [{out: y}]
    gives: 0
  - <<: *usual
    name: atomics, and static shared memory
    only: hip.hip
    entry: count
    y: {dtype: i32, shape: [4], fill: 0}
    args: [{inout: y}]
    gives: 256
  - <<: *usual
    name: half precision rounds to even
    only: hip.hip
    entry: halves
    args: [{out: y}]
    gives: 2048 + i + (i % 2) * (i % 4 - 2)

program:
  backend: none
  steps: ${steps}
  tensors:
    x: ${x}
    y: ${y}
  launches:
    - name: test
      kernel: none
      entry: ${entry}
      options: ${options}
      global: ${global}
      local: ${local}
      args: ${args}
analyses: []
