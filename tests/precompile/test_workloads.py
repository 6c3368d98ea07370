from tests.processes import run_python


def test_workloads_reach_the_signatures_of_other_calls_and_few_more():
    """If a command here needs a new signature, convert its argument or add a workload."""
    signature_count, missing = run_python("""
        import contextlib, json, tempfile, fastkappa as fk
        from pathlib import Path
        from benchmarks import data
        from fastkappa.kernels.jit import signature_callback
        from fastkappa.precompile.workloads import WORKLOADS
        from tests import snapshot

        signatures = set()
        signature_callback.set(lambda kernel, types: signatures.add(f"{kernel.__name__}{types}"))
        with fk.configure_execution(defer_compilation=False):
            for workload in WORKLOADS:
                workload()
            precompiled = signatures.copy()
            with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
                snapshot.write_inputs(Path(directory))
                for command in snapshot.COMMANDS:
                    snapshot.run_command(command)
                data.as_text(data.generate_crowd(500_000, 8)).write_parquet("crowd.parquet")
                snapshot.run_command("agree crowd.parquet")
            fk.agreement(data.generate_crowd(10_000_000), level="nominal", **data.LONG)
        print(json.dumps([len(precompiled), sorted(signatures - precompiled)]))
    """)
    assert missing == []
    assert 50 < signature_count <= 118  # Each one adds about a second of CPU time to installation.
