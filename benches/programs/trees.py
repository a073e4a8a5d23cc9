"""Boxtree's octree over random points and its lists of neighbours, as for a fast multipole method."""
import sys
import warnings

from jobs import chosen, steady

name = chosen(["boxtree_build", "boxtree_traversal"])

warnings.simplefilter("ignore")
import numpy as np
import pyopencl as cl
from boxtree import Tree, TreeBuilder
from boxtree.traversal import FMMTraversalBuilder
from pyopencl.array import to_device

np.set_printoptions(legacy="1.25")  # Boxtree writes the repr of a scalar into its kernels.
context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)
host = np.random.default_rng(1).normal(size=(3, 200_000))
points = [to_device(queue, axis.copy()) for axis in host]
builder, traverser = TreeBuilder(context), FMMTraversalBuilder(context)


def build() -> Tree:
    tree, _ = builder(queue, points, max_particles_in_box=30)
    queue.finish()
    return tree


tree = build()
seconds = steady(build if name == "boxtree_build" else lambda: (traverser(queue, tree), queue.finish()))
sorted_tree = tree.get(queue)
if not np.array_equal(sorted_tree.sources[0], host[0][sorted_tree.user_source_ids]):
    sys.exit("the tree has lost points")
print(seconds)
