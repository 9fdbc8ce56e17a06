"""Commands that run the service."""

import gc
import logging
import os
import sys

import click

from weightd.config import Config
from weightd.server.logs import start_logging

log = logging.getLogger(__name__)


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
@click.option("--workers", type=click.IntRange(1), help="Web processes.  [default: cores, up to 4]")
@click.option("--demo", is_flag=True, help="Add example models, once for each database.")
def serve(host: str, port: int, workers: int | None, demo: bool) -> None:
    """Migrate the database, then serve HTTP and train."""
    config = _prepare()
    _close_if_public(config, host)
    from weightd.core.threads import CORES
    from weightd.server.supervisor import supervise
    from weightd.server.web import WebServer

    if demo:
        from weightd.actions.demo import add_demo_models

        add_demo_models(config)
    server = WebServer(config, host, port, workers or min(CORES, 4))
    sys.exit(supervise(config, server.run))


@click.command()
def worker() -> None:
    """Train without serving HTTP, to add machines to one Postgres."""
    config = _prepare()
    from weightd.server.supervisor import supervise

    sys.exit(supervise(config))


@click.command()
def migrate() -> None:
    """Bring the database's schema up to date."""
    from weightd.actions.startup import migrate_database

    migrate_database(Config.from_environment(os.environ))
    click.echo("The database is up to date.")


def _prepare() -> Config:
    # Starting makes many objects and no garbage. `prepare_to_fork` switches collection on again.
    gc.disable()
    from weightd.actions.startup import migrate_database

    start_logging()
    config = Config.from_environment(os.environ)
    migrate_database(config)
    log.info("Loading kernels. The first start compiles them, which takes about a minute.")
    from weightd.core.features.encoder import ENCODERS

    # A mistake in the setting stops the start, not each process after it.
    ENCODERS.configure(config.encoders)
    return config


def _close_if_public(config: Config, host: str) -> None:
    from weightd.actions.keys import create_first_key
    from weightd.actions.startup import migrated_database
    from weightd.api.access import is_loopback

    if config.api_key or is_loopback(host):
        return
    with migrated_database(config) as database:
        if made := create_first_key(database):
            click.echo(f"The first API key, with scope admin, is shown only now: {made['key']}")


COMMANDS = (serve, worker, migrate)
