"""Run on the head: prints the live nodes, and the host and process of the last job's actors."""

import json

import ray
from ray._private import state

ray.init("auto", logging_level="ERROR")
nodes = {node["NodeID"]: node["NodeManagerHostname"] for node in ray.nodes()}
actors = list(state.actors().values())
last_job = max((actor["JobID"] for actor in actors), default=None)
census = {"alive": sorted(nodes[node["NodeID"]] for node in ray.nodes() if node["Alive"])}
for actor in actors:
    if actor["JobID"] == last_job and (host := nodes.get(actor["Address"]["NodeID"])):
        census.setdefault(actor["ActorClassName"], []).append(host)
        census[f"{actor['ActorClassName']} on {host}"] = actor["Pid"]
print(json.dumps(census))
