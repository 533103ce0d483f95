"""When a worker counts as grown. `test_isolation_keras2.py` replaces a real one."""

from types import SimpleNamespace
from unittest import mock

import pytest

from conformance.plugin.messages import MESSAGE
from conformance.plugin.worker_memory import WorkerRenewal


@pytest.mark.parametrize(
    ("device", "peaks_in_gib", "is_replaced"),
    [
        ("cpu", [5, 5.5], False),  # what start-up takes is no growth
        ("cpu", [1, 2], True),
        ("gpu", [2, 3, 5], False),
        ("tpu", [2, 3, 5], False),
        ("gpu", [2, 3, 5, 7], True),
    ],
)
def test_an_accelerators_libraries_are_no_reason_for_a_new_worker(
    pytestconfig, device, peaks_in_gib, is_replaced
):
    renewal, node = WorkerRenewal(pytestconfig), mock.Mock()
    messages = [{"peak_memory": int(peak * 2**30)} for peak in peaks_in_gib]
    for message in [{"run": {"environment": {"device": device}}}, *messages]:
        renewal.pytest_runtest_logreport(SimpleNamespace(node=node, **{MESSAGE: message}))
    assert node.shutdown.called == is_replaced
