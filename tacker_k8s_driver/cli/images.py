"""tacker-k8s images: every image that a package runs at a site, to fill a mirror."""

import argparse
from dataclasses import replace

from tacker_k8s_driver.cli import inputs, local_package, output
from tacker_k8s_driver.model.problems import raise_if_any
from tacker_k8s_driver.package.image_names import Image
from tacker_k8s_driver.rules import images
from tacker_k8s_driver.sources.stage import problems_of, with_hooks


def run(args: argparse.Namespace) -> bool:
    given = local_package.load(args)
    site = given.request.customization
    # The rules are applied below, so that each image's original is known too.
    request = replace(given.request, customization=replace(site, images=()))
    stages = given.offline_stages(inputs.with_stand_ins(request))
    raise_if_any(problems_of(stages))
    # A list that lacks a whole release would pass for a complete one.
    raise_if_any(p for s in stages if s.release and not s.objects for p in s.warnings)
    for warning in (warning for stage in stages for warning in stage.warnings):
        output.warn(warning)
    found = [(m, image) for m in with_hooks(stages) for image in images.of(m.body)]
    raise_if_any(
        manifest.problem("an image needs a variable that has no value; give --var")
        for manifest, image in found
        if inputs.STAND_IN in image or "${" in image
    )
    for manifest, image in found:
        if not Image.parse(image):
            problem = manifest.problem(f"{image} is no valid image name")
            output.warn(problem)
    pairs = sorted({(images.rewritten(i, site.images), i) for _, i in found})
    if args.output == "json":
        output.print_json([{"image": new, "original": old} for new, old in pairs])
    else:
        for image in dict.fromkeys(new for new, _ in pairs):
            print(image)
    return True
