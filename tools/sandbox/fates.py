"""What a simulated container does, as its image's name decides.

``missing``    cannot be pulled
``INVALID``    is no image name (any capital letter)
``crash``      exits with code 3, again and again
``after-APP``  crashes until a Pod labelled ``app: APP`` is ready
``unready``    runs and is never ready
``slow-N``     is ready after N seconds
``linger-N``   takes N seconds to stop, if its grace period lets it
"""

import re
import time

EXIT_CODE = 3


def now():
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def fate(container):
    return re.split("[:@]", container["image"].rpartition("/")[2])[0]


def seconds(container, prefix):
    match = re.fullmatch(rf"{prefix}-([\d.]+)", fate(container))
    return float(match[1]) if match else 0


def waiting(reason, message=None):
    return {"state": {"waiting": {"reason": reason, "message": message}}}


def _ended(code):
    reason = "Error" if code else "Completed"
    return {"terminated": {"exitCode": code, "reason": reason}}


def container_status(container, age, *, restarts, finishes, app_is_ready, crashes):
    """Return the status's changing fields, and whether they can still change."""
    name, image = fate(container), container["image"]
    if name != name.lower():
        return waiting("InvalidImageName", f'cannot parse image name "{image}"'), False
    if name == "missing":
        if age < 0.5:
            return waiting("ErrImagePull", f'image "{image}" not found'), True
        # A kubelet's every try changes the status.
        backing_off = f'Back-off pulling image "{image}" (try {int(age // 2) + 1})'
        return waiting("ImagePullBackOff", backing_off), True
    if name == "crash" or (name.startswith("after-") and not app_is_ready(name[6:])):
        if not restarts:
            return {"state": _ended(EXIT_CODE)}, False
        status = waiting("CrashLoopBackOff", "back-off restarting failed container")
        return status | {"lastState": _ended(EXIT_CODE), "restartCount": int(age)}, True
    slow = age < seconds(container, "slow")
    if finishes and not slow and name != "unready":
        return {"state": _ended(0)}, False
    status = {"state": {"running": {}}, "ready": not slow and name != "unready"}
    if crashes:
        status |= {"lastState": _ended(EXIT_CODE), "restartCount": crashes}
    return status, slow
