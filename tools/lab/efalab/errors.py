# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The one error that the lab reports without a traceback."""

import signal
import sys
from collections.abc import Callable
from typing import NoReturn

# As with ssh, the status that a guest's command is least likely to use.
STATUS_LAB_FAILURE = 255


class LabError(Exception):
    """A failure whose message tells the user what went wrong."""


def run_program(main: Callable[[], int]) -> NoReturn:
    """Run main() so that errors and signals unwind its clean-up code."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(main())
    except LabError as error:
        print(f"lab: {error}", file=sys.stderr)
        sys.exit(STATUS_LAB_FAILURE)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
