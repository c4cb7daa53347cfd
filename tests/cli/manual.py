"""What --help and the man pages say."""

import re
import subprocess

from harness import DIRWATCH, REPOSITORY

PAGES = REPOSITORY / "man"
ESCAPES = {r"\-": "-", r"\(aq": "'", r"\(ti": "~", r"\(ha": "^", r"\e": "\\"}


def help_text():
    return subprocess.check_output([DIRWATCH, "--help"], text=True)


def options_in_help():
    rows = re.findall(r"^ +(-[\w-]+(?:, *-[\w-]+)*)", help_text(), re.MULTILINE)
    return {name.strip() for row in rows for name in row.split(",")}


def section(page, title):
    """The source of one section or subsection of a page."""
    text = (PAGES / page).read_text()
    return re.search(rf"^\.(S[HS]) {re.escape(title)}\n(.*?)(?=^\.(?:SH|\1) |\Z)", text,
                     re.MULTILINE | re.DOTALL)[2]


def examples(page, title):
    """The examples of a section, as they are when pasted from the screen."""
    blocks = re.findall(r"^\.EX\n(.*?)^\.EE$", section(page, title), re.MULTILINE | re.DOTALL)
    return [re.sub(r"\\\(..|\\.|[-'~^`]", _pasted, block) for block in blocks]


def _pasted(match):
    if match[0] not in ESCAPES:
        raise AssertionError(f"{match[0]} may not reach the screen as ASCII")
    return ESCAPES[match[0]]
