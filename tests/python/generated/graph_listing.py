"""Prints a generated graph, op by op under the steps that made it."""

import tensorflow as tf

MOST_OPS_IN_A_STEP = 25


def listing(draft):
    lines = []
    for name, depth, graph, first, last in draft.history:
        ops = [op for op in graph.get_operations()[first:last] if op.type not in ("Const", "Placeholder")]
        indent = "    " * depth
        lines.append(f"{indent}{name}{f', within {graph.name}' if depth else ''}:")
        if len(ops) > MOST_OPS_IN_A_STEP:
            lines.append(f"{indent}  {len(ops)} ops: {' '.join(sorted({op.type for op in ops}))}")
        else:
            lines += [f"{indent}  {_op(op, draft.notes)}" for op in ops]
    return "\n".join(lines)


def _type(x):
    return f"{x.dtype.name}{x.shape.as_list() if x.shape.rank is not None else '[...]'}"


def _operand(x, notes):
    if x.op.type == "Const":
        return str(tf.get_static_value(x).tolist()) if x.shape.num_elements() <= 8 else f"constant {_type(x)}"
    name = x.name.removesuffix(":0")
    return f"{name} {_type(x)} {notes.get(x.name, '')}".rstrip() if x.op.type == "Placeholder" else name


def _op(op, notes):
    settings = [
        f"{attribute.name}={op.get_attr(attribute.name)!r}"
        for attribute in op.op_def.attr
        if attribute.type in ("int", "float", "bool", "string", "list(int)")
        and op.node_def.attr[attribute.name] != attribute.default_value
    ]
    arguments = ", ".join([*(_operand(x, notes) for x in op.inputs), *settings])
    return f"{op.name} = {op.type}({arguments}) -> {', '.join(map(_type, op.outputs))}"
