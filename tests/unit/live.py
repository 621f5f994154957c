"""Objects as an API server would hold them, for the tests of pure rules."""

from tacker_k8s_driver.model.objects import view_of

US = "tacker-k8s-driver"


def fields_of(value):
    """Return FieldsV1 for all of a value. A list of named items is keyed."""
    if isinstance(value, dict):
        return {f"f:{key}": fields_of(item) for key, item in value.items()}
    if isinstance(value, list) and all(
        isinstance(i, dict) and "name" in i for i in value
    ):
        return {f'k:{{"name":"{item["name"]}"}}': fields_of(item) for item in value}
    return {}


def live(obj, managers=None, **metadata):
    """``managers`` maps each manager to the part of the object that it has set."""
    managers = {US: obj} if managers is None else managers
    entries = [
        {"manager": name, "fieldsV1": fields_of(part)}
        for name, part in managers.items()
    ]
    drawn = {"uid": obj["metadata"]["name"], "managedFields": entries, **metadata}
    return view_of(obj | {"metadata": obj["metadata"] | drawn})
