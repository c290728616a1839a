"""More than one machine is tf.distribute's job; the engine works on each side of its all-reduce."""

import json
import socket
import subprocess
import sys

import numpy as np
import tensorflow as tf
from oracle import ballast, floats, watch
from support import TIMEOUT_SECONDS, assert_same, environment

WORKER = """
import json, sys
import keras, numpy as np, tensorflow as tf, wootz

strategy = tf.distribute.MultiWorkerMirroredStrategy()
keras.utils.set_random_seed(0)
with strategy.scope():
    # The table's sparse gradient is gathered in a branch, with collectives in both its ways.
    table = keras.layers.Embedding(4, 5)
    model = keras.Sequential([keras.Input([5]), keras.layers.Dense(8, "tanh"), keras.layers.Dense(2)])
    table.build()
    variables = table.trainable_variables + model.trainable_variables
    optimizer = keras.optimizers.Adam(0.05)
    optimizer.build(variables)

def step(x):
    with tf.GradientTape() as tape:
        guess = model(x + table(tf.argmax(x[:, 1:], 1)))
        loss = tf.nn.compute_average_loss(tf.reduce_sum(tf.square(guess - tf.sin(x[:, :2])), 1))
    optimizer.apply(tape.gradient(loss, variables), variables)
    return loss

@tf.function
def train(x):
    return strategy.reduce("SUM", strategy.run(step, args=(x,)), axis=None)

shard = np.random.default_rng(strategy.cluster_resolver.task_id).normal(size=(6, 4, 5)).astype("float32")
losses = [float(train(tf.constant(x))) for x in shard]
weights = [weight.tolist() for weight in table.get_weights() + model.get_weights()]
print(json.dumps({"results": [losses, weights], "report": wootz.report()}))
"""


def free_addresses(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    addresses = [f"127.0.0.1:{listener.getsockname()[1]}" for listener in sockets]
    for listener in sockets:
        listener.close()
    return addresses


def train_on_two_workers(state):
    cluster, workers = {"worker": free_addresses(2)}, []
    try:
        for index in range(2):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            settings = environment(WOOTZ=state, TF_CONFIG=config, no_grpc_proxy="127.0.0.1")
            workers.append(
                subprocess.Popen([sys.executable, "-c", WORKER], env=settings, stdout=subprocess.PIPE)
            )
        return [json.loads(worker.communicate(timeout=TIMEOUT_SECONDS)[0]) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


def test_two_workers_end_with_the_weights_of_the_stock_run():
    stock, ours = train_on_two_workers("off"), train_on_two_workers("on")
    assert ours[0]["results"] == ours[1]["results"]
    assert_same(ours[0]["results"], stock[0]["results"])
    for worker in ours:
        busy = [program["name"] for program in worker["report"]["programs"] if program["calls"] == 6]
        assert any("dense" in name for name in busy) and any("adam" in name for name in busy), worker[
            "report"
        ]


def test_collectives_in_no_order_leave_their_graph_alone():
    """Another worker could need them in the order that a cluster rules out."""
    x = floats(3, low=1)
    options = {"group_size": 1, "group_key": 77, "ordering_token": [], "merge_op": "Add", "final_op": "Id"}
    # In a function, TensorFlow would put them in order.
    with watch() as activity, tf.Graph().as_default(), tf.compat.v1.Session() as session:
        fed = tf.compat.v1.placeholder("float32", [3])
        sums = [
            tf.raw_ops.CollectiveReduceV2(input=ballast(fed * key), instance_key=key, **options)
            for key in (1, 2)
        ]
        results = session.run([*map(ballast, sums)], {fed: x})
    np.testing.assert_allclose(results, [ballast(ballast(x * key)) for key in (1, 2)], rtol=1e-5)
    assert activity.calls == 0
    assert "in no order" in activity.left["CollectiveReduceV2"]
