"""A cluster as a user's might be, set up object by object for the checks to look at."""

import copy

import yaml

from kimi_serving.components._cache.args import namespace_object
from kimi_serving.components._endpoint.objects import endpoint_objects
from kimi_serving.kube._client import NODE, POD, SERVICE, Kind
from kimi_serving.kube._objects import condition, is_ready, name_of
from kimi_serving.recipes import Catalogue
from kimi_serving.rehearsal._hardware import add_gpu_node, add_node
from kimi_serving.stacks._checks.review import review as review_plan
from kimi_serving.stacks._config.secrets import Secret
from kimi_serving.stacks._plan.kubernetes.record import record_object
from tests.support import ROOT, eventually, plan_of

GPUS = Catalogue.load().gpus
_PLACEMENT = ("nodeSelector", "affinity", "tolerations", "priorityClassName")


class UserCluster:
    """Everything that it adds goes again with `clear`."""

    def __init__(self, cluster, namespace):
        self.cluster, self.client, self.namespace = cluster, cluster.client, namespace
        self._added = []
        self.add_namespace(namespace)

    def add_namespace(self, name, labels=None):
        self.client.apply(namespace_object(name) | {"metadata": {"name": name, "labels": labels}})
        account = {"apiVersion": "v1", "kind": "ServiceAccount"}
        self.client.apply(account | {"metadata": {"name": "default", "namespace": name}})

    def add(self, item):
        place = (Kind.of(item), name_of(item), item["metadata"].get("namespace"))
        self._added.append(place)
        return self.client.apply(item)

    def put(self, kind, name, metadata=None, **fields):
        """An object of the site's namespace, or with `namespace: None` of none."""
        metadata = {"name": name, "namespace": self.namespace, **(metadata or {})}
        return self.add(
            {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata} | fields
        )

    def node(self, name, gpu=None, labels=None, resources=None, **spec):
        self._added.append((NODE, name, None))
        if gpu:
            add_gpu_node(self.client, self.cluster.log_port, name, GPUS[gpu], labels, resources)
        else:
            add_node(self.client, self.cluster.log_port, name, labels, resources)
        if spec:
            self.client.patch(NODE, name, None, {"spec": spec})

    def nodes(self, gpu, count, labels=None, prefix="n"):
        for index in range(count):
            self.node(f"{prefix}{index}", gpu, labels)

    def tenant(self, name, node, limits, **spec):
        """Somebody else's pod."""
        container = {"name": "app", "image": "app", "resources": {"limits": limits}}
        anywhere = [{"operator": "Exists"}]
        self.put(
            POD,
            name,
            spec={"nodeName": node, "containers": [container], "tolerations": anywhere, **spec},
        )

    def service(self, name):
        self.put(SERVICE, name, spec={"ports": [{"port": 80}], "clusterIP": "None"})

    def token_for(self, account):
        kind = Kind("v1", "ServiceAccount")
        self.put(kind, account)
        path = kind.path(self.namespace, account) + "/token"
        return self.client.request("POST", path, {"spec": {}})["status"]["token"]

    def grant(self, account, role):
        """Bind one of the shipped ClusterRoles."""
        roles = yaml.safe_load_all((ROOT / "stacks/_checks/cluster_role.yaml").read_text())
        self.add(next(item for item in roles if name_of(item) == role))
        self.put(
            Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
            f"{self.namespace}-{role}",
            {"namespace": None},
            roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            subjects=[{"kind": "ServiceAccount", "name": account, "namespace": self.namespace}],
        )

    def plan(self, config, stack="prod", **more):
        cluster = {"kubeconfig": str(self.cluster.folder.kubeconfig)}
        ours = {"namespace": self.namespace, "cluster": cluster, "hfToken": Secret("t")}
        return plan_of({**ours, **config, **more}, stack)

    def found(self, config, severity="error", previous=None, **more):
        """Check to its problems' text. Every check must have run."""
        review = review_plan(self.plan(config, **more), previous or {})
        assert review.not_run == [], review.problems
        found = {}
        for problem in review.problems:
            if problem.severity == severity and problem.check != "validation":
                found[problem.check] = f"{found.get(problem.check, '')}{problem}\n"
        return found

    def schedule(self, plan):
        """Give the plan's pods to the real scheduler. Returns whether it placed them all."""
        self.add(record_object(plan.record))
        names = []
        for group in sorted(plan.workload.groups, key=lambda group: group.role == "frontend"):
            for index in range(group.pods):
                names.append(f"{plan.name}-{group.role}-{index}")
                self.put(POD, names[-1], {"labels": group.labels}, spec=_for_placement(group.spec))

        def verdicts():
            pods = [pod for pod in self.client.each(POD, self.namespace) if name_of(pod) in names]
            states = [condition(pod, "PodScheduled").get("status") for pod in pods]
            preempting = any(
                pod["status"].get("nominatedNodeName") and not pod["spec"].get("nodeName")
                for pod in pods
            )
            return all(states) and not preempting and states

        return "False" not in eventually(verdicts)

    def serve(self, plan):
        """As after an update: the engine, its Ready pods, and the Services that lead to it."""
        engine = plan.workload.engine
        # A Deployment that is paused from the start makes no pods of its own.
        paused = {"paused": True} if engine["kind"] == "Deployment" else {}
        self.add({**engine, "spec": engine["spec"] | paused})
        assert self.schedule(plan)
        for item in endpoint_objects(plan.endpoint):
            if item["kind"] == "Service":
                self.add(item)
        eventually(lambda: all(map(is_ready, self.client.each(POD, self.namespace))))

    def clear(self):
        while self._added:
            self.client.delete(*self._added.pop(), gracePeriodSeconds=0)


def _for_placement(spec):
    """The pod, less what would make it wait for a volume or start a program."""

    def bare(container):
        resources = copy.deepcopy(container.get("resources", {}))
        resources.pop("claims", None)
        return {"name": f"bare-{container['name']}", "image": "app", "resources": resources}

    return {
        **{key: spec[key] for key in _PLACEMENT if key in spec},
        **{
            key: [bare(item) for item in spec.get(key, [])]
            for key in ("containers", "initContainers")
        },
    }
