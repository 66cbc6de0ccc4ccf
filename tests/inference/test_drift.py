"""Drift metrics stay low on data like the reference, and rise on data that is not."""

from tests.bundles import image_bundle, xray
from tests.inference.replica import bundle_options, noise, serve
from wardround.client import Client


def test_drift_rises_when_the_cases_change(tmp_path):
    usual = [xray(seed % 2 == 0, seed, 96) for seed in range(120)]
    with serve(tmp_path, *bundle_options(tmp_path, image_bundle())) as replica, Client(replica.url) as client:

        def drift():
            indices = [replica.metric("wardround_drift_index", signal=one) for one in ("probability", "unfamiliarity")]
            return (*indices, replica.metric("wardround_drift_abstained_ratio", source="live"))

        client.diagnose_batch("pneumonia", usual[:20])
        assert "wardround_drift_index{" not in replica.http.get("/metrics").text
        client.diagnose_batch("pneumonia", usual[20:])
        scores, familiarity, abstained = drift()
        assert (0 < scores < 0.1, 0 < familiarity < 0.5, abstained) == (True, True, 0)
        client.diagnose_batch("pneumonia", usual[::2] * 4)
        assert drift()[0] > 0.25
        client.diagnose_batch("pneumonia", [noise()] * 240)
        assert drift()[1] > 1
        assert drift()[2] == 0.4
