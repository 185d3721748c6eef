import click

from tocsin.delivery import addresses, consent
from tocsin.settings import Settings
from tocsin.wiring import open_database


@click.command()
@click.argument("address")
def unsuppress(address: str) -> None:
    """Let mail go to ADDRESS again, after a bounce, a complaint or an unsubscribe.

    Do this only when its owner asks for it.
    """
    address = addresses.email(address.strip())
    with open_database(Settings.from_environment()) as database, database.write() as tx:
        was_suppressed = consent.unsuppress(tx, address)
    click.echo("Mail may go to it again." if was_suppressed else "It was not suppressed.", err=True)
