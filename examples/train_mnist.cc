// Trains a small convolutional net on handwritten digits, tests it, and saves it.
//
//   train_mnist FOLDER MODEL.wootz [EPOCHS]
//
// The folder has MNIST's four files, such as train-images-idx3-ubyte.gz.

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <wootz/wootz.hpp>

#include "mnist.hpp"

namespace {

constexpr int64_t kBatch = 128;

wootz::Model build_model(int64_t steps) {
  const wootz::Graph graph(1);
  const wootz::Value images = graph.input("images", {WOOTZ_ANY, mnist::kSide, mnist::kSide, 1});
  const wootz::Value labels = graph.input("labels", {WOOTZ_ANY}, WOOTZ_INT32);

  wootz::Value x = pool(WOOTZ_MAX, conv(images, 32, 3, WOOTZ_RELU));
  x = pool(WOOTZ_MAX, conv(x, 64, 3, WOOTZ_RELU));
  const wootz::Value logits = dense(dropout(flatten(x), 0.5), mnist::kClasses);

  wootz::Optimizer optimizer = wootz::adam(4e-3);
  optimizer.schedule = WOOTZ_COSINE_DECAY;
  optimizer.decay_steps = steps;
  optimizer.decay_factor = 0;

  wootz::Model model({images}, {softmax(logits)});
  model.compile({images, labels}, loss(WOOTZ_CROSS_ENTROPY, logits, labels), optimizer);
  return model;
}

// The images and the labels of the batch that starts at `order[first]`.
wootz::Tensors batch_of(const mnist::Digits& digits, const std::vector<int64_t>& order, int64_t first) {
  const int64_t size = std::min(kBatch, digits.count() - first);
  const auto images = wootz::Tensor::zeros({size, mnist::kSide, mnist::kSide, 1});
  const auto labels = wootz::Tensor::zeros({size}, WOOTZ_INT32);
  for (int64_t row = 0; row < size; ++row) {
    digits.copy_image(order[first + row], images.data() + row * mnist::kPixels);
    labels.data<int32_t>()[row] = digits.labels[order[first + row]];
  }
  return {images, labels};
}

std::vector<int64_t> in_order(const mnist::Digits& digits) {
  std::vector<int64_t> order(digits.count());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

wootz::Model train(const mnist::Digits& digits, int epochs) {
  const int64_t steps = (digits.count() + kBatch - 1) / kBatch;
  wootz::Model model = build_model(steps * epochs);
  std::vector<int64_t> order = in_order(digits);
  std::mt19937 generator(1);
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    std::shuffle(order.begin(), order.end(), generator);
    double total = 0;
    for (int64_t step = 0; step < steps; ++step) total += model.train(batch_of(digits, order, step * kBatch));
    std::printf("epoch %d: loss %.4f\n", epoch, total / static_cast<double>(steps));
  }
  return model;
}

void test(const wootz::Model& model, const mnist::Digits& digits) {
  const std::vector<int64_t> order = in_order(digits);
  double right = 0, confidence = 0;
  for (int64_t first = 0; first < digits.count(); first += kBatch) {
    const wootz::Tensor probabilities = model.predict({batch_of(digits, order, first)[0]})[0];
    for (int64_t row = 0; row < probabilities.shape()[0]; ++row) {
      const float* classes = probabilities.data() + row * mnist::kClasses;
      const float* best = std::max_element(classes, classes + mnist::kClasses);
      right += best - classes == digits.labels[first + row] ? 1 : 0;
      confidence += *best;
    }
  }
  const auto count = static_cast<double>(digits.count());
  std::printf("test accuracy: %.4f\nmean confidence: %.7f\n", right / count, confidence / count);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 4) throw std::invalid_argument("usage: train_mnist FOLDER MODEL.wootz [EPOCHS]");
  const int epochs = argc > 3 ? std::stoi(argv[3]) : 3;
  if (epochs < 1) throw std::invalid_argument("EPOCHS must be at least 1");
  const mnist::Digits held_out = mnist::read(argv[1], "t10k");

  const wootz::Model model = train(mnist::read(argv[1], "train"), epochs);
  model.save(argv[2]);
  test(model, held_out);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
