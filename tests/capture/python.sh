#!/usr/bin/env bash
# The Python package and the exports, against the real NumPy, PyTorch and safetensors.
source "$(dirname "$0")/lib.sh"
need_package
need_peers

run "$python" -m pytest -p no:cacheprovider -rA -q --tb=short "$TENSPECT_SOURCE"/tests/capture/test_*.py
pytest_as_tap

cp -r "$TENSPECT_SOURCE/python" .
git init -q . && git add python && git -c user.name=test -c user.email=test@localhost commit -qm package
for from in ./python "git+file://$PWD#subdirectory=python"; do
    rm -rf site
    run "$python" -m pip install --no-build-isolation --no-index --target site "$from"
    run env -u TENSPECT_LIBRARY PYTHONPATH=site "$python" -c 'import numpy, tenspect
print(tenspect.__file__, tenspect.check(numpy.log([-1.0])).root.kind)'
    prints "pip install ${from%%:*} finds the library beside the command" 0 "site/tenspect/__init__.py nonfinite"
done
run env TENSPECT_RUN=run TENSPECT_LIBRARY=/nowhere PYTHONPATH=site PATH=/nowhere "$python" -c 'import tenspect
with tenspect.op("a"): print("ran")'
prints "without the library, the program still runs" 0 ran

done_testing
