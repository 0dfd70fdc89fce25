#!/usr/bin/env bash
# The cpu backend: compiling, its cache, signatures and scalars.
source "$(dirname "$0")/lib.sh"

call() {
    program "${@:3}" <<END
backend: cpu
tensors:
  x: {dtype: f32, shape: [4], fill: 1}
  y: {dtype: f32, shape: [4]}
  whole: {dtype: i64, shape: [8]}
  real: {dtype: f64, shape: [4]}
launches:
  - {name: $1, kernel: *c, args: [$2]}
END
}

scalars='{out: whole}, {out: real}, {i8: -128}, {u8: 255}, {i16: -32768}, {u16: 65535},
  {i32: -2147483648}, {u32: 4294967295}, {i64: -9007199254740993}, {u64: 18446744073709551615},
  {f32: 1.5}, {f64: 1e-300}, {c64: [2, -3]}'
call scalars "$scalars" --set 'analyses=[{plugin: show, name: whole}, {plugin: show, name: real}]'
prints "scalars of every type arrive exactly" 0 '[1.5,1e-300,2,-3]' \
    '[-128,255,-32768,65535,-2147483648,4294967295,-9007199254740993,9223372036854775807]'
call copy '{in: x}, {local: 64}, {out: y}, {u32: 4}'
json "a local argument is left out, and signedness is free where the value is the same" 0 '.findings == []'

call copy '{in: x}, {out: y}'
refused "too few arguments" "program.yaml:9:" "passes 2 arguments" "(const float* x, float* y, int n)"
call copy '{in: x}, {out: y}, {f32: 4}'
refused "a float for an int" "argument 2" "takes i32"
call copy '{in: x}, {out: y}, {u32: 4000000000}'
refused "a value that the parameter cannot hold" "takes i32"
call copy '{in: x}, {out: real}, {i32: 4}'
refused "a tensor of another dtype" "points to f32, but 'real' is f64"
call copy '{in: x}, {i32: 4}, {out: y}'
refused "a scalar for a pointer" "needs a tensor"
call copy '{out: y}, {in: x}, {i32: 4}'
refused "an output for a const pointer" "is const"
call tanh '{in: x}'
refused "a missing function, even if libm has one" "no function 'tanh'" "copy"

export XDG_CACHE_HOME="$PWD/cache"
mkdir 'a b #1'
cat >'a b #1/k.c' <<'END'
#include "value.h"
typedef float real;
void set(real y[1]) { y[0] = VALUE * FACTOR; }
END
echo '#define VALUE 1' >'a b #1/value.h'
printf '#!/bin/sh\ncase " $* " in *" -E "*) ;; *) echo >>"%s/compiled" ;; esac\nexec cc "$@"\n' "$PWD" >counting-cc
chmod +x counting-cc
own() {
    call set '{out: y}' --set 'program.tensors.y.shape=[1]' --set 'program.launches.0.kernel="a b #1/k.c"' \
        --set "program.backend.compiler=$PWD/counting-cc" --set 'analyses=[list]' \
        --set "program.launches.0.options=-cl-fast-relaxed-math -DFACTOR=$1"
}
own 2
json "options reach the compiler, less OpenCL's" 0 '.tensors[0].stats.max == 2'
own 2
ok "a second run compiles nothing" test "$(wc -l <compiled)" = 1
own 3
json "other options compile again" 0 '.tensors[0].stats.max == 3'
echo '#define VALUE 5' >'a b #1/value.h'
own 3
json "and so does a changed header" 0 '.tensors[0].stats.max == 15'
echo '#define VALUE oops' >'a b #1/value.h'
own 3
refused "a compile error shows the compiler's log" "launch 'set'" "k.c:3:" "oops"

call copy '{in: x}, {out: y}, {i32: 4}' --set program.backend.compiler=no-such-cc
refused "a missing compiler is named" "no-such-cc"
call copy '{in: x}, {out: y}, {i32: 4}' --set program.launches.0.kernel=suite.cl
refused "OpenCL source is not taken for C" "not a .c, .hip or .cu file"

done_testing
