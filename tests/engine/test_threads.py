"""Threads: the same bits for any count, within the CPUs allowed, after a fork and during shutdown."""

import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from leaves_py import InputError, Model
from leaves_py.runtime import threads
from tests import reference
from tests.forests import probing_rows, random_ensemble

ENSEMBLE = random_ensemble(1, sizes=(30, 63, 300) * 5, n_outputs=3, transform="softmax", task="multiclass")
X = probing_rows(ENSEMBLE, 6000)
SWAPPED = X.astype(">f8")  # needs a copy, so even a short call is shared between threads


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_class", "predict_leaf"])
def test_any_count_gives_the_same_bits(instruction_set, method):
    score = getattr(Model(ENSEMBLE), method)
    for rows in (np.tile(X, (8, 1)), SWAPPED, SWAPPED[:3], X[:0], X[0], X[:1500].tolist()):
        expected = score(rows, threads=1)
        for count in (None, 2, np.int64(3), 8, 10**6):
            assert_array_equal(score(rows, threads=count), expected, strict=True)


@pytest.mark.parametrize("count", [0, -1, 1.0, 2.5, True, "2"])
@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_class", "predict_leaf"])
def test_a_count_must_be_a_positive_integer(method, count):
    for rows in (X, X[0], X[:0]):
        with pytest.raises(InputError, match="threads must be a positive integer"):
            getattr(Model(ENSEMBLE), method)(rows, threads=count)


def test_ranges_cover_every_row_once():
    rng = np.random.default_rng(0)
    for _ in range(200):
        n_rows, seen = int(rng.choice([0, 1, 2, 511, 513, 3000])), []
        n_bytes = int(rng.choice([0, 8, 10**5, 10**9]))
        threads.over_rows(
            lambda start, stop, seen=seen: seen.append(range(start, stop)),
            n_rows,
            threads=[None, 1, 2, 7][rng.integers(4)],
            seconds_per_row=rng.choice([0, 1e-7, 1e-4]),
            bytes_per_row=n_bytes,
            multiple=int(rng.choice([1, 512])),
        )
        assert sorted(row for rows in seen for row in rows) == list(range(n_rows))
        assert all(
            len(rows) == 1 or 0 < len(rows) * max(n_bytes, 1) <= threads.BYTES_PER_RANGE for rows in seen
        )


def test_the_threads_asked_for_run_together():
    together = threading.Barrier(4, timeout=60)
    seen = set()

    def work(start, stop):
        together.wait()
        seen.add(threading.get_ident())

    threads.over_rows(work, 4, threads=4, seconds_per_row=1)
    assert len(seen) == 4


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("in_caller", [False, True])
def test_a_failure_reaches_the_caller_after_all_work_has_stopped(error, in_caller):
    together, ended = threading.Barrier(2, timeout=60), []

    def work(start, stop):
        if start < 2:
            together.wait()
        if (threading.current_thread() is threading.main_thread()) == in_caller:
            raise error
        time.sleep(0.02)
        ended.append(start)

    with pytest.raises(error):
        threads.over_rows(work, 1000, threads=2, seconds_per_row=1)
    assert 1 <= len(ended) < 999


@pytest.mark.parametrize("count", [1, 2, 8])
def test_the_first_bad_row_is_named_whatever_the_count(count):
    rows = np.zeros((6000, 7)).tolist()
    for row in range(2900, 6000, 150):
        rows[row][3] = "high"
    with pytest.raises(InputError, match=r"row 2,?900"):
        Model(ENSEMBLE).predict(rows, threads=count)


def test_the_caller_does_the_work_if_no_thread_can_start(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    model, pool = Model(ENSEMBLE), ThreadPoolExecutor(4)
    monkeypatch.setattr(threads, "_pool", lambda: pool)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert_array_equal(model.predict(SWAPPED, threads=4), model.predict(X, threads=1))


def test_eight_threads_share_a_new_model(instruction_set):
    model, together = Model(ENSEMBLE), threading.Barrier(8, timeout=60)
    expected = reference.raw_scores(ENSEMBLE, X[:1500])

    def calls(seed):
        rng = np.random.default_rng(seed)
        together.wait()
        for size in rng.choice([1, 3, 40, 700], 40):
            rows = rng.integers(1500, size=size)
            assert_array_equal(
                model.predict((X, SWAPPED)[seed % 2][rows], raw=True, threads=2), expected[rows]
            )
            assert_array_equal(model.predict(X[rows[0]].tolist(), raw=True), expected[rows[0]])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(calls, range(8)))


def test_python_runs_while_another_thread_scores():
    """With so long a switch interval, this thread runs again only when the other gives up the GIL."""
    model, stage = Model(ENSEMBLE).prepare(), []

    def score():
        for _ in range(2000):
            if not stage:
                model.predict(X, threads=1)
        stage.append("scored")

    worker, interval = threading.Thread(target=score), sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker.start()
        stage.append("ran")
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert stage == ["ran", "scored"]


def run_with_a_model(script):
    setup = """if True:
        import atexit, os, pickle, sys, threading
        model, X, expected = pickle.load(sys.stdin.buffer)
        def check():
            print(model.predict(X, threads=2).tobytes() == expected.tobytes(), flush=True)
    """
    model = Model(ENSEMBLE)
    given = pickle.dumps((model, X.tolist(), model.predict(X, threads=1)))
    command = [sys.executable, "-c", f"{setup}\n{script}"]
    done = subprocess.run(command, input=given, capture_output=True, timeout=120, check=True)
    assert b"Traceback" not in done.stderr
    return done.stdout.decode().split()


def test_a_forked_child_has_threads_of_its_own():
    script = "check()\nif os.fork(): os.wait(); check()\nelse: check(); print(threading.active_count())"
    assert run_with_a_model(script) == ["True", "True", "2", "True"]


@pytest.mark.parametrize("before", ["", "check()"], ids=["first use", "pool in use"])
def test_calls_during_shutdown(before):
    outliving = "threading.Thread(target=lambda: (threading.main_thread().join(), check())).start()"
    assert run_with_a_model(f"{before}\natexit.register(check)\n{outliving}") == ["True"] * (2 + bool(before))


def version_1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100000}


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "100000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, threads.MAX_THREADS),
        ("0::/", {"cpu.max": "20000 100000"}, 1),
        ("0::/", {"cpu.max": "350000 100000"}, 3),
        ("0::/pod/app", {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "max 100000"}, 2),
        ("0::/pod/app", {"pod/app/cpu.max": "400000 100000", "other/cpu.max": "100000 100000"}, 4),
        ("0::/my app", {"my app/cpu.max": "400000 100000"}, 4),
        ("0::/not/mounted", {"cpu.max": "200000 100000"}, 2),
        ("4:cpu:/", version_1("cpu", 100000), 1),
        ("4:cpu:/", version_1("cpu", -1), threads.MAX_THREADS),
        ("5:memory:/\n4:cpu,cpuacct:/docker/1", version_1("cpu,cpuacct/docker/1", 300000), 3),
        ("4:cpu,cpuacct:/docker/1", version_1("cpu,cpuacct", 200000), 2),
        ("5:memory:/user\n4:cpu:/", version_1("cpu/user", 100000), threads.MAX_THREADS),
        ("0::/", {"cpu.max": "100000 0"}, threads.MAX_THREADS),
        (None, {}, threads.MAX_THREADS),
    ],
)
def test_the_containers_quota(tmp_path, membership, files, expected):
    for name, text in ({"self": membership} | files).items():
        if text is not None:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
    assert threads.cgroup_cpus(tmp_path, tmp_path / "self") == expected


@pytest.mark.parametrize(("affinity", "quota"), [(3, 64), (64, 3)])
def test_the_default_count_follows_the_work_the_affinity_and_the_quota(monkeypatch, affinity, quota):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(range(affinity)), raising=False)
    monkeypatch.setattr(threads, "cgroup_cpus", lambda: quota)
    assert [threads.count(None, n * threads.SECONDS_PER_THREAD) for n in (0, 1.5, 2.5, 1000)] == [1, 1, 2, 3]
