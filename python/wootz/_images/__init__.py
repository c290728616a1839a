"""Training classifiers and detectors from folders of images. `wootz.images` is its public face."""
