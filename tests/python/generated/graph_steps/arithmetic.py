"""Element-wise ops, and some that Wootz leaves to TensorFlow."""

import tensorflow as tf
from graph_draft import ANY, FLOAT, INTEGER, NUMBER, step

raw = tf.raw_ops

EVERYWHERE = """Abs Asinh Atan Ceil Cos Cosh Erf Erfc Exp Expm1 Floor Neg Rint Round Sigmoid Sign Sin Sinh
Square Tan Tanh"""
POSITIVE = "Inv Log Log1p Reciprocal Rsqrt Sqrt"
ACTIVATIONS = [
    *(tf.nn.relu, tf.nn.relu, tf.nn.relu6, tf.nn.elu, tf.nn.selu, tf.nn.softplus, tf.nn.softsign, tf.tanh),
    *(tf.sigmoid, tf.nn.gelu, tf.nn.silu, tf.nn.leaky_relu),
    lambda x: tf.nn.leaky_relu(x, 1.5),
    lambda x: tf.nn.gelu(x, approximate=True),
    lambda x: x * tf.sigmoid(x),
    lambda x: x * tf.tanh(tf.nn.softplus(x)),
]


def op(draft, names):
    return getattr(raw, draft.choice(names.split()))


def within(draft, x, confine):
    """Mostly keeps an operand inside the op's domain, since NaN hides all that follows."""
    return x if draft.chance(0.15 if draft.traits.numbers == "smooth" else 0.5) else confine(x)


def positive(x):
    return tf.abs(x) + 0.25


@step(5)
def function(draft):
    return op(draft, EVERYWHERE)(x=draft.pick(FLOAT))


@step(3)
def partial_function(draft):
    names, confine = draft.choices(
        [(POSITIVE, positive), ("Acos Asin Atanh", tf.nn.softsign), ("Acosh", lambda x: x * x + 1.5)],
        [6, 3, 1],
    )[0]
    return op(draft, names)(x=within(draft, draft.pick(FLOAT), confine))


@step(4)
def activation(draft):
    return draft.choice(ACTIVATIONS)(draft.pick(FLOAT))


@step()
def integer_function(draft):
    return draft.one_of(tf.abs, tf.negative, tf.sign, tf.square, tf.nn.relu, tf.nn.relu6)(draft.pick(INTEGER))


def pair(draft, dtypes):
    x = draft.pick(dtypes)
    return draft.sample([x, draft.broadcasting(x)], 2)


@step(10)
def combine(draft):
    x, y = pair(draft, NUMBER)
    return op(draft, "Add AddV2 AddV2 Sub Sub Mul Mul Mul Maximum Minimum SquaredDifference")(x=x, y=y)


@step(3)
def with_number(draft):
    x = draft.pick(NUMBER)
    number = tf.constant(
        draft.one_of(0, 1, -1, 2, 3, *([0.5, -0.5, 0.1] if x.dtype.is_floating else [])), x.dtype
    )
    x, y = draft.sample([x, number], 2)
    names = "AddV2 Sub Mul Maximum Minimum" + (" RealDiv Pow" if x.dtype.is_floating else "")
    return op(draft, names)(x=x, y=y)


@step(3)
def divide(draft):
    x, y = pair(draft, FLOAT)
    divide = op(draft, "Div RealDiv FloorDiv DivNoNan MulNoNan Xdivy Xlogy Xlog1py")
    return divide(x=x, y=within(draft, y, positive))


@step()
def power_or_angle(draft):
    x, y = pair(draft, FLOAT)
    return tf.atan2(x, y) if draft.chance(0.4) else tf.pow(within(draft, x, positive), y)


@step(2)
def integer_pair(draft):
    x, y = pair(draft, INTEGER)
    if draft.chance(0.3):
        return op(draft, "BitwiseAnd BitwiseOr")(x=x, y=y)
    divisor = y if draft.traits.has_mistake else tf.where(tf.equal(y, 0), tf.constant(-1, y.dtype), y)
    return op(draft, "FloorDiv FloorMod")(x=x, y=divisor)


@step()
def add_many(draft):
    x = draft.pick(NUMBER)
    return tf.add_n([x, *(draft.like(x) for _ in range(draft.randint(1, 4)))])


@step(3)
def compare(draft):
    x, y = pair(draft, ANY)
    if x.dtype == tf.bool or draft.chance(0.3):
        return op(draft, "Equal NotEqual")(x=x, y=y)
    return op(draft, "Less LessEqual Greater GreaterEqual")(x=x, y=y)


@step()
def classify(draft):
    return op(draft, "IsFinite IsInf IsNan")(x=draft.pick(FLOAT))


@step()
def logic(draft):
    x, y = pair(draft, ["bool"])
    return op(draft, "LogicalAnd LogicalOr")(x=draft.one_of(tf.identity, tf.logical_not)(x), y=y)


@step(3)
def mask(draft):
    x = draft.pick()
    if draft.chance(0.75):
        return tf.where(draft.broadcasting(x, "bool"), *draft.sample([x, draft.broadcasting(x)], 2))
    rows = [] if draft.is_resized(x) else x.shape.as_list()[: draft.one_of(0, 1, 9)]
    return raw.Select(condition=draft.shaped("bool", rows), x=x, y=draft.like(x))


@step(3)
def cast(draft):
    x = draft.pick()
    return (
        tf.bitcast(x, "int32")
        if x.dtype.is_floating and draft.chance(0.05)
        else tf.cast(x, draft.choice(ANY))
    )


@step()
def hand_on(draft):
    x = draft.pick()
    return draft.one_of(
        tf.identity,
        tf.stop_gradient,
        tf.zeros_like,
        lambda x: raw.OnesLike(x=x),
        lambda x: raw.Snapshot(input=x),
        lambda x: raw.PreventGradient(input=x),
        lambda x: tf.identity_n([x, draft.pick()]),
        lambda x: tf.ensure_shape(x, x.shape),
    )(x)


@step()
def draw(draft):
    x, seed = draft.pick(FLOAT), draft.shaped(draft.index_type(), [2])
    noise = draft.one_of(tf.random.stateless_uniform, tf.random.stateless_normal)(tf.shape(x), seed)
    return x + noise if draft.chance(0.5) else tf.where(noise > 0.25, x / 0.75, 0.0)


@step(3)
def declined(draft):
    return draft.one_of(
        lambda x: tf.math.lgamma(positive(x)),
        lambda x: tf.math.floormod(x, 1.5),
        lambda x: tf.cast(tf.cast(x, "float64") * 3, "float32"),
        lambda x: tf.math.bessel_i0e(x),
        lambda x: tf.roll(x, 1, draft.axis(x)),
    )(draft.pick(FLOAT))
