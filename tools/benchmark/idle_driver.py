"""An infra driver that does nothing, so that what is left is Tacker's share."""

NAME = "idle"
_RESULTS = {
    "get_type": "kubernetes",
    "pre_instantiation_vnf": {},
    "instantiate_vnf": "idle",
    "get_scale_ids": [],
    "get_scale_in_ids": ([], [], None, None),
}


class IdleDriver:
    def __getattr__(self, name):
        return lambda **_: _RESULTS.get(name)


def install(directory):
    """Let stevedore find it once ``directory`` is on the path."""
    metadata = directory / "idle_driver-0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: idle-driver\nVersion: 0\n")
    entry = f"[tacker.tacker.vnfm.drivers]\n{NAME} = {__name__}:IdleDriver\n"
    (metadata / "entry_points.txt").write_text(entry)
