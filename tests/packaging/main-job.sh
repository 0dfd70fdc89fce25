# shellcheck shell=bash disable=SC2154 # lib.sh sets $out and $err.
# What every installation must do, wherever it is and however it got there.

examples_find_their_faults() {
    local examples=$1
    run tenspect run "$examples/transformer/block.yaml" --json --set program.backend=cpu \
        --set program.reference=null --set program.launches.softmax.kernel.cpu=reference.c
    json "the command finds its plugins, pipelines and worker" 0 '.verdict == "clean" and .checked == 42'

    run tenspect devices --json
    if json_holds 0 'any(.backends[]; .backend == "opencl" and .devices != [])'; then
        run tenspect run "$examples/transformer/block.yaml" --json -o block
        json "the transformer's fault is found on OpenCL" 1 'root | .op == "softmax" and .kind == "nonfinite"'
    else
        skip "the transformer's fault is found on OpenCL" "there is no OpenCL device"
    fi

    run tenspect run "$examples/transformer/block.yaml" --json --set program.backend=cpu \
        --set program.launches.softmax.kernel.cpu=softmax.hip --overwrite -o block
    json "and in the HIP kernel, on the processor" 1 'root | .op == "softmax" and .kind == "nonfinite"'
    run tenspect report block -o report.html
    ok "report writes its page" had 0 report.html "<title>Tenspect" "</html>"
}

c_programs_are_captured() {
    local flags
    # pkg-config escapes spaces for a shell.
    eval "flags=($(pkg-config "$@" --cflags --libs tenspect))"
    run cc ${sanitizer:+"$sanitizer"} -D_GNU_SOURCE -o instrumented \
        "$TENSPECT_SOURCE/tests/capture/instrumented.c" "${flags[@]}" -lm
    ok "pkg-config builds a program that needs no library of ours" \
        test "$status" = 0 -a -z "$(ldd instrumented | grep libtenspect)"
    if [[ -n $sanitizer && $# != 0 ]]; then
        skip "and that finds a core that was moved" "ASan's dlopen ignores the program's run path"
    # A build for /usr sets no run path, so it is found by itself only there.
    elif [[ ${flags[*]} == *-rpath* || $# == 0 ]]; then
        run env TENSPECT_RUN=by-itself ./instrumented model 1 0
        ok "and that finds the core by itself" had 0 "$err" "nonfinite in block/log"
    fi
    run tenspect record -o c-run -- ./instrumented model 1 0
    run tenspect check c-run --json
    json "record and check find its NaN" 1 'root | .op == "block/log" and .kind == "nonfinite"'
}

python_programs_are_captured() {
    local prefix=$1 interpreter=/usr/bin/python3
    [[ -x $interpreter ]] || interpreter=python3
    cat >divide.py <<'END'
import array, tenspect
with tenspect.op("divide", inputs={"x": array.array("f", [0, 1])}) as op:
    op.output("y", array.array("f", [float("nan"), 1]))
print(tenspect.__file__)
END
    run tenspect record -o python-run -- "$interpreter" divide.py
    prints "record gives the installed package to any Python" 0 "$prefix/"
    run tenspect check python-run --json
    json "and check finds its NaN" 1 'root | .op == "divide" and .kind == "nonfinite"'
}

# main_job COMMAND [PKG-CONFIG-FLAGS...]: COMMAND is PREFIX/bin/tenspect.
main_job() {
    local command prefix library sanitizer=
    command=$(realpath "$1")
    prefix=${command%/bin/tenspect}
    unset LD_LIBRARY_PATH PYTHONPATH PYTHONDONTWRITEBYTECODE TENSPECT_LIBRARY
    PATH=$prefix/bin:$PATH

    run tenspect plugins --json
    json "all plugins load, from the installation" 0 \
        ".plugins != [] and all(.plugins[]; .error == null and (.path | startswith(\"$prefix/\")))"
    library=$(jq -r '.plugins[0].path | sub("/tenspect/[^/]*$"; "")' "$out")

    if command -v c++ >/dev/null; then
        examples_find_their_faults "$prefix/share/tenspect/examples"
    else
        skip "the examples find their faults" "there is no C++ compiler"
    fi
    # Only a sanitized program can load a sanitized core.
    ! grep -qa __asan_init "$library/libtenspect.so" || sanitizer=-fsanitize=address,undefined
    PKG_CONFIG_PATH=$library/pkgconfig c_programs_are_captured "${@:2}"
    if [[ -n $sanitizer ]]; then
        skip "Python programs are captured" "Python cannot load a library that was built with a sanitizer"
    else
        python_programs_are_captured "$prefix"
    fi
}
