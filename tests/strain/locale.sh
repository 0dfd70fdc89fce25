#!/usr/bin/env bash
# The library in a program that has called setlocale(). Turkish has a decimal comma, groups digits
# with points, and does not fold I to i.
source "$(dirname "$0")/lib.sh"
export LOCPATH=$scratch/locales
mkdir "$LOCPATH"
# With LOCPATH set, glibc's own newlocale() leaks.
ASAN_OPTIONS+=:detect_leaks=0
localedef -i tr_TR -f ISO-8859-9 "$LOCPATH/tr_TR" 2>/dev/null || lacks "the package locales is not installed"
build_preload in-locale

in_turkish() {
    LC_ALL=tr_TR LD_PRELOAD=$scratch/in-locale.so "$@"
}

# alike DESCRIPTION STATUS TEXT ARGUMENTS...: what it prints, and what it writes below ./place.
alike() {
    reset_place
    LC_ALL=C run tenspect "${@:4}"
    cat "$out" "$err" >place/printed
    rm -rf after && mv place after && reset_place
    run in_turkish tenspect "${@:4}"
    cat "$out" "$err" >place/printed
    ok "$1" is_alike "$2" "$3"
}

is_alike() {
    [[ $status == "$1" ]] && grep -rqF -- "$2" place && place_is after
}

cat >k.c <<'END'
void scale(const float *x, float *y, float by) { for (int i = 0; i < 2000; i++) y[i] = x[i] * by * BIAS; }
END
cat >p.yaml <<'END'
program:
  backend: cpu
  tensors:
    x: {dtype: f32, shape: [2000], fill: 1234.5}
    y: {dtype: f32, shape: [2000]}
  launches:
    - {name: scale, kernel: k.c, options: -DBIAS=1, timeout: 100.5, args: [{in: x}, {out: y}, {f32: 0.25}]}
analyses:
  - {plugin: watchpoints, watch: [{condition: max_lt, param: 400.5}]}
END
tenspect run p.yaml -o run >/dev/null
tenspect run p.yaml -o other --set program.launches.0.options=-DBIAS=1.5 >/dev/null
alike "a pipeline's numbers" 1 308.625 run p.yaml --json
alike "a refused one" 2 3.40282e+38 run p.yaml --set program.launches.0.args.2.f32=1e39
alike "ls" 0 1234.5 ls run
alike "show" 0 308.625 show run y
alike "a watchpoint" 1 1000.5 check run --watch max_gt=1000.5
alike "diff" 1 1.5 diff run other --rtol 0.01
alike "profile" 0 scale profile run
for format in csv jsonl; do
    alike "$format" 0 308.625 export $format run
done
alike "trace" 0 scale export trace run
alike "ttnn-json" 0 duration export ttnn-json run
alike "report" 0 wrote report other --reference run -o place/report.html
alike "extract" 0 "f32: 0.25" extract run scale -o place/case

mkdir -p dump/rank_0/Net/0/0 perf
printf '%s\n' "Op Type,Op Name,Task ID,Stream ID,Timestamp,IO,Slot,Data Size,Data Type,Shape,Max Value,Min Value" \
    "Add,Add-op1,0,0,1,input,0,4,float32,(1),INF,-0.25" "Add,Add-op1,0,0,1,output,0,4,float32,(1),1.5,-0.25" \
    >dump/rank_0/Net/0/0/statistic.csv
alike "MindSpore's statistics" 0 -0.25 ls dump
printf '%s\n' "OP CODE,DEVICE KERNEL DURATION [ns]" Matmul,1500.5 >perf/ops_perf_results.csv
alike "TT-NN's times" 0 Matmul profile perf

echo 'analyses: [{plugin: watchpoints, watch: [{max_gt: 3.5}]}, {plugin: csv, output: live.csv}]' >live.yaml
TENSPECT_RUN=live TENSPECT_PIPELINE=live.yaml run in_turkish instrumented model 1
says "a captured program's messages" 0 "3.5"
ok "and its files" grep -q ',1,4,2\.5,' live-process-*.csv
done_testing
