"""What it costs to look at a service of 200 processes."""

from collections.abc import Iterator

from measure import Result, build_target, memwalk_cost, peak_private_bytes, report, running


def service() -> Iterator[Result]:
    with running([build_target("workers.c"), 199, 64]) as master:
        tree = f"tree:{master.pid}"
        processes = report(tree, "--quick")["processes"]
        assert len(processes) == 200
        yield Result("200 processes with --quick, s", memwalk_cost(tree, "--quick").wall, 1, 1)
        yield Result(
            "private memory for them all / for one, MiB",
            peak_private_bytes(tree) / 2**20,
            peak_private_bytes(processes[-1]["pid"]) / 2**20,
            1.25,
        )


BENCHMARKS = [service]
