"""Small calls from the API, each test in a new process."""

import pytest

from tests.processes import run_python

SETUP = """
        import json, sys, numpy as np, fastkappa as fk
        labels = fk.simulate_labels(np.random.default_rng(0), 600, 2, [0.5, 0.3, 0.2], 0.6)
        def compute_estimate(_=None):
            from fastkappa.inference.bootstrap import draw_shared_items
            draw_shared_items.cache_clear()
            estimates = fk.cohen_kappa(labels), fk.krippendorff_alpha(labels[:200], level="nominal")
            return [[e.value, e.low, e.high, e.se] for e in estimates]
"""


def test_a_small_call_loads_numba_only_on_request():
    interpreted, compiled = run_python(f"""{SETUP}
        results = [[compute_estimate(), "numba" in sys.modules]]
        with fk.configure_execution(defer_compilation=False), fk.configure_execution(n_threads=1):
            results.append([compute_estimate(), "numba" in sys.modules])
        print(json.dumps(results))
    """)
    assert interpreted == [compiled[0], False]
    assert compiled[1]


def test_another_importer_of_numba_does_not_cause_compilation():
    assert run_python(f"""{SETUP}
        import numba
        compute_estimate()
        print(json.dumps("fastkappa.kernels.cache" not in sys.modules))
    """)


@pytest.mark.parametrize("thread_count", [1, 4])
def test_a_loop_switches_to_compiled_code_with_identical_results(thread_count):
    estimates, is_direct = run_python(f"""{SETUP}
        from concurrent.futures import ThreadPoolExecutor
        from fastkappa.kernels.resampling import draw_poisson_by_aliases as kernel
        from fastkappa.kernels import interpreter
        interpreter._UNCACHED_BUDGET_SECONDS = 1
        estimates = [compute_estimate()]
        assert "numba" not in sys.modules
        with ThreadPoolExecutor({thread_count}) as executor:
            estimates += executor.map(compute_estimate, range(500))
        print(json.dumps([estimates, kernel._target is kernel.dispatcher]))
    """)
    assert is_direct
    assert estimates == [estimates[0]] * 501
