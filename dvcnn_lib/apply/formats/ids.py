"""Nuclei's ids as UUIDs, which QuPath demands. A nucleus's number can be read from its UUID."""

import hashlib
import re
import uuid

MARK = "8dc0-8dc0"  # makes a UUID of version 8, whose other digits are ours to choose
DIGITS = 12
NUMBER = re.compile(rf"0|[1-9][0-9]{{0,{DIGITS - 1}}}")
NUMBERED = re.compile(rf"[0-9a-f]{{8}}-[0-9a-f]{{4}}-{MARK}-([0-9]{{{DIGITS}}})")


def prefix(image: str) -> str:
    """How the UUIDs of an image's numbered nuclei start. The number follows, in `DIGITS` digits."""
    digest = hashlib.sha256(image.encode()).hexdigest()
    return f"{digest[:8]}-{digest[8:12]}-{MARK}-"


def to_uuid(image: str, identity: str) -> str:
    """The id itself if it is a UUID, and else one made from it."""
    if NUMBER.fullmatch(identity):
        return prefix(image) + identity.zfill(DIGITS)
    try:
        return str(uuid.UUID(identity))
    except ValueError:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{image}/{identity}"))


def from_uuid(identity: str) -> str:
    """The number in a UUID that we made from one. Any other id stays as it is."""
    numbered = NUMBERED.fullmatch(identity)
    return str(int(numbered[1])) if numbered else identity
