"""The kubelet of every simulated node: it starts bound pods and finishes their deletion."""

from ...kube._client import POD
from ...kube._objects import is_deleting, is_finished, name_of
from .._simulation import Simulation
from .images import PulledImages
from .pod import PodRunner


class Kubelet:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._images = PulledImages(simulation.folder)
        self._runners: dict[str, PodRunner] = {}

    def reconcile(self) -> None:
        simulation = self._simulation
        bound = {p["metadata"]["uid"]: p for p in simulation.all(POD) if p["spec"].get("nodeName")}
        for uid in self._runners.keys() - bound.keys():
            self._runners.pop(uid).stopping.set()
        for uid, pod in bound.items():
            runner = self._runners.get(uid)
            if not is_deleting(pod):
                if runner is None and not is_finished(pod):
                    self._images.log(pod)
                    self._runners[uid] = PodRunner(simulation, self._images, pod)
                    self._runners[uid].start()
            elif runner and runner.is_alive():
                runner.stopping.set()
            elif pod["metadata"].get("deletionGracePeriodSeconds"):
                simulation.client.delete(
                    POD,
                    name_of(pod),
                    pod["metadata"]["namespace"],
                    gracePeriodSeconds=0,
                    preconditions={"uid": uid},
                )
