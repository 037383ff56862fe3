"""The environment of the whole suite, and tiny pretrained models to run it on."""

import os
import tempfile

import pytest

from tests import tiny


def pytest_configure(config):
    # Through the environment and before JAX is imported, so that subprocesses share the cache.
    cache = tempfile.TemporaryDirectory(prefix="ice-jax-compiled-", ignore_cleanup_errors=True)
    config.add_cleanup(cache.cleanup)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = cache.name
    os.environ.setdefault("JAX_PLATFORMS", "cpu")


@pytest.fixture(scope="session")
def tiny_bart(tmp_path_factory):
    return tiny.save_bart(tmp_path_factory.mktemp("bart"))


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    return tiny.save_t5(tmp_path_factory.mktemp("t5"))


@pytest.fixture(scope="session")
def tiny_flan(tmp_path_factory):
    return tiny.save_t5(tmp_path_factory.mktemp("flan"), flan=True)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    return tiny.save_bert(tmp_path_factory.mktemp("bert"))
