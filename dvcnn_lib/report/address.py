"""Where this copy of the project is on GitHub. No file holds the address, so no copy edits one."""

import json
import os
import re
import shutil
import subprocess
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from dvcnn_lib.errors import InputError
from dvcnn_lib.paths import PACKAGE, ROOT

GITHUB_URL = re.compile(
    r"""
    (\w+://)?                # https://, ssh://, or nothing
    ([^/]*@)?                # a user name, a password or a token
    (www\.|ssh\.)?github\.com(:\d+)?[:/]
    (?P<repository>[\w.-]+/[\w.-]+?)
    (\.git)?/?
    """,
    re.VERBOSE | re.IGNORECASE,
)


def public(url: str) -> str | None:
    """A GitHub URL as `https://github.com/owner/name`, without credentials. None for any other."""
    match = GITHUB_URL.fullmatch(url.strip())
    return f"https://github.com/{match['repository']}" if match else None


def _remote(folder: Path) -> str:
    """The URL of a clone's `origin`. A repository around the folder is someone else's."""
    if not ((folder / ".git").exists() and shutil.which("git")):
        return ""
    command = ["git", "remote", "get-url", "origin"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False).stdout


def _installed_from() -> str:
    """The URL that pip installed the project from, or the remote of the clone that it was given."""
    record = json.loads(distribution("dvcnn").read_text("direct_url.json") or "{}")
    url = record.get("url", "")
    if "dir_info" in record:
        return _remote(Path(url2pathname(urlsplit(url).path)))
    return url


def find() -> str | None:
    """The address: DVCNN_REPOSITORY, or else where this copy came from, if that is GitHub."""
    if given := os.getenv("DVCNN_REPOSITORY"):
        if not public(given):
            raise InputError("DVCNN_REPOSITORY must be like https://github.com/OWNER/NAME.")
        return public(given)
    installed = ROOT.is_relative_to(PACKAGE)
    return public(_installed_from() if installed else _remote(ROOT))
