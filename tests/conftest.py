import os
from pathlib import Path

import jax
import pytest

# Tests of meshes need several devices, and this must be set before JAX first computes.
jax.config.update("jax_num_cpu_devices", 4)


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("JAXNLP_DATA")
    if not folder:
        pytest.skip("JAXNLP_DATA does not name the folder of real data sets")
    return Path(folder).resolve()


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test skips")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
