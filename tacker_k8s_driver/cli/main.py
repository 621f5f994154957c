"""tacker-k8s: runs the command's module, and turns what it raises into an exit code."""

import argparse
import gc
import importlib
import os
import sys
from collections.abc import Sequence

from tacker_k8s_driver.cli import failures, output, parser
from tacker_k8s_driver.cli.options import WrongUsage
from tacker_k8s_driver.model.problems import DriverError

FINDINGS = 1
# As with diff(1), since 1 says that there are differences.
NOT_COMPARED = 2
INTERRUPTED = 130
# Python's 700 has a command walk its libraries and the cluster's objects too often.
_NEW_OBJECTS_TO_A_COLLECTION = 50_000


def _run(args: argparse.Namespace) -> bool:
    try:
        # Imported only now, so that no command pays for another's libraries.
        succeeded = importlib.import_module(f"{__package__}.{args.module}").run(args)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return False
    except OSError as error:
        reason = f"{error.filename or 'failed'}: {error.strerror or error}"
        raise DriverError(reason) from None
    return bool(succeeded)


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    command, form = parser.command_and_format(words)
    args = argparse.Namespace()
    gc.set_threshold(_NEW_OBJECTS_TO_A_COLLECTION)
    output.use_utf8()
    with output.guarded(is_quoted=form in ("json", "yaml")) as results:

        def tell_in_json(error: DriverError) -> None:
            if form == "json" and not results.is_used:
                failures.print_json(command, args, error)

        try:
            args = parser.parse(words)
            return 0 if _run(args) else FINDINGS
        except DriverError as error:
            output.complain(error)
            tell_in_json(error)
            return NOT_COMPARED if command.endswith("diff") else FINDINGS
        except KeyboardInterrupt:
            tell_in_json(DriverError("interrupted"))
            return INTERRUPTED
        except WrongUsage as usage:
            tell_in_json(DriverError(usage.reason))
            raise
        except Exception as error:  # a fault of ours, whose traceback follows
            tell_in_json(DriverError(f"unexpected {type(error).__name__}"))
            raise
