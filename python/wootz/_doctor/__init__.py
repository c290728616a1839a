"""The checks of `wootz doctor`.

They are for machines on which things crash or hang. So this process loads neither the engine, numpy, a driver
nor TensorFlow: whatever needs one of those is a probe, in `child`.
"""
