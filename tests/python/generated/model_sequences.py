"""Random recurrent and attention layers."""

from model_images import convolution, pooling
from model_layers import constraint, dense, regularizer, weight_options
from model_script import Code, Layer, call

# Stock TensorFlow takes about a second to trace and optimise a loop and its gradient.
MOST_LOOPS = 2

_STATES = {"LSTM": 2, "GRU": 1, "SimpleRNN": 1}


def _cell_options(script, kind):
    newer = [] if script.is_legacy else ["leaky_relu", "relu6", "hard_tanh"]
    options = {
        "activation": script.maybe(
            0.35, "relu", "sigmoid", "elu", "selu", "softsign", "gelu", "swish", *newer
        ),
        "dropout": script.dropout_rate(0.25),
        "recurrent_dropout": script.dropout_rate(0.25),
        "recurrent_regularizer": regularizer(script, 0.05),
        "recurrent_constraint": constraint(script, 0.04),
        **weight_options(script),
    }
    if kind != "SimpleRNN":
        options["recurrent_activation"] = script.maybe(0.2, "hard_sigmoid", "tanh", "softsign")
    if kind == "LSTM":
        options["unit_forget_bias"] = script.maybe(0.2, False)
    if kind == "GRU":
        options["reset_after"] = script.maybe(0.4, False)
    return options


def _cell(script, units):
    kind = script.pick(*_STATES, *_STATES, "Leaky", "Normed")
    if kind in _STATES:
        return call(f"layers.{kind}Cell", units, **_cell_options(script, kind))
    return call(f"parts.{kind}Cell", units)


def _loop_options(script, x):
    stateful = script.has_fixed_batch and script.chance(0.6)
    script.has_second_gradient = False
    script.loops += 1
    return {
        "go_backwards": script.maybe(0.25, True),
        "stateful": stateful or None,
        "unroll": script.maybe(0.15, True) if not x.open and x.shape[0] <= 4 else None,
    }


def recurrent(script, x, sequences=None):
    if x.rank != 2 or x.shape[0] > 20 or script.loops >= MOST_LOOPS:
        return None
    units = script.size()
    sequences = script.chance(0.6) if sequences is None else sequences
    options = {"return_sequences": sequences, **_loop_options(script, x)}
    form = script.weighted({"layer": 6, "cell": 2, "stack": 1.5})
    if form == "layer":
        kind = script.pick(*_STATES)
        code = call(f"layers.{kind}", units, **_cell_options(script, kind), **options)
    else:
        below = [_cell(script, script.size()) for _ in range(script.pick(0, 1, 1, 1, 2) * (form == "stack"))]
        cell = [*below, _cell(script, units)] if form == "stack" else _cell(script, units)
        code = call("layers.RNN", cell, zero_output_for_mask=script.maybe(0.3, True), **options)
    # Bidirectional copies its layer by way of a configuration, which would have to name a custom cell.
    if "parts." not in code and not options["go_backwards"] and script.chance(0.3):
        script.loops += 1
        mode = script.pick("concat", "concat", "sum", "mul", "ave")
        code = call("layers.Bidirectional", code, merge_mode=mode)
        units *= 2 if mode == "concat" else 1
    return Layer(code, (x.shape[0], units) if sequences else (units,), keeps_mask=sequences)


def encoder_and_decoder(script, x):
    """One layer's final states, or a summary of the sequence, start another. All its results are used."""
    if x.rank != 2 or x.shape[0] > 20 or script.loops >= MOST_LOOPS:
        return None
    kind, units = script.pick(*_STATES), script.size()

    def run(sequences, initial_state):
        options = _cell_options(script, kind) | _loop_options(script, x) | {"stateful": None}
        layer = call(f"layers.{kind}", units, return_sequences=sequences, return_state=True, **options)
        results = script.define("results", call(layer, x, initial_state=initial_state))
        return [Code(f"{results}[{index}]") for index in range(1 + _STATES[kind])]

    if script.chance(0.5):
        _, *states = run(script.chance(0.3), None)
    else:
        summary = script.value(call("layers.GlobalMaxPooling1D()", x), (x.width,))
        states = [script.apply(dense(script, summary, units), summary) for _ in range(_STATES[kind])]
    outputs, *finals = run(True, states)
    last = script.value(call(call("layers.Reshape", (1, units)), script.pick(*finals)), (1, units))
    return script.value(f"{outputs} + {last}", (x.shape[0], units), x.masked, x.open)


def convolutional_lstm(script, x):
    if x.rank not in (3, 4) or x.shape[0] > 6 or script.loops >= MOST_LOOPS:
        return None
    filters, window, stride = script.between(1, 4), script.between(1, 3), script.pick(1, 1, 2)
    padding, sequences = script.pick("same", "valid"), script.chance(0.5)
    options = _loop_options(script, x) | {"unroll": None, "return_sequences": sequences}
    options |= {"dropout": script.dropout_rate(0.2), "recurrent_dropout": script.dropout_rate(0.2)}
    script.loops += 1
    sizes = [(size - (window if padding == "valid" else 1)) // stride + 1 for size in x.shape[1:-1]]
    code = call(f"layers.ConvLSTM{x.rank - 2}D", filters, window, stride, padding, **options)
    return Layer(code, (*x.shape[:sequences], *sizes, filters))


def time_distributed(script, x):
    if x.rank < 2 or x.shape[0] > 8:
        return None
    step = x._replace(shape=x.shape[1:], masked=False, open=False)
    inner = script.pick(dense, convolution, pooling)(script, step)
    # Keras 3 cannot collect a loss from inside a loop, nor hand a grouped convolution there to XLA.
    if inner is None or "activity_regularizer" in inner.code or "groups" in inner.code:
        return None
    script.has_second_gradient &= not x.open
    return Layer(call("layers.TimeDistributed", inner.code), (x.shape[0], *inner.shape), keeps_mask=True)


def attention(script, x, memory=None):
    """Attends from `x` to `memory`, or else to itself or to another view of itself."""
    if x.rank not in (2, 3) or (x.masked and x.rank == 3):
        return None
    if memory is None:
        memory = x if script.chance(0.6) else script.apply(dense(script, x, x.width), x)
    is_sequence = x.rank == 2
    is_alike = is_sequence and memory.width == x.width
    causal = script.maybe(0.3, True) if is_sequence else None
    rate = script.dropout_rate(0.25)
    kinds = {"MultiHead": 6, "GroupQuery": 2 * (is_alike and not script.is_legacy)}
    kinds |= dict.fromkeys(["", "Additive"], 1.5 * is_alike)
    kind, heads, depth = script.weighted(kinds), script.between(1, 3), script.size()
    if kind in ("", "Additive"):
        mode = None if kind else script.maybe(0.3, "concat")
        layer = call(f"layers.{kind}Attention", use_scale=script.chance(0.5), score_mode=mode, dropout=rate)
        return script.value(call(layer, [x, memory], use_causal_mask=causal), x.shape, x.masked, x.open)

    options = {"dropout": rate, "use_bias": script.maybe(0.2, False)}
    if not script.is_legacy and is_sequence:
        options |= {"use_gate": script.maybe(0.1, True), "sliding_window": script.maybe(0.1, 2, 3)}
    if kind == "GroupQuery":
        layer = call("layers.GroupQueryAttention", depth, heads * script.between(1, 2), heads, **options)
    else:
        axes = None if is_sequence else script.maybe(0.5, (1,), (2,))
        options |= {"value_dim": script.maybe(0.3, script.size()), "attention_axes": axes}
        layer = call("layers.MultiHeadAttention", heads, depth, **options)
    mask = None
    if is_sequence and not (x.open or memory.open) and script.chance(0.25):
        mask = script.input((x.shape[0], memory.shape[0]), ("flags",), dtype="bool")
    code = call(layer, x, memory, attention_mask=mask, use_causal_mask=causal)
    if is_sequence and script.chance(0.1):
        code = call(
            layer, x, memory, attention_mask=mask, use_causal_mask=causal, return_attention_scores=True
        )
        code = call("parts.WithScores()", Code(f"list({code})"))
    return script.value(code, x.shape, x.masked, x.open)
