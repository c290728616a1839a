#include "nn/halving.h"

#include <cmath>
#include <iomanip>
#include <queue>

#include "base/error.h"
#include "base/half.h"
#include "nn/calibration.h"
#include "nn/float_survey.h"
#include "nn/half_emulation.h"
#include "nn/inference.h"

namespace wootz::nn {
namespace {

// To round a smaller constant would save next to nothing.
constexpr int64_t kLeastRoundedCount = 65;

// A search for drift halves groups of layers so many times, at two runs each. Then it keeps whole groups.
constexpr int kMostSplits = 32;

// So many searches go by the worst sample alone. If others still drift, a last one goes by all.
constexpr int kQuickSearches = 2;

enum class Treatment {
  kHalf,
  kHalfMatrices,  // It computes in float32, but its matrices are rounded: they are the file's bulk.
  kFloat32,
};

using Treatments = std::vector<Treatment>;  // By layer.

bool is_matrix(const Shape& shape) {
  return std::ranges::count_if(shape, [](int64_t size) { return size > 1; }) > 1;
}

std::string brief(double number) { return text(std::setprecision(3), number); }

std::string drift_text(double drift) { return drift < 1 ? brief(100 * drift) + '%' : "100% or more"; }

class Halver {
 public:
  explicit Halver(const Snapshot& snapshot)
      : snapshot_(snapshot),
        function_(without_training(snapshot.forward)),
        survey_(function_),
        treatments_(survey_.layers.size(), Treatment::kHalf),
        reasons_(survey_.layers.size()) {
    for (size_t i = 0; i < survey_.stored.size(); ++i) examine(i);
    for (const int layer : survey_.exact_layers)
      keep(layer, Treatment::kHalfMatrices, "its floats become sizes or ids");
    for (const std::string& name : snapshot.precision.float32_layers) {
      if (const auto found = survey_.numbers.find(name); found != survey_.numbers.end())
        keep(found->second, Treatment::kFloat32, "it was kept before");
    }
  }

  void calibrate(const std::vector<Batch>& samples) {
    const Treatments none(treatments_.size(), Treatment::kFloat32);
    Calibration::Variant original = variant(none);
    const Calibration calibration(original, samples, snapshot_.seed);
    std::vector<bool> is_weight(function_.inputs.size());
    is_weight.resize(is_weight.size() + function_.weights.size(), true);
    original.graph = peaks_of(original.graph, survey_.numbers, is_weight);
    const std::vector<float> peaks = calibration.largest(original);
    for (int layer = 0; layer < std::ssize(peaks); ++layer) {
      if (kHeadroom * peaks[layer] <= kLargestHalf || treatments_[layer] != Treatment::kHalf) continue;
      keep(layer, Treatment::kFloat32,
           text(peaks[layer] > kLargestHalf ? "it would overflow" : "it might overflow",
                ": its values reach ", brief(peaks[layer]), ", and float16 ends at ", kLargestHalf));
    }
    for (int search = 0;; ++search) {
      const std::vector<double> drifts = calibration.drifts(variant(treatments_), calibration.all());
      const auto worst = std::ranges::max_element(drifts);
      drift_ = *worst;
      if (drift_ <= kMostDrift || search > kQuickSearches) return;
      const std::vector<size_t> one = {static_cast<size_t>(worst - drifts.begin())};
      keep_drifting(calibration, search < kQuickSearches ? one : calibration.all());
    }
  }

  Halving finish() const {
    Halving result = {.snapshot = snapshot_, .drift = drift_};
    Snapshot& snapshot = result.snapshot;
    snapshot.training.reset();
    snapshot.precision = precision(treatments_);
    snapshot.forward.graph =
        std::make_shared<const ir::Graph>(with_constants_for(treatments_, *snapshot.forward.graph));
    for (size_t i = 0; i < function_.weights.size(); ++i)
      snapshot.weights[function_.weights[i]].value = value_for(treatments_, i);
    for (size_t layer = 0; layer < treatments_.size(); ++layer) {
      if (treatments_[layer] != Treatment::kHalf)
        result.kept.push_back({survey_.layers[layer], reasons_[layer]});
    }
    return result;
  }

 private:
  // Neighbouring layers, and the drift when only they are treated.
  struct Suspects {
    std::span<const int> layers;
    double drift;

    // Of two that spoil everything, the smaller is nearer to a culprit.
    bool operator<(const Suspects& other) const {
      return drift != other.drift ? drift < other.drift : layers.size() > other.layers.size();
    }
  };

  bool is_weight(size_t stored) const { return stored < function_.weights.size(); }

  const Tensor& original(size_t stored) const {
    return is_weight(stored) ? snapshot_.weights[function_.weights[stored]].value
                             : survey_.stored[stored].constant;
  }

  void keep(int layer, Treatment treatment, std::string reason) {
    if (treatments_[layer] >= treatment) return;
    treatments_[layer] = treatment;
    reasons_[layer] = std::move(reason);
  }

  void examine(size_t stored) {
    const Tensor& value = original(stored);
    const std::optional<float> spoilt = find_spoilt(value, survey_.stored[stored].fidelity);
    const bool is_rounded = !spoilt && (is_weight(stored) || value.count() >= kLeastRoundedCount);
    rounded_.push_back(is_rounded ? std::optional(rounded_to_half(value)) : std::nullopt);
    if (!spoilt) return;
    const std::string holder =
        is_weight(stored) ? text("its weight '", snapshot_.weights[function_.weights[stored]].name, "' has")
                          : "it has the constant";
    for (const int layer : survey_.stored[stored].readers)
      keep(layer, Treatment::kHalfMatrices, text(holder, ' ', brief(*spoilt), ", which float16 cannot hold"));
  }

  bool is_rounded(const Treatments& treatments, size_t stored) const {
    const Treatment most = is_matrix(original(stored).shape()) ? Treatment::kHalfMatrices : Treatment::kHalf;
    const std::set<int>& readers = survey_.stored[stored].readers;
    return rounded_[stored] && !readers.empty() &&
           std::ranges::all_of(readers, [&](int layer) { return treatments[layer] <= most; });
  }

  Tensor value_for(const Treatments& treatments, size_t stored) const {
    return is_rounded(treatments, stored) ? rounded_[stored].value_or(Tensor()) : original(stored);
  }

  // Constants that share their elements are rounded together, or not at all.
  ir::Graph with_constants_for(const Treatments& treatments, const ir::Graph& graph) const {
    std::map<std::pair<const std::byte*, int64_t>, Buffer> buffers;
    for (size_t i = function_.weights.size(); i < rounded_.size(); ++i) {
      const Buffer buffer = value_for(treatments, i).buffer();
      const auto [entry, is_new] = buffers.try_emplace({original(i).data(), original(i).count()}, buffer);
      if (!is_rounded(treatments, i)) entry->second = buffer;
    }
    return with_constants(graph, [&](const Tensor& constant) {
      const auto found = buffers.find({constant.data(), constant.count()});
      return found != buffers.end() ? Tensor(constant.dtype(), constant.shape(), found->second) : constant;
    });
  }

  Precision precision(const Treatments& treatments) const {
    Precision made = {.has_halves = true};
    for (size_t layer = 0; layer < treatments.size(); ++layer) {
      if (treatments[layer] != Treatment::kHalf) made.float32_layers.insert(survey_.layers[layer]);
    }
    return made;
  }

  Calibration::Variant variant(const Treatments& treatments) const {
    std::vector<Tensor> weights;
    std::vector<bool> marks(function_.inputs.size());
    for (size_t i = 0; i < function_.weights.size(); ++i) {
      weights.push_back(value_for(treatments, i));
      marks.push_back(is_rounded(treatments, i));
    }
    return {with_rounding(with_constants_for(treatments, *function_.graph), precision(treatments), marks),
            std::move(weights)};
  }

  // Errors of different layers add up roughly in their squares, so the group that drifts most by itself is
  // halved until it is one layer. That is kept, and so on, until the rest are within the tolerance.
  void keep_drifting(const Calibration& calibration, const std::vector<size_t>& samples) {
    const auto drift_with = [&](const Treatments& treatments) {
      return std::ranges::max(calibration.drifts(variant(treatments), samples));
    };
    const auto suspect = [&](std::span<const int> layers) {
      Treatments only(treatments_.size(), Treatment::kFloat32);
      for (const int layer : layers) only[layer] = treatments_[layer];
      return Suspects{layers, drift_with(only)};
    };
    std::vector<int> all;
    for (int layer = 0; layer < std::ssize(treatments_); ++layer) {
      if (treatments_[layer] != Treatment::kFloat32) all.push_back(layer);
    }
    std::priority_queue<Suspects> queue;
    queue.push({all, drift_});
    for (int splits = 0; !queue.empty();) {
      const Suspects worst = queue.top();
      queue.pop();
      const size_t count = worst.layers.size();
      if (count > 1 && splits++ < kMostSplits) {
        queue.push(suspect(worst.layers.first(count / 2)));
        queue.push(suspect(worst.layers.subspan(count / 2)));
        continue;
      }
      const std::string reason = text("it drifts: in float16 ",
                                      count > 1 ? text("it and ", count - 1, " beside it move") : "it moves",
                                      " an output by ", drift_text(worst.drift));
      for (const int layer : worst.layers) keep(layer, Treatment::kFloat32, reason);
      if (drift_with(treatments_) <= kMostDrift) return;
    }
  }

  const Snapshot& snapshot_;
  const Function function_;
  const FloatSurvey survey_;
  std::vector<std::optional<Tensor>> rounded_;  // For each of the survey's stored tensors, if it may be.
  Treatments treatments_;
  std::vector<std::string> reasons_;
  double drift_ = 0;
};

}  // namespace

Halving halve(const Snapshot& snapshot, const std::vector<Batch>& samples) {
  for (const Batch& batch : samples) check_arguments(snapshot.forward.inputs, batch);
  Halver halver(snapshot);
  if (!samples.empty()) halver.calibrate(samples);
  return halver.finish();
}

}  // namespace wootz::nn
