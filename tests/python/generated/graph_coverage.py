"""Lists the ops of docs/ops.md that no cluster holds in the generated graphs of some seeds.

python tests/python/generated/graph_coverage.py 0:500
"""

import runpy
import sys
from pathlib import Path

import graph_cases
from run import seeds_of
from tensorflow.python.eager import context

LISTING = Path(__file__).resolve().parents[3] / "scripts/list_ops.py"


def cluster_bodies(seed):
    context.enable_run_metadata()
    graph_cases.make(seed).run()
    graphs = [each.post_optimization_graph for each in context.export_run_metadata().function_graphs]
    return {node.attr["body"].s for graph in graphs for node in graph.node if node.op == "WootzCluster"}


def main():
    listed = {op for ops in runpy.run_path(str(LISTING))["families"]().values() for op in ops}
    missing = set(listed)
    for seed in seeds_of(sys.argv[1]):
        for body in cluster_bodies(seed):
            # A NodeDef's field 2 is its op. Looking for the bytes finds those in the bodies of loops too.
            missing -= {op for op in missing if bytes([2 << 3 | 2, len(op)]) + op.encode() in body}
    print(f"{len(listed) - len(missing)} of {len(listed)} ops were in a cluster. These were not:")
    print(*sorted(missing))


if __name__ == "__main__":
    main()
