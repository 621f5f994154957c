"""Tacker's own tests of its v2 API on Kubernetes, from its wheel and unchanged.

Its tests of performance management dial an address from a sample script.
"""

from tacker.tests.functional.sol_kubernetes_v2 import (
    test_change_vnfpkg,
    test_helm,
    test_kubernetes_container_update,
    test_prom_auto_scale_heal,
    test_vnffm_basic,
    test_vnflcm_basic,
)

from tests.shared import needs_shared

pytestmark = needs_shared

Basic = test_vnflcm_basic.VnfLcmKubernetesTest
ChangeVnfpkg = test_change_vnfpkg.VnfLcmKubernetesChangeVnfpkgTest
Helm = test_helm.VnfLcmHelmTest
ContainerUpdate = test_kubernetes_container_update.VnfLcmKubernetesContainerUpdate
AutoScaleAndHeal = test_prom_auto_scale_heal.PromAutoScaleHealTest
FaultManagement = test_vnffm_basic.VnfFmTest
