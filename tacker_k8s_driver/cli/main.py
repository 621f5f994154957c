"""tacker-k8s: runs the command's module, and turns what it raises into an exit code."""

import importlib
import os
import sys
from collections.abc import Sequence

from tacker_k8s_driver.cli import output, parser
from tacker_k8s_driver.model.problems import DriverError

FINDINGS = 1
# As with diff(1), since 1 says that there are differences.
NOT_COMPARED = 2
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    output.use_utf8()
    args = parser.parse(arguments)
    failed = NOT_COMPARED if args.module == "diff" else FINDINGS
    try:
        # Imported only now, so that no command pays for another's libraries.
        succeeded = importlib.import_module(f"{__package__}.{args.module}").run(args)
        sys.stdout.flush()
    except DriverError as error:
        output.complain(error)
        return failed
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FINDINGS
    except OSError as error:
        reason = f"{error.filename or 'failed'}: {error.strerror or error}"
        output.complain(DriverError(reason))
        return failed
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0 if succeeded else FINDINGS
