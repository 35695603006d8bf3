"""The result of one check, and its line in the report."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from utt_ros.errors import UttError
from utt_ros.io.urls import redact_arguments

_CREDENTIALS_PATTERN = re.compile(r"[^\s/]*:[^\s/]*@")  # also of a URL that was normalized as a path


class Status(Enum):
    """`FAIL` means that the robot cannot follow, and `WARN` that it can, with degraded performance."""

    OK = "ok"
    SKIP = "skip"
    WARN = "WARN"
    FAIL = "FAIL"


class Finding(NamedTuple):
    """The state of one component."""

    component: str
    status: Status
    detail: str
    remedy: str = ""

    def format_line(self) -> str:
        """Return one line without any URL's credentials, or the home directory, which names the user."""
        tokens = (f"{self.detail}. Remedy: {self.remedy}" if self.remedy else self.detail).split()
        text = redact_arguments(" ".join(tokens), sorted(tokens, key=len, reverse=True))
        text = _CREDENTIALS_PATTERN.sub("", text)
        if len(Path.home().parts) > 1:
            text = text.replace(f"{Path.home()}/", "~/")
        return f"{self.status.value:<5} {self.component:<17} {text}"


def catch_errors(
    findings: Iterable[Finding], component: str, remedy: str, status: Status = Status.FAIL
) -> Iterator[Finding]:
    """Yield `findings`, and convert any exception to a final finding, so that the other checks still run."""
    try:
        yield from findings
    except Exception as error:
        detail = str(error) if isinstance(error, UttError) else f"{type(error).__name__}: {error}"
        yield Finding(component, status, detail, remedy)
