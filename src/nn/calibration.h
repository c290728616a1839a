#pragma once

#include "base/function_ref.h"
#include "nn/halving.h"

namespace wootz::nn {

// Runs variants of a function on sample inputs. It keeps only the outputs of the original.
class Calibration {
 public:
  // A graph with the function's inputs, and the weights that it takes.
  struct Variant {
    ir::Graph graph;
    std::vector<Tensor> weights;
  };

  // There must be a sample.
  Calibration(const Variant& original, const std::vector<Batch>& samples, uint64_t seed);

  // The numbers of all the samples.
  const std::vector<size_t>& all() const { return all_; }

  // For a variant that gives one vector: the largest of each entry, over all the samples.
  std::vector<float> largest(const Variant& variant) const;

  // For each of the `chosen` samples, the most by which an output differs from the original's. For floats
  // that is relative to the norm, or to its usual one if that is more. For others it is the share of
  // elements, but at most that of all the samples together. It is infinite if the variant fails.
  std::vector<double> drifts(const Variant& variant, const std::vector<size_t>& chosen) const;

 private:
  void run(const Variant& variant, const std::vector<size_t>& chosen,
           FunctionRef<void(size_t sample, const std::vector<Tensor>& outputs)> take) const;

  const std::vector<Batch>& samples_;
  const Tensor seed_;
  std::vector<size_t> all_;
  std::vector<std::vector<Tensor>> expected_;
  std::vector<double> usual_squares_;  // For each output, the median over the samples of its mean square.
};

}  // namespace wootz::nn
