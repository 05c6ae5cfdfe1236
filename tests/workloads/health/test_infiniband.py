"""Every sysfs tree here is synthetic, in the layout of the kernel's sysfs-class-infiniband."""

from pathlib import Path

import pytest

from runner.errors import CaseSkipped
from runner.workloads.health import infiniband
from runner.workloads.health.spec import HealthParams

from support import write

DOWN = {"state": "1: DOWN", "rate": "10 Gb/sec (4X SDR)"}
HDR = {"rate": "200 Gb/sec (4X HDR)"}


def port(number, board="MT_1", **changes):
    files = {"state": "4: ACTIVE", "rate": "400 Gb/sec (4X NDR)", "link_layer": "InfiniBand"}
    write(f"sys/class/infiniband/mlx5_{number}/board_id", board)
    for name, text in (files | {"symbol_error": 0, "link_downed": 0} | changes).items():
        write(
            f"sys/class/infiniband/mlx5_{number}/ports/1/{'' if name in files else 'counters/'}{name}",
            f"{text}\n",
        )


def judge(before=None, during=None, **params):
    """Judges four ports, of which the last differs so before the run, and changes so during it."""
    for number in range(3):
        port(number)
    port(3, **(before or {}))
    first = infiniband.ports(Path())
    port(3, **(before or {}) | (during or {}))
    return infiniband.judge(HealthParams(**params), first, infiniband.ports(Path()), 60)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"during": DOWN}, "mlx5_3:1 was active when the run began, and is now DOWN"),
        ({"before": {"state": "2: INIT"}}, "mlx5_3:1 has a link, but stays in INIT"),
        ({"before": HDR}, "mlx5_3:1 runs at 200 Gb/s on 4 lane(s), and most ports of its model run at 400"),
        ({"before": {"rate": "100 Gb/sec (1X NDR)", "board": "other"}}, "a degraded width"),
        ({"during": {"link_downed": 1}}, "mlx5_3:1 link_downed grew by 1"),
        ({"during": {"symbol_error": 5000}}, "symbol_error grew by 5,000"),
        ({"before": DOWN, "ib_ports": 4}, "3 InfiniBand port(s) are active at full rate, and 4 should be"),
        ({"ib_rate_gbps": 800}, "and should at 800"),
    ],
)
def test_a_degraded_port_fails(change, reason):
    found = judge(**change)
    assert found.status == "failed" and reason in found.reason


@pytest.mark.parametrize(
    ("change", "notes"),
    [
        ({}, []),
        ({"before": DOWN}, ["down, as if uncabled: mlx5_3:1"]),
        ({"before": HDR | {"board": "other"}}, []),
        ({"before": HDR, "ib_ports": 3, "ib_rate_gbps": 400}, []),
        ({"before": {"link_layer": "Ethernet"}, "during": DOWN}, []),
        ({"before": {"link_downed": 7}}, ["mlx5_3:1 link_downed before the run: 7"]),
        ({"before": {"link_downed": 7}, "during": {"link_downed": 0}}, []),
        ({"before": {"symbol_error": "N/A (no PMA)"}}, []),
        ({"during": {"symbol_error": 2}}, ["mlx5_3:1 symbol_error grew by 2"]),
    ],
)
def test_a_healthy_node_passes(change, notes):
    found = judge(**change)
    assert (found.status, list(found.notes)) == ("passed", notes)


def test_without_an_active_port_nothing_was_checked():
    port(0, **DOWN)
    found = infiniband.ports(Path())
    with pytest.raises(CaseSkipped, match="no InfiniBand port has a link: mlx5_0:1"):
        infiniband.judge(HealthParams(), found, found, 60)
    assert infiniband.judge(HealthParams(ib_ports=1), {}, {}, 60).status == "failed"
