"""A whole site in one process: its trainer, and its own registry following the hub's."""

from collections.abc import Callable

from wardround.federation.watching import metrics_served
from wardround.home import Home
from wardround.rpc.registry import Registry
from wardround_cli import local
from wardround_trainer import metrics
from wardround_trainer.app import train
from wardround_trainer.folder import SiteFolder
from wardround_trainer.joining import proxy_options
from wardround_trainer.party import MakeWork
from wardround_trainer.work import study_work


async def run_site(
    home: Home,
    ready: Callable[[], None],
    metrics_at: tuple[str, int | None] = ("", None),
    make_work: MakeWork = study_work,
) -> None:
    """Runs until it is cancelled. Following the hub also renews the site's certificate."""
    folder = SiteFolder(home.folder("site"))
    credentials = folder.credentials()
    options = proxy_options(credentials.address, folder.settings().proxy)
    with (
        folder.exclusively(),
        metrics_served(metrics.REGISTRY, *metrics_at),
        Registry(credentials, keep=lambda renewed: renewed.save(folder.credentials_file), options=options) as hub,
        local.hosted(home.path, follow=hub),
    ):
        ready()
        await train([folder], make_work)
