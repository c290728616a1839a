#include "nn/calibration.h"

#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/machine.h"
#include "nn/predictor.h"
#include "passes/passes.h"
#include "runtime/device.h"

namespace wootz::nn {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Of the finite floats.
double mean_square(const Tensor& tensor) {
  if (tensor.dtype() != DType::kFloat32 || tensor.count() == 0) return 0;
  double sum = 0;
  for (const double value : tensor.values<float>()) sum += std::isfinite(value) ? value * value : 0;
  return sum / static_cast<double>(tensor.count());
}

double drift_of(const Tensor& found, const Tensor& expected, double usual_square) {
  if (found.shape() != expected.shape()) return kInfinity;
  if (found == expected) return 0;
  if (expected.dtype() != DType::kFloat32) {
    double unequal = 0;
    for (int64_t i = 0; i < expected.count(); ++i) unequal += found.number(i) != expected.number(i) ? 1 : 0;
    return unequal / static_cast<double>(expected.count());
  }
  double error_squares = 0;
  for (int64_t i = 0; i < expected.count(); ++i) {
    const double x = found.data<float>()[i];
    const double y = expected.data<float>()[i];
    if (std::isfinite(x) != std::isfinite(y)) return kInfinity;
    if (std::isfinite(y)) error_squares += (x - y) * (x - y);
  }
  const double squares =
      std::max(mean_square(expected), usual_square) * static_cast<double>(expected.count());
  return error_squares == 0 ? 0 : std::sqrt(error_squares / squares);
}

}  // namespace

Calibration::Calibration(const Variant& original, const std::vector<Batch>& samples, uint64_t seed)
    : samples_(samples), seed_(seed_of_run(seed, -1)), all_(samples.size()) {
  std::iota(all_.begin(), all_.end(), 0);
  run(original, all_, [&](size_t, const std::vector<Tensor>& outputs) { expected_.push_back(outputs); });
  for (size_t i = 0; i < original.graph.outputs().size(); ++i) {
    std::vector<double> squares(expected_.size());
    for (const size_t sample : all_) squares[sample] = mean_square(expected_[sample][i]);
    std::ranges::sort(squares);
    usual_squares_.push_back(squares[(squares.size() - 1) / 2]);
  }
}

std::vector<float> Calibration::largest(const Variant& variant) const {
  std::vector<float> found;
  run(variant, all_, [&](size_t, const std::vector<Tensor>& outputs) {
    found.resize(outputs[0].count());
    for (size_t i = 0; i < found.size(); ++i) found[i] = std::max(found[i], outputs[0].data<float>()[i]);
  });
  return found;
}

std::vector<double> Calibration::drifts(const Variant& variant, const std::vector<size_t>& chosen) const {
  std::vector<double> found, shares;  // Of the floats, and of the other outputs.
  try {
    run(variant, chosen, [&](size_t sample, const std::vector<Tensor>& outputs) {
      found.push_back(0);
      shares.push_back(0);
      for (size_t i = 0; i < outputs.size(); ++i) {
        double& most = outputs[i].dtype() == DType::kFloat32 ? found.back() : shares.back();
        most = std::max(most, drift_of(outputs[i], expected_[sample][i], usual_squares_[i]));
      }
    });
  } catch (const Error& error) {  // Rounding can push a value out of its range.
    if (error.code() != ErrorCode::kInvalidArgument) throw;
  }
  // Among many rows, some are near a tie, and one of those is a large share of its own batch.
  const double overall =
      std::accumulate(shares.begin(), shares.end(), 0.0) / static_cast<double>(chosen.size());
  for (size_t i = 0; i < shares.size(); ++i) found[i] = std::max(found[i], std::min(shares[i], overall));
  found.resize(chosen.size(), kInfinity);
  return found;
}

// Not as a Computation, which would give each variant a row in the report.
void Calibration::run(const Variant& variant, const std::vector<size_t>& chosen,
                      FunctionRef<void(size_t, const std::vector<Tensor>&)> take) const {
  const FlushDenormals flush;
  const std::vector<bool> is_static = passes::find_static_inputs(variant.graph);
  const auto share_program = [&](const Batch& a, const Batch& b) {
    for (size_t i = 0; i < a.size(); ++i) {
      if (is_static[i] ? a[i] != b[i] : a[i].shape() != b[i].shape()) return false;
    }
    return true;
  };
  const auto pool = std::make_shared<runtime::BufferPool>();
  std::optional<runtime::Program> program;
  for (size_t i = 0; i < chosen.size(); ++i) {
    std::vector<Tensor> inputs = samples_[chosen[i]];
    inputs.insert(inputs.end(), variant.weights.begin(), variant.weights.end());
    inputs.push_back(seed_);
    if (!program || !share_program(samples_[chosen[i]], samples_[chosen[i - 1]]))
      program.emplace(passes::specialize(variant.graph, inputs), runtime::cpu_backend(),
                      std::vector<bool>(inputs.size()));
    Store store;
    take(chosen[i], program->run(inputs, store, *pool));
  }
}

}  // namespace wootz::nn
