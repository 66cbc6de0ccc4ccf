import pytest

from tests import bundles
from tests.clinic.ward import SECRET, Platform, ward
from tests.inference.replica import bundle_options, eventually, serve


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The options with which `wardround serve` answers for an image model and a table model."""
    return bundle_options(tmp_path_factory.mktemp("bundles"), bundles.image_bundle(), bundles.table_bundle())


@pytest.fixture(scope="module")
def inference(tmp_path_factory, served):
    with serve(tmp_path_factory.mktemp("inference"), "--threads", 1, *served) as replica:
        yield replica


@pytest.fixture(scope="module")
def platform():
    with Platform() as server:
        yield server


@pytest.fixture(scope="module")
def clinic(tmp_path_factory, inference, platform):
    links = {"inference_url": inference.url, "webhook_url": platform.url, "webhook_secret": SECRET}
    with ward(tmp_path_factory.mktemp("home"), **links) as here:
        eventually(lambda: here.admin.reads("/learning").count("Version 1") == 2)
        yield here
