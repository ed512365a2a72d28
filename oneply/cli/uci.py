"""The `oneply-uci` program. Only with arguments does it pay for importing the command line."""

import os
import sys

from oneply.cli.uci_command import uci
from oneply.core.errors import OneplyError
from oneply.core.wording import harmless


def main() -> None:
    if len(sys.argv) > 1:
        from oneply.cli import main as command_line

        sys.argv.insert(1, "uci")
        command_line.main()
    try:
        uci()
    except OneplyError as error:
        print(harmless(f"oneply: {error}"), file=sys.stderr)
        sys.exit(2)
    except (KeyboardInterrupt, BrokenPipeError):
        os._exit(0)
