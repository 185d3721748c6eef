import click

from tocsin import times
from tocsin.delivery import addresses
from tocsin.delivery.consent import Consent
from tocsin.delivery.networks import Reach
from tocsin.delivery.records import Kind
from tocsin.jobs.alerts import start_pending
from tocsin.settings import Settings
from tocsin.wiring import open_database


@click.command()
@click.argument("address")
def unsuppress(address: str) -> None:
    """Let mail go to ADDRESS again, after a bounce, a complaint or an unsubscribe.

    Do this only when its owner asks for it.
    """
    key = addresses.key_of(Kind.EMAIL, addresses.normalised(Kind.EMAIL, address, None, Reach()))
    with open_database(Settings.from_environment()) as database:
        was_suppressed = Consent(database, times.now, start_pending).resume(
            key, whatever_the_reason=True
        )
    click.echo("Mail may go to it again." if was_suppressed else "It was not suppressed.", err=True)
