"""The address checks that are also needed outside the channel kinds.

Sign-in and job subscriptions take an e-mail address too. This module imports no settings and no
store, so that their schemas can use it.
"""

from tocsin.errors import Invalid

MAX_ADDRESS_LENGTH = 2000


def email(address: str) -> str:
    """Returns the address in ASCII, or raises `Invalid`."""
    import email_validator  # slow to import, and most commands have no use for it

    try:
        # SES takes only ASCII before the @.
        found = email_validator.validate_email(
            address, allow_smtputf8=False, test_environment=True, check_deliverability=False
        )
    except email_validator.EmailNotValidError as error:
        raise invalid_address(str(error)) from None
    if "=?" in address:
        raise invalid_address("Mail programs would read its =? as the start of an encoding.")
    return str(found.ascii_email)


def invalid_address(detail: str) -> Invalid:
    return Invalid("invalid_address", detail, "address")
