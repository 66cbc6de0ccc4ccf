import pytest

from tests import bundles
from tests.inference.replica import bundle_options, imported_bundle, serve


@pytest.fixture(scope="session")
def replica(tmp_path_factory):
    """Serves pneumonia, heart and imported. Tests share it, so none may stop it or fill its queue."""
    folder = tmp_path_factory.mktemp("replica")
    options = bundle_options(folder, bundles.image_bundle(), bundles.table_bundle(), imported_bundle())
    with serve(folder / "home", *options) as running:
        yield running
