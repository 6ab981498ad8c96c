"""The sub-areas: a binary tree with soft borders, and a polynomial in each node.

A split shares a point between two children, by a smooth step across a band round its threshold. The leaves'
shares therefore sum to 1 everywhere, and the estimate, Σ share × polynomial, has no jump at any border.

A node's polynomial is in its own standard scores z. It has a constant and a term for each input. The `curved`
inputs also have a square, a cube and a product for each pair. Those see z clipped to the node's samples, so
that beyond them the polynomial carries on as a plane.
"""

from typing import NamedTuple

import numpy as np

from streamest.core.arrays import Floats, Ints, Records
from streamest.core.compiled import kernel
from streamest.core.estimator import Summary
from streamest.piecewise.method import sub_area

MOST_NODES = 255
ROOT = 0
STALE_SHARE = 1 / 8  # a node is solved again when its samples have grown by this share

NODE = np.dtype(
    [
        ("parent", np.int64),
        ("left", np.int64),  # 0 in a leaf; the right child follows the left
        ("input", np.int64),
        ("threshold", np.float64),
        ("band", np.float64),  # the border reaches this far to each side of the threshold
        ("samples", np.float64),  # the sum of their shares
        ("waiting", np.float64),  # samples not yet in the sums, as a share of those that make a solve due
        ("since", np.int64),  # the sums hold the samples born before this
        ("error", np.float64),  # the standard deviation round the polynomial
        ("mean", np.float64),  # of the target, which the sums hold less this
    ]
)
# How a node sees one input: z = (x − centre) × per_unit. `low` and `high` are in z.
FRAME = np.dtype([(name, np.float64) for name in ("centre", "per_unit", "low", "high")])
VISIT = np.dtype([("node", np.int64), ("share", np.float64)])


class Tree(NamedTuple):
    nodes: Records
    frames: Records  # node × input
    coefficients: Floats  # node × term: the constant, the inputs, then each curved input's terms
    curved: Ints


def term_count(inputs: int, curved: int) -> int:
    return 1 + inputs + 2 * curved + curved * (curved - 1) // 2


def new_tree(inputs: int, curved: Ints, nodes: int) -> Tree:
    terms = term_count(inputs, len(curved))
    return Tree(np.zeros(nodes, NODE), np.zeros((nodes, inputs), FRAME), np.zeros((nodes, terms)), curved)


@kernel
def right_share(node: Records, position: float) -> float:
    """3v² − 2v³, as v goes from 0 to 1 across the border."""
    v = min(max(0.5 + 0.5 * (position - node["threshold"]) / node["band"], 0.0), 1.0)
    return float(v * v * (3 - 2 * v))


@kernel
def route(nodes: Records, x: Floats, visits: Records) -> int:
    """List the nodes that have a share in `x`, parents first. Gives their number."""
    visits[0].node, visits[0].share = ROOT, 1.0
    done, count = 0, 1
    while done < count:
        node, share = nodes[visits[done].node], visits[done].share
        done += 1
        if node.left:
            right = right_share(node, x[node.input])
            for side, part in enumerate((1 - right, right)):
                if part > 0:
                    visits[count].node, visits[count].share = node.left + side, share * part
                    count += 1
    return count


@kernel
def polynomial(tree: Tree, node: int, x: Floats, clipped: Floats) -> float:
    frame, coefficients = tree.frames[node], tree.coefficients[node]
    value = coefficients[0]
    for j in range(len(frame)):
        value += coefficients[1 + j] * (x[j] - frame[j].centre) * frame[j].per_unit
    term = 1 + len(frame)
    for a in range(len(tree.curved)):
        axis = frame[tree.curved[a]]
        z = clipped[a] = min(max((x[tree.curved[a]] - axis.centre) * axis.per_unit, axis.low), axis.high)
        factor = z * (coefficients[term] + z * coefficients[term + 1])
        for b in range(a):
            factor += coefficients[term + 2 + b] * clipped[b]
        value += z * factor
        term += 2 + a
    return float(value)


@kernel
def evaluate(tree: Tree, x: Floats, visits: Records, clipped: Floats) -> tuple[float, float]:
    """The blended value and error at `x`."""
    value = error = 0.0
    for visit in range(route(tree.nodes, x, visits)):
        node, share = visits[visit].node, visits[visit].share
        if not tree.nodes[node].left:
            value += share * polynomial(tree, node, x, clipped)
            error += share * tree.nodes[node].error
    return value, error


@kernel
def leaf_of(nodes: Records, x: Floats) -> int:
    """The sub-area that `x` would lie in if the borders were sharp."""
    node = ROOT
    while nodes[node].left:
        node = nodes[node].left + (x[nodes[node].input] > nodes[node].threshold)
    return node


@kernel
def residual_of(tree: Tree, columns: Floats, slot: int, visits: Records, scratch: Floats) -> float:
    """Of a stored sample. It uses the first two rows of `scratch`."""
    x = scratch[0][: len(columns) - 1]
    for j in range(len(x)):
        x[j] = columns[j, slot]
    return float(columns[len(x), slot] - evaluate(tree, x, visits, scratch[1])[0])


def evaluation_size(tree: Tree) -> float:
    """The coefficients that one point uses: it visits about half as many leaves as the root of the nodes."""
    return float(tree.coefficients.shape[1] * (1 + len(tree.nodes) ** 0.5) / 2)


def list_sub_areas(nodes: Records, points: Floats, low: Floats, high: Floats) -> Summary:
    """The leaves, as boxes that tile the range from `low` to `high`. Each column of `points` is a sample."""
    boxes, listed = {ROOT: (low, high, np.arange(points.shape[1]))}, []
    for number, node in enumerate(nodes):
        lower, upper, members = boxes.pop(number)
        if not node["left"]:
            listed.append(
                sub_area(number, lower, upper, len(members), node["error"] if node["samples"] else np.nan)
            )
            continue
        along = np.arange(len(low)) == node["input"]
        cut, right = (
            np.clip(node["threshold"], lower, upper),
            points[node["input"], members] > node["threshold"],
        )
        boxes[node["left"]] = lower, np.where(along, cut, upper), members[~right]
        boxes[node["left"] + 1] = np.where(along, cut, lower), upper, members[right]
    return {"sub_areas": listed}
