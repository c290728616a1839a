import enum
from collections.abc import Sequence
from typing import Any

import numpy.typing

ANY: int = -1

KEEP: int = -2

MAX_RANK: int = 8

class Device(enum.Enum):
    auto = 0

    cpu = 1

    gpu = 2

class DType(enum.Enum):
    float32 = 0

    int32 = 1

    int64 = 2

    bool = 3

class Unary(enum.Enum):
    negate = 0

    abs = 1

    sign = 2

    sqrt = 3

    exp = 4

    expm1 = 5

    log = 6

    log1p = 7

    erf = 8

    sin = 9

    cos = 10

    atan = 11

    floor = 12

    ceil = 13

    round = 14

    logical_not = 15

    softmax = 16

    log_softmax = 17

    stop_gradient = 18

class Binary(enum.Enum):
    add = 0

    subtract = 1

    multiply = 2

    divide = 3

    power = 4

    maximum = 5

    minimum = 6

    equal = 7

    not_equal = 8

    less = 9

    less_equal = 10

    greater = 11

    greater_equal = 12

    logical_and = 13

    logical_or = 14

    matmul = 15

class Activation(enum.Enum):
    linear = 0

    tanh = 1

    sigmoid = 2

    relu = 3

    relu6 = 4

    leaky_relu = 5

    hard_sigmoid = 6

    elu = 7

    selu = 8

    softsign = 9

    softplus = 10

    silu = 11

    gelu = 12

    mish = 13

class Reduction(enum.Enum):
    sum = 0

    mean = 1

    max = 2

    min = 3

class Interpolation(enum.Enum):
    nearest = 0

    bilinear = 1

class Distribution(enum.Enum):
    uniform = 0

    normal = 1

class Padding(enum.Enum):
    valid = 0

    same = 1

    symmetric = 2

class Cell(enum.Enum):
    simple_rnn = 0

    gru = 1

    lstm = 2

class Direction(enum.Enum):
    forward = 0

    backward = 1

    bidirectional = 2

class Loss(enum.Enum):
    squared_error = 0

    absolute_error = 1

    huber = 2

    cross_entropy = 3

    binary_cross_entropy = 4

class Method(enum.Enum):
    sgd = 0

    adam = 1

    adamw = 2

    rmsprop = 3

class Schedule(enum.Enum):
    constant = 0

    exponential = 1

    staircase = 2

    linear = 3

    cosine = 4

class Role(enum.Enum):
    inputs = 0

    outputs = 1

    weights = 2

    loss_inputs = 3

class Value:
    def dtype(self) -> DType: ...
    def shape(self) -> list[int]: ...
    def constant(self, arg: numpy.typing.NDArray[Any], /) -> Value: ...

class Graph:
    def __init__(self, seed: int) -> None: ...
    def input(self, name: str, shape: Sequence[int], dtype: DType) -> Value: ...
    def weight(self, name: str, initial: numpy.typing.NDArray[Any]) -> Value: ...
    def constant(self, arg: numpy.typing.NDArray[Any], /) -> Value: ...

def scalar(arg0: Value, arg1: float, /) -> Value: ...
def unary(arg0: Unary, arg1: Value, /) -> Value: ...
def binary(arg0: Binary, arg1: Value, arg2: Value, /) -> Value: ...
def activate(arg0: Value, arg1: Activation, /) -> Value: ...
def where(arg0: Value, arg1: Value, arg2: Value, /) -> Value: ...
def cast(arg0: Value, arg1: DType, /) -> Value: ...
def einsum(equation: str, a: Value, b: Value | None) -> Value: ...
def reduce(arg0: Reduction, arg1: Value, arg2: Sequence[int], arg3: bool, /) -> Value: ...
def argmax(x: Value, axis: int) -> Value: ...
def cumsum(x: Value, axis: int) -> Value: ...
def reshape(arg0: Value, arg1: Sequence[int], /) -> Value: ...
def transpose(arg0: Value, arg1: Sequence[int], /) -> Value: ...
def broadcast(arg0: Value, arg1: Sequence[int], /) -> Value: ...
def concat(parts: Sequence[Value], axis: int) -> Value: ...
def slice(x: Value, axis: int, start: int, stop: int, step: int) -> Value: ...
def pad(x: Value, before: Sequence[int], after: Sequence[int], fill: float) -> Value: ...
def gather(x: Value, ids: Value, axis: int) -> Value: ...
def one_hot(ids: Value, classes: int) -> Value: ...
def resize(images: Value, height: int, width: int, interpolation: Interpolation) -> Value: ...
def random(arg0: Distribution, arg1: Value, /) -> Value: ...
def gradients(arg0: Value, arg1: Sequence[Value], /) -> list[Value]: ...

class RecurrentOptions:
    def __init__(
        self,
        cell: Cell,
        units: int,
        direction: Direction,
        activation: Activation,
        gate_activation: Activation,
        dropout: float,
        recurrent_dropout: float,
        sequences: bool,
    ) -> None: ...

def dense(x: Value, units: int, activation: Activation, name: str, bias: bool) -> Value: ...
def embedding(ids: Value, vocabulary: int, size: int, name: str) -> Value: ...
def dropout(x: Value, rate: float) -> Value: ...
def batch_norm(x: Value, name: str, momentum: float, epsilon: float) -> Value: ...
def layer_norm(x: Value, name: str, epsilon: float) -> Value: ...
def group_norm(x: Value, groups: int, name: str, epsilon: float) -> Value: ...
def conv(
    x: Value,
    filters: int,
    size: Sequence[int],
    activation: Activation,
    strides: Sequence[int],
    padding: Padding,
    dilations: Sequence[int],
    groups: int,
    bias: bool,
    transposed: bool,
    name: str,
) -> Value: ...
def pool(
    arg0: Reduction, arg1: Value, arg2: Sequence[int], arg3: Sequence[int], arg4: Padding, /
) -> Value: ...
def attention(
    x: Value,
    heads: int,
    head_size: int,
    causal: bool,
    dropout: float,
    context: Value | None,
    mask: Value | None,
    name: str,
) -> Value: ...
def recurrent(
    options: RecurrentOptions, x: Value, mask: Value | None, h: Value | None, c: Value | None, name: str
) -> tuple[Value, Value, Value | None]: ...
def loss(arg0: Loss, arg1: Value, arg2: Value, /) -> Value: ...

class Optimizer:
    @staticmethod
    def defaults(method: Method, learning_rate: float) -> Optimizer: ...
    @property
    def momentum(self) -> float: ...
    @momentum.setter
    def momentum(self, arg: float, /) -> None: ...
    @property
    def rho(self) -> float: ...
    @rho.setter
    def rho(self, arg: float, /) -> None: ...
    @property
    def epsilon(self) -> float: ...
    @epsilon.setter
    def epsilon(self, arg: float, /) -> None: ...
    @property
    def weight_decay(self) -> float: ...
    @weight_decay.setter
    def weight_decay(self, arg: float, /) -> None: ...
    @property
    def nesterov(self) -> bool: ...
    @nesterov.setter
    def nesterov(self, arg: bool, /) -> None: ...
    @property
    def clip_value(self) -> float: ...
    @clip_value.setter
    def clip_value(self, arg: float, /) -> None: ...
    @property
    def clip_norm(self) -> float: ...
    @clip_norm.setter
    def clip_norm(self, arg: float, /) -> None: ...
    @property
    def schedule(self) -> Schedule: ...
    @schedule.setter
    def schedule(self, arg: Schedule, /) -> None: ...
    @property
    def warmup_steps(self) -> int: ...
    @warmup_steps.setter
    def warmup_steps(self, arg: int, /) -> None: ...
    @property
    def decay_steps(self) -> int: ...
    @decay_steps.setter
    def decay_steps(self, arg: int, /) -> None: ...
    @property
    def decay_factor(self) -> float: ...
    @decay_factor.setter
    def decay_factor(self, arg: float, /) -> None: ...

class Future:
    def is_ready(self) -> bool: ...
    def wait(self) -> list[numpy.typing.NDArray[Any]]: ...

class Info:
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> DType: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def frozen(self) -> bool: ...

class Model:
    def __init__(
        self, inputs: Sequence[Value], outputs: Sequence[Value], device: Device, output_names: Sequence[str]
    ) -> None: ...
    @staticmethod
    def load(arg0: bytes, arg1: Device, /) -> Model: ...
    def save(self, arg0: bytes, arg1: bool, /) -> None: ...
    @staticmethod
    def import_traced(
        graph_def: bytes, weights: Sequence[numpy.typing.NDArray[Any]], device: Device
    ) -> Model: ...
    def layers(self, inputs: Sequence[numpy.typing.NDArray[Any]] | None) -> list[tuple[str, float, str]]: ...
    def predict(self, arg: Sequence[numpy.typing.NDArray[Any]], /) -> list[numpy.typing.NDArray[Any]]: ...
    def predict_async(self, arg: Sequence[numpy.typing.NDArray[Any]], /) -> Future: ...
    def call(self, inputs: Sequence[Value], name: str) -> list[Value]: ...
    def device(self) -> Device: ...
    def compile(self, arg0: Sequence[Value], arg1: Value, arg2: Optimizer, /) -> None: ...
    def train(self, arg: Sequence[numpy.typing.NDArray[Any]], /) -> float: ...
    def evaluate(self, arg: Sequence[numpy.typing.NDArray[Any]], /) -> float: ...
    def set_learning_rate(self, learning_rate: float) -> None: ...
    def steps(self) -> int: ...
    def infos(self, arg: Role, /) -> list[Info]: ...
    def weight(self, name: str) -> numpy.typing.NDArray[Any]: ...
    def set_weight(self, name: str, value: numpy.typing.NDArray[Any]) -> None: ...
    def freeze(self, name: str, frozen: bool) -> None: ...
    def metadata(self, key: str) -> str | None: ...
    def set_metadata(self, key: str, text: str | None) -> None: ...

def gpu_name() -> str | None: ...
def halve(
    arg0: Model, arg1: Sequence[numpy.typing.NDArray[Any]], arg2: int, /
) -> tuple[Model, list[tuple[str, str]], float]: ...
def widen(arg: Model, /) -> Model: ...
def float32_layers(arg: Model, /) -> list[tuple[str, str]] | None: ...
def recurrent_forward(
    options: RecurrentOptions,
    operands: Sequence[numpy.typing.NDArray[Any] | None],
    results: Sequence[numpy.typing.NDArray[Any] | None],
    mask: numpy.typing.NDArray[Any] | None,
    device: Device,
) -> None: ...
def recurrent_backward(
    options: RecurrentOptions,
    operands: Sequence[numpy.typing.NDArray[Any] | None],
    result_gradients: Sequence[numpy.typing.NDArray[Any] | None],
    gradients: Sequence[numpy.typing.NDArray[Any] | None],
    mask: numpy.typing.NDArray[Any] | None,
    device: Device,
) -> None: ...
def matmul(
    arg0: numpy.typing.NDArray[Any], arg1: numpy.typing.NDArray[Any], arg2: numpy.typing.NDArray[Any], /
) -> None: ...
def solve(
    arg0: numpy.typing.NDArray[Any], arg1: numpy.typing.NDArray[Any], arg2: numpy.typing.NDArray[Any], /
) -> None: ...
def lstsq(
    arg0: numpy.typing.NDArray[Any], arg1: numpy.typing.NDArray[Any], arg2: numpy.typing.NDArray[Any], /
) -> None: ...
def cholesky(arg0: numpy.typing.NDArray[Any], arg1: numpy.typing.NDArray[Any], /) -> None: ...
def register_op(
    name: str,
    input_dtypes: Sequence[DType],
    output_dtypes: Sequence[DType],
    shapes: object,
    compute: object,
    gradient: object | None,
    spirv: bytes,
) -> None: ...
def custom(arg0: str, arg1: Sequence[Value], arg2: int, /) -> list[Value]: ...
