#!/usr/bin/env bash
# A cached kernel is used only while the compiler would make the same one.
source "$(dirname "$0")/lib.sh"
export XDG_CACHE_HOME=$PWD/cache

# gives VALUE DESCRIPTION: $kernel, built with $options by $backend, writes that value.
gives() {
    program --set 'analyses=[list]' <<END
backend: $backend
tensors: {y: {dtype: f32, shape: [1]}}
launches: [{name: k, kernel: $kernel, options: "$options", global: [1], args: [{out: y}]}]
END
    json "$kernel: $2" 0 ".tensors[0].stats.max == $1"
}

# write_kernel LINES...: they come before a function that writes VALUE.
write_kernel() {
    rm -rf first second
    mkdir first second
    local head=void space=
    [[ $kernel != *.hip ]] || head='__global__ void'
    [[ $kernel != *.cl ]] || head='kernel void' space=global
    printf '%s\n' "$@" "$head k($space float *y) { *y = VALUE; }" >"$kernel"
}

define() { echo "#define VALUE $1" >"$2"; }

# What every backend must notice.
test_headers() {
    options="-I$PWD/first -I $PWD/second"
    write_kernel '#include <value.h>'
    define 1 second/value.h
    gives 1 "a header"
    define 2 first/value.h
    gives 2 "a new header that shadows it"

    write_kernel '#if __has_include(<tuned.h>)' '#define VALUE 4' '#else' '#define VALUE 3' '#endif'
    gives 3 "a header that is asked about"
    touch first/tuned.h
    gives 4 "and is there now"

    write_kernel '#define NAME <value.h>' '#include NAME'
    for value in 5 6; do
        define $value first/value.h
        gives $value "an #include of a macro"
    done

    write_kernel "# /* it is */ inc\\" 'lude_next <value.h>'
    for value in 7 8; do
        define $value first/value.h
        gives $value "an unusual spelling"
    done
}

printf '#!/bin/sh\ncase " $* " in *" -E "*) ;; *) echo >>"%s/compiled" ;; esac\nexec ./inner-cc "$@"\n' "$PWD" >outer-cc
printf '#!/bin/sh\nexec cc "$@"\n' >inner-cc
chmod +x outer-cc inner-cc
backend="{plugin: cpu, compiler: $PWD/outer-cc}" kernel=k.c
test_headers

write_kernel '#include <value.h>'
for options in '-isystem first' '-idirafter first' '-include first/value.h -Ifirst'; do
    for value in 1 2; do
        define $value first/value.h
        gives $value "$options"
    done
done
rm compiled
gives 2 "the same again"
ok "is not compiled" test ! -e compiled
options=
for value in 3 4; do
    define $value first/value.h
    C_INCLUDE_PATH=$PWD/first gives $value "a header by C_INCLUDE_PATH"
done

write_kernel 'float value(void);' '#define VALUE value()'
echo -Lfirst -lvalue >arguments
for options in '-Lfirst -lvalue' -Wl,first/libvalue.a @arguments -lvalue; do
    for value in 5 6; do
        echo "float value(void) { return $value; }" | cc -fPIC -c -x c - -o value.o
        ar rcs first/libvalue.a value.o
        LIBRARY_PATH=$PWD/first gives $value "a library by $options"
    done
done

options=
write_kernel '__asm__(".data\nbyte: .incbin \"first/byte\"\n.text");' \
    'extern char byte __attribute__((visibility("hidden")));' '#define VALUE byte'
for value in 1 2; do
    printf %b "\\0$value" >first/byte
    gives $value "a file that the assembler reads"
done

write_kernel '#define VALUE (0.1 == 0.1f)'
gives 0 "a compiler behind a script"
if cc -fsingle-precision-constant -Werror -fsyntax-only k.c 2>/dev/null; then
    printf '#!/bin/sh\nexec cc -fsingle-precision-constant "$@"\n' >inner-cc
    gives 1 "that now does something else"
fi

if command -v c++ >/dev/null; then
    backend=cpu kernel=k.hip options="-isystem first"
    write_kernel '#include <value.h>'
    for value in 1 2; do
        define $value first/value.h
        gives $value "$options"
    done

    # The stand-in's compiler is the cpu backend's, behind the cache of hip and cuda.
    library=$TENSPECT_BUILD/tests/stand-in/.libs/rocm5.so
    backend="{plugin: hip, runtime: $library}" kernel=gpu.hip
    test_headers
    options=
    write_kernel '#include <value.h>'
    for value in 1 2; do
        define $value first/value.h
        CPATH=$PWD/first gives $value "a header by CPATH"
    done
    STAND_IN_LOG=$PWD/again CPATH=$PWD/first gives 2 "the same again"
    ok "is not compiled" test ! -e again
fi

run tenspect devices --json
if json_holds 0 'any(.backends[]; .backend == "opencl" and .devices != [])'; then
    export OPENCL_LAYERS=$TENSPECT_BUILD/tests/opencl/.libs/driver.so DRIVER_CACHE=$PWD/cache
    backend=opencl kernel=k.cl
    test_headers
    ok "the driver's cache was in use" compgen -G "$DRIVER_CACHE/*.binary"
else
    skip "a driver's own cache" "there is no OpenCL device"
fi

done_testing
