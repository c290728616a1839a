#include "tensorflow/recorder.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <fstream>

#include "base/error.h"
#include "base/messages.h"
#include "runtime/gpu.h"
#include "tensorflow/dump.h"

namespace wootz::tensorflow {
namespace {

namespace fs = std::filesystem;

// An optimizer's state starts at zero, which hides faults; and only at the third call are weights that came
// twice taken from their packed or resident copy.
constexpr int kFirstCalls = 3;
constexpr size_t kMostShapes = 8;

constexpr uintmax_t kMostBytesOfCall = 2'000'000'000;  // Protocol buffers end at 2 GiB.
constexpr uintmax_t kMostBytesOfFolder = 8'000'000'000;
constexpr int64_t kMostFiles = 2000;

std::atomic<int64_t> recorders = 0;
std::atomic<bool> is_folder_full = false;

uintmax_t bytes_of(ir::Operands tensors) {
  uintmax_t bytes = 0;
  for (const Tensor& tensor : tensors) bytes += tensor.bytes();
  return bytes;
}

// All of a script's processes share the folder, so it is the folder that is measured.
void require_room(const fs::path& folder, uintmax_t bytes) {
  require(bytes <= kMostBytesOfCall, "a call's inputs and results are over 2 GB; try a smaller batch");
  uintmax_t total = bytes;
  int64_t files = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::error_code renamed;
    const uintmax_t size = entry.file_size(renamed);
    total += renamed ? 0 : size;
    ++files;
  }
  is_folder_full = files >= kMostFiles;
  require(!is_folder_full, "only ", kMostFiles, " calls are recorded, so later programs are missing too");
  require(total <= kMostBytesOfFolder, "the recorded calls would be over 8 GB");
  require(total <= fs::space(folder).available,
          "the recorded calls would take over half of the free space; set TMPDIR to a larger disk");
}

// A cluster of just this op.
NodeDef as_cluster(const NodeDef& node, ir::Operands inputs, ir::Operands outputs) {
  ClusterBuilder builder(node.name + "/cluster", {});
  std::vector<Wire> wires;
  wires.reserve(inputs.size());
  for (int i = 0; i < std::ssize(inputs); ++i) wires.push_back({{"input", i}, inputs[i].dtype()});
  builder.add(node, wires);
  for (int i = 0; i < std::ssize(outputs); ++i) builder.outside({{node.name, i}, outputs[i].dtype(), true});
  return std::move(builder).finish(node.op);
}

}  // namespace

std::unique_ptr<Recorder> Recorder::if_asked(std::string_view node_def, const std::string& title) {
  const char* folder = std::getenv("_WOOTZ_DUMP");
  return folder == nullptr ? nullptr : std::make_unique<Recorder>(folder, node_def, title);
}

Recorder::Recorder(fs::path folder, std::string_view node_def, std::string title)
    : folder_(std::move(folder)), node_def_(node_def), title_(std::move(title)), number_(recorders++) {}

void Recorder::note(settings::Device device, ir::Operands inputs, ir::Operands outputs) noexcept {
  try {
    std::unique_lock lock(mutex_);
    if (outputs.empty() || has_failed_ || is_folder_full || !is_news(device, inputs)) return;
    const std::string stem = text(getpid(), '-', number_, '-', on_cpu_.calls + on_gpu_.calls - 1);
    lock.unlock();
    try {
      record(stem, device, inputs, outputs);
    } catch (const std::exception& error) {
      std::error_code absent;
      fs::remove(folder_ / (stem + ".part"), absent);
      if (!(std::ofstream(folder_ / (stem + ".txt")) << title_ << '\n' << error.what() << std::flush))
        messages::warn(text("a call of ", title_, " was not recorded: ", error.what()));
      lock.lock();
      has_failed_ = true;
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): with no memory even for a note, the script still goes on.
  }
}

bool Recorder::is_news(settings::Device device, ir::Operands inputs) {
  History& history = device == settings::Device::kGpu ? on_gpu_ : on_cpu_;
  if (history.shapes.size() == kMostShapes) return false;
  std::vector<int64_t> shapes;
  for (const Tensor& input : inputs) {
    shapes.push_back(input.shape().rank());
    shapes.insert(shapes.end(), input.shape().begin(), input.shape().end());
  }
  if (!history.shapes.insert(std::move(shapes)).second && history.calls >= kFirstCalls) return false;
  ++history.calls;
  return true;
}

void Recorder::record(const std::string& stem, settings::Device device, ir::Operands inputs,
                      ir::Operands outputs) const {
  require_room(folder_, node_def_.size() + bytes_of(inputs) + bytes_of(outputs));
  // They stay on the GPU as well, so the next call runs as it would have.
  runtime::gpu::fetch(inputs);
  runtime::gpu::fetch(outputs);
  const NodeDef node = NodeDef::parse(node_def_);
  const fs::path part = folder_ / (stem + ".part");
  Dump::write(part, node.op == kClusterOp ? node : as_cluster(node, inputs, outputs), device, inputs,
              outputs);
  fs::rename(part, folder_ / (stem + ".pb"));
}

}  // namespace wootz::tensorflow
