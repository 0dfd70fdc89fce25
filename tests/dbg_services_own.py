"""tenspect.dbg_services on dumps and runs of our own. Prints each test's name, and what is wrong."""

import dataclasses
import os
import sys
import traceback
import warnings
from math import inf, nan

import numpy as np
import tenspect
from mindspore_dumps import history, legacy, marker, order, put, raw, scoped, unified
from tenspect.dbg_services import DbgServices, Parameter, TensorInfo, UnreadableError

AT = "dump/rank_0/Net/0"


def service(path="dump", is_sync_mode=True):
    opened = DbgServices(dump_file_path=path)
    assert opened.initialize(net_name="Net", is_sync_mode=is_sync_mode) == 0
    return opened


def watch(condition, names, iteration, where=None, opened=None, **parameters):
    opened = opened or service()
    where = {"rank_id": [0], "root_graph_id": [0], "is_output": True} if where is None else where
    given = [Parameter(name, value is None, value or 0) for name, value in parameters.items()]
    assert opened.add_watchpoint(1, condition, dict.fromkeys(names, where), given) == 0
    return opened.check_watchpoints(iteration)


def outcomes(hits):
    return [
        (hit.name, hit.error_code, [(each.hit, each.actual_value) for each in hit.parameters])
        for hit in hits
    ]


def values(name, iteration=0, **more):
    (data,) = service().read_tensors([TensorInfo(name, 0, iteration, 0, 0, **more)])
    return np.frombuffer(data.data_ptr, "f4").tolist()


def raised(kind, call):
    try:
        call()
    except kind as error:
        return str(error)
    raise AssertionError(f"no {kind.__name__}")


def reads_keep_their_places():
    unified(f"{AT}/0", "A-op1", np.array([[1, -2, 0]], "i2"))
    unified(f"{AT}/1", "A-op1", [nan, inf, 4, 2], "input.1")
    unified(f"{AT}/constants", "data-1", [7])
    info = [
        TensorInfo("Default/A-op1", 1, 1, 0, 0, is_output=False),
        TensorInfo("Default/A-op1", 0, 5, 0, 0),
        TensorInfo("Default/A-op1", 0, 0, 0, 0),
    ]
    data = [dataclasses.astuple(each) for each in service().read_tensors(info)]
    assert data[1:] == [(b"", 0, 0, []), (b"\1\0\xfe\xff\0\0", 6, 3, [1, 3])]
    assert [each.data_size for each in service().read_tensor_base(info)] == [16, 0, 6]
    first, missing, last = map(dataclasses.astuple, service().read_tensor_stats(info))
    assert first == (16, 11, [4], False, 4, 2, 3, 4, 0, 2, 1, 0, 1, 0)
    assert missing[4:8] == (-sys.float_info.max, sys.float_info.max, 0, 0)
    assert last[7:] == (3, 1, 1, 0, 0, 0, 1)
    assert values("Default--data-1", 9) == [7]


def todays_names_are_found_by_their_scopes():
    scoped(f"{AT}/0", "Default/a/Conv2D-op0", [1])
    scoped(f"{AT}/0", "Default/b/Conv2D-op0", [2])
    scoped(f"{AT}/0", "Default/b/ReLU-op0", [3])
    scoped(f"{AT}/0", "fc2.bias", [4])
    for _ in range(2):
        assert values("Default/b/Conv2D-op0") == [2]
        assert values("Default/c/Conv2D-op0") == []
        assert values("ReLU-op0") == [3]
        assert values("Default/fc2-Dense/fc2.bias") == [4]
        assert "ambiguous" in raised(ValueError, lambda: values("Conv2D-op0"))
        order("dump/rank_0", ["Default/a/Conv2D-op0", "Default/b/Conv2D-op0", "Default/b/ReLU-op0"])


def hits_come_by_timestamp_with_their_codes():
    for time, (name, tensor) in enumerate(dict(C=[5], B=[nan, inf], A=[6], D=[1]).items(), 9):
        unified(f"{AT}/0", f"{name}-op1", tensor, time=time)
    assert outcomes(watch(3, [f"x/{name}-op1" for name in "ABCD*"], 0, param=4)) == [
        ("x/C-op1", 0, [(True, 5)]),
        ("x/B-op1", 3, [(False, 0)]),
        ("x/A-op1", 0, [(True, 6)]),
    ]
    assert outcomes(watch(13, ["B-op1", "A-op1"], 0)) == [("B-op1", 0, [])]
    hits = watch(15, ["A-op1"], 0, abs_mean_gt=None, max_ge=6, min_gt=6, unknown_gt=1)
    assert outcomes(hits) == [("A-op1", 0, [(False, 0), (True, 6), (False, 6), (False, 0)])]


def the_previous_iteration_is_the_historys():
    for step, value in [(0, 1), (2, 100), (4, 2), (6, 2)]:
        unified(f"{AT}/{step}", "w", [value])

    def ratio(step):
        return outcomes(watch(18, ["w"], step, abs_mean_update_ratio_gt=0.1, epsilon=1))

    assert ratio(4)[0][1] == 16
    history("dump/rank_0", [0, 4, 6])
    assert ratio(4) == [("w", 0, [(True, 0.5), (False, 0)])]
    assert [ratio(step)[0][1] for step in (0, 2)] == [4, 4] and ratio(6) == []
    assert [len(watch(20, ["w"], step, rtol=0, atol=0.5)) for step in (4, 6)] == [0, 1]
    assert len(watch(20, ["w"], 4, atol=1, rtol=0)) == 1


def init_is_iteration_minus_one():
    unified(f"{AT}/init", "w", [0])
    unified(f"{AT}/0", "w", [0])
    assert [len(watch(14, ["w"], step, zero_percentage_ge=100)) for step in (-1, 0)] == [1, 0]
    assert [len(watch(17, ["w"], step, zero_percentage_ge=100)) for step in (-1, 0)] == [0, 1]


def ranks_and_graphs_are_lists_or_a_star():
    for rank in range(3):
        unified(f"dump/rank_{rank}/Net/{rank}/0", "w", [1])
    for where, wanted in [([0, 2], [0, 2]), ("*", [0, 1, 2])]:
        hits = watch(3, ["w"], 0, {"rank_id": where, "root_graph_id": [0, 1, 2]}, param=0)
        assert [(hit.rank_id, hit.root_graph_id) for hit in hits] == [(n, n) for n in wanted]


def the_arguments_of_2021():
    legacy("dump/device_1/iteration_2", "fc.bias", [1])
    legacy("dump/device_1/iteration_2", "moments.fc.bias", [9])
    legacy("dump/device_1/iteration_3", "fc.bias", [3])
    where = {"device_id": [1], "root_graph_id": [5], "is_parameter": True}
    (hit,) = watch(18, ["Default/fc.bias"], 3, where, abs_mean_update_ratio_gt=1, epsilon=0)
    assert (hit.device_id, hit.root_graph_id, hit.parameters[0].actual_value) == (1, 5, 2)
    info = TensorInfo("Default/fc.bias", 0, 2, device_id=1, root_graph_id=0, is_parameter=True)
    assert service().read_tensor_stats([info])[0].max_value == 1


def overflow_needs_the_asynchronous_mode():
    raw(f"{AT}/0", "Default/Add-op0", [[1]], [[2], [3]])
    raw(f"{AT}/0", "Default/Add-op01", [], [[4]], task="3.7")
    marker(f"{AT}/0", "2.7")
    names = ["Default/Add-op0", "Default/Add-op01"]
    hits = watch(2, names, 0, opened=service(is_sync_mode=False))
    assert [(hit.name, hit.slot) for hit in hits] == [(names[0], 0), (names[0], 1)]
    assert watch(2, names, 0) == [] and values(names[0], is_output=False) == [1]


def damage_is_named_and_the_rest_is_checked():
    unified(f"{AT}/0", "A-op1", [5])
    path = unified(f"{AT}/0", "B-op1", [5, 6])
    put(path, path.read_bytes()[:-1])
    put(unified(f"{AT}/0", "C-op1", [5]), b"")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        hits = watch(3, ["A-op1", "B-op1", "C-op1"], 0, param=0)
    assert outcomes(hits) == [("A-op1", 0, [(True, 5)]), ("B-op1", 32, []), ("C-op1", 32, [])]
    assert path.name in str(caught[0].message) and len(caught) == 2
    for name in ("B-op1", "C-op1"):
        for call in (DbgServices.read_tensors, DbgServices.read_tensor_stats):
            info = [TensorInfo(name, 0, 0, 0, 0)]
            assert f"{name}.0.0" in raised(UnreadableError, lambda: call(service(), info))


def bad_calls_are_refused():
    unified(f"{AT}/0", "A-op1", [5])
    raised(ValueError, lambda: DbgServices("nowhere"))
    raised(RuntimeError, lambda: DbgServices("dump").check_watchpoints(0))
    raised(ValueError, lambda: watch(22, ["A-op1"], 0))
    raised(ValueError, lambda: watch(15, ["A-op1"], 0, max_gt=1))
    raised(ValueError, lambda: watch(3, ["A-op1"], 0, {"rank": [0]}, param=1))
    raised(TypeError, lambda: TensorInfo("A-op1", "0", 0, 0, 0))
    assert "it has 'Net'" in raised(UserWarning, lambda: DbgServices("dump").initialize("Typo"))


def a_run_of_tenspects_own():
    with tenspect.capture("dump", keep="all"):
        for step in range(3):
            tenspect.step(step)
            with tenspect.op("net/fc", inputs={"x": np.zeros(2, "f4")}) as op:
                op.output("y", np.full(2, 1 + step * step, "f4"))
    assert values("net/fc", 2) == values("y", 2) == [5, 5]
    assert values("net/fc", 1, is_output=False) == [0, 0]
    assert outcomes(watch(3, ["net/fc"], 1, param=0)) == [("net/fc", 0, [(True, 2)])]
    hits = watch(18, ["y"], 2, abs_mean_update_ratio_gt=1, epsilon=0)
    assert outcomes(hits) == [("y", 0, [(True, 1.5), (False, 0)])]


warnings.simplefilter("error")
names = list(globals())
for name in names[names.index("reads_keep_their_places") :]:
    os.mkdir(name)
    os.chdir(name)
    try:
        globals()[name]()
        print(name)
    except Exception:
        print(name, traceback.format_exc().replace("\n", " | "))
    os.chdir("..")
