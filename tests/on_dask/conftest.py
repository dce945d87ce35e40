"""The local scheduler, and a cluster of two processes."""

import dask
import pytest
from distributed import Client, LocalCluster

# So little that bands of these sizes are thinned, as those of a billion rows are by default.
LITTLE = {"taufit.transfer": "256 KiB"}


@pytest.fixture(autouse=True)
def locally():
    with dask.config.set(LITTLE, scheduler="sync"):
        yield


@pytest.fixture(scope="package")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # Without a dashboard the scheduler still serves health checks, by default on a fixed port.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(locally, client):
    # These arrays are in the graphs, which Dask would warn of.
    settings = {"scheduler": client, "distributed.admin.large-graph-warning-threshold": "1 GB"}
    with dask.config.set(settings), client.as_current():
        yield client
