"""Our own Service in front of the engine, and what guards, exposes and watches it.

It owns the proxy and the route to it. The ingress controller, Gateway class, DNS record,
certificate and Prometheus belong to the cluster's owner.
"""
