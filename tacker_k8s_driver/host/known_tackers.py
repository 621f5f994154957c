"""The methods of Tacker that we override or rely on, none of them a promised interface.

A step that a later Tacker adds to one would be skipped without a sign. So each is
compared with a digest of its source in the releases that were tested.
"""

import hashlib
import importlib.metadata
import inspect
import io
import textwrap
import tokenize
from collections.abc import Iterator, Mapping

from oslo_utils import importutils

from tacker_k8s_driver.host.instance import LOG
from tacker_k8s_driver.model.problems import DriverError

RELEASES = "15.0.0 and 16.0.0"
_V2 = "tacker.sol_refactored.conductor"
# By module and class, and then by method.
KNOWN: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "tacker.conductor.conductor_server.Conductor": {
        "_send_lcm_op_occ_notification": ("85ad56df30b0",),
        "instantiate": ("9c9c005773bb", "2dcb029b048b"),
        "terminate": ("69f9ede1abf1",),
        "heal": ("5daf30bd1c31",),
        "scale": ("3567e7559c07",),
        "rollback": ("8e5ed82b044e",),
    },
    f"{_V2}.v2_hook.ConductorV2Hook": {
        "initialize_service_hook": ("5814646e3863",),
    },
    f"{_V2}.conductor_v2.ConductorV2": {
        "__init__": ("31e0deeef150",),
        "_change_lcm_op_state": ("883230b11f4b",),
        "_set_lcmocc_error": ("ca1f6e12883e",),
        "start_lcm_op_internal": ("ac11075958ad",),
        "_retry_lcm_op": ("221487fc0732",),
        "_rollback_lcm_op": ("ecedbe80f42c",),
        "_modify_vnfinfo": ("d32ac0ae2593",),
        "_sync_inst": ("b57c052dbfcf",),
    },
    f"{_V2}.vnflcm_driver_v2.VnfLcmDriverV2": {
        "__init__": ("19ccae5cb860",),
        "process": ("f21694bdec4c",),
        "rollback": ("5a9140c99f55",),
        "_make_inst_info_common": ("0c8184a7c290",),
        "instantiate_post_grant": ("d1e702a40a4b",),
        "instantiate_process": ("385635d3de6a",),
        "instantiate_rollback": ("d998f9f56e0b",),
        "terminate_process": ("447e4cd45ed0",),
        "scale_process": ("80ab46ae0e55",),
        "scale_rollback": ("0ed363d1614b",),
        "heal_process": ("83426e68e756",),
        "change_ext_conn_process": ("8b57cba29b9f",),
        "change_ext_conn_rollback": ("07e0a37fb777",),
        "change_vnfpkg_process": ("5e9253162f33",),
        "change_vnfpkg_rollback": ("66f9df421b09",),
        "modify_info_process": ("585379e4cf26",),
        "modify_info_rollback": ("151b1b0bae9d",),
        "_modify_from_req": ("b881b1324bca",),
        "_modify_inst_vnfd_id": ("568728e85d0d",),
        "_merge_vim_connection_info": ("000507897b7d",),
        "diff_check_inst": ("7142ade4c4c9",),
        "sync_db": ("c699db805bf2",),
    },
}
_LAYOUT = (tokenize.COMMENT, tokenize.NL)


def digest(source: str) -> str:
    """Comments, line breaks and the width of indentation do not count."""
    tokens = tokenize.generate_tokens(io.StringIO(textwrap.dedent(source)).readline)
    words = (
        "".join(token.string.split()) or tokenize.tok_name[token.type]
        for token in tokens
        if token.type not in _LAYOUT
    )
    # Python 3.12 cuts an f-string into several tokens.
    return hashlib.sha256("".join(words).encode()).hexdigest()[:12]


def _digest_of(owner: str, method: str) -> str | None:
    try:
        found = getattr(importutils.import_class(owner), method)
        return digest(inspect.getsource(found))
    except (ImportError, AttributeError, OSError, TypeError):
        return None


def unknown_methods() -> Iterator[str]:
    for owner, methods in KNOWN.items():
        for method, digests in methods.items():
            if _digest_of(owner, method) not in digests:
                yield f"{owner.rpartition('.')[2]}.{method}"


def check(*, is_allowed: bool) -> None:
    if not (names := ", ".join(unknown_methods())):
        return
    finding = (
        f"Tacker {importlib.metadata.version('tacker')} differs from {RELEASES} in "
        f"methods that this conductor overrides or relies on: {names}"
    )
    if not is_allowed:
        raise DriverError(
            f"{finding}; upgrade tacker-k8s-driver, or set [kubernetes_cnf] "
            "allow_unknown_tacker"
        )
    LOG.warning("%s", finding)
