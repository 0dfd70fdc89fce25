# One pre-norm transformer block with a single head: 64 tokens of width 128.
#
# Its softmax has a classic fault. To run the corrected one:
#   tenspect run block.yaml --set program.launches.softmax.kernel.opencl=softmax-fixed.cl
program:
  backend: opencl # or hip, cuda or cpu, which all run the .hip kernels
  reference: cpu

  tensors:
    x: {dtype: f32, shape: [64, 128], fill: normal, seed: 1}
    gain: {dtype: f32, shape: [128], fill: normal, seed: 2, scale: 0.1, offset: 1}
    bias: {dtype: f32, shape: [128], fill: normal, seed: 3, scale: 0.1}
    # Trained attention is sharp: these weights give scores of about 100, as real models do.
    w_query: {dtype: f32, shape: [128, 128], fill: normal, seed: 4, scale: 0.48}
    w_key: {dtype: f32, shape: [128, 128], fill: normal, seed: 5, scale: 0.48}
    w_value: {dtype: f32, shape: [128, 128], fill: normal, seed: 6, scale: 0.09}
    w_out: {dtype: f32, shape: [128, 128], fill: normal, seed: 7, scale: 0.09}
    w_up: {dtype: f32, shape: [128, 512], fill: normal, seed: 8, scale: 0.09}
    w_down: {dtype: f32, shape: [512, 128], fill: normal, seed: 9, scale: 0.04}

    normed: &tokens {dtype: f32, shape: [64, 128]}
    q: *tokens
    k: *tokens
    v: *tokens
    scores: {dtype: f32, shape: [64, 64]}
    probs: {dtype: f32, shape: [64, 64]}
    context: *tokens
    branch: *tokens
    hidden: {dtype: f32, shape: [64, 512]}

  launches:
    - &layer_norm
      name: attention/norm
      kernel: &kernels {opencl: kernels.cl, hip: kernels.hip, reference: reference.c}
      entry: layer_norm
      global: [2048] # 32 work-items a row
      local: [32]
      args: [{in: x}, {in: gain}, {in: bias}, {out: normed}, {i32: 64}, {i32: 128}, {local: 128}]
    - &matmul
      name: attention/query
      kernel: *kernels
      entry: matmul
      options: -DTILE=8
      global: [128, 64]
      local: [8, 8]
      args: [{in: normed}, {in: w_query}, {out: q}, {i32: 64}, {i32: 128}, {i32: 128}]
    - <<: *matmul
      name: attention/key
      args: [{in: normed}, {in: w_key}, {out: k}, {i32: 64}, {i32: 128}, {i32: 128}]
    - <<: *matmul
      name: attention/value
      args: [{in: normed}, {in: w_value}, {out: v}, {i32: 64}, {i32: 128}, {i32: 128}]
    - name: attention/scores
      kernel: *kernels
      entry: attention_scores
      global: [64, 64]
      args: [{in: q}, {in: k}, {out: scores}, {i32: 64}, {i32: 128}, {f32: 0.08838835}]
    - name: softmax
      kernel: {opencl: softmax.cl, hip: softmax.hip, reference: reference.c}
      global: [64]
      args: [{in: scores}, {out: probs}, {i32: 64}, {i32: 64}]
    - <<: *matmul
      name: attention/context
      args: [{in: probs}, {in: v}, {out: context}, {i32: 64}, {i32: 64}, {i32: 128}]
    - <<: *matmul
      name: attention/project
      args: [{in: context}, {in: w_out}, {out: branch}, {i32: 64}, {i32: 128}, {i32: 128}]
    - &residual
      name: attention/residual
      kernel: *kernels
      entry: add_into
      global: [8192]
      args: [{inout: x}, {in: branch}, {i32: 8192}]
    - <<: *layer_norm
      name: mlp/norm
    - <<: *matmul
      name: mlp/up
      global: [512, 64]
      args: [{in: normed}, {in: w_up}, {out: hidden}, {i32: 64}, {i32: 128}, {i32: 512}]
    - name: mlp/gelu
      kernel: *kernels
      entry: gelu
      global: [32768]
      args: [{inout: hidden}, {i32: 32768}]
    - <<: *matmul
      name: mlp/down
      args: [{in: hidden}, {in: w_down}, {out: branch}, {i32: 64}, {i32: 512}, {i32: 128}]
    - <<: *residual
      name: mlp/residual
