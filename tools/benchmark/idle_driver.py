"""An infra driver that does nothing, so that what is left is Tacker's share."""

NAME = "idle"
PLUGIN = f"[tacker.tacker.vnfm.drivers]\n{NAME} = {__name__}:IdleDriver\n"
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
