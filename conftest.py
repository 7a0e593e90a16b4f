"""What the tests and the docstrings' examples share."""

import doctest
import os
from pathlib import Path

import jax
import pytest

from jaxnlp import qa
from jaxnlp.encoders import running
from jaxnlp.errors import ModelError
from jaxnlp.files.stored.hub import checkpoint_folder

# Tests of meshes need several devices, and this must be set before JAX first computes.
jax.config.update("jax_num_cpu_devices", 4)
# The other tests use one of them, as most users do.
jax.config.update("jax_default_device", jax.devices("cpu")[0])
# So that tolerances hold on every CPU. The tests of bfloat16 ask for it.
running.fastest_dtype = lambda: "float32"

collect_ignore = ["jaxnlp/__main__.py"]  # importing it runs the command line


@pytest.fixture(autouse=True)
def _run_doctests_in_an_empty_folder(request):
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))


@pytest.fixture(scope="session")
def data_folder():
    folder = os.environ.get("JAXNLP_DATA")
    if not folder:
        pytest.skip("JAXNLP_DATA does not name the folder of real data sets")
    os.environ["JAXNLP_DATA"] = str(Path(folder).resolve())  # scripts run in other folders
    return Path(folder).resolve()


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


@pytest.fixture(scope="session")
def pretrained():
    """Opens a model of the hub, or skips the test if it cannot be had."""

    def load(name, **options):
        try:
            folder = checkpoint_folder(name)
        except ModelError as error:
            pytest.skip(str(error))
        return qa.load(name, **options), folder

    return load


@pytest.fixture
def cases(request):
    """Gives the seeds of a property test: `cases(8)` is 8 of them, or more under `--thorough`."""
    return lambda count: range(count * request.config.getoption("--thorough"))


def pytest_addoption(parser):
    parser.addoption("--thorough", type=int, default=1, help="multiply the property tests' cases")
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test skips")


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses
def pytest_collection_modifyitems(items):
    """Doctests count as slow. One that only shows a call with a download is not a test."""
    for item in [item for item in items if isinstance(item, pytest.DoctestItem)]:
        item.add_marker(pytest.mark.slow)
        if all(example.options.get(doctest.SKIP) for example in item.dtest.examples):
            items.remove(item)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
