// What a .wootz file can hold, and what becomes of one that is hostile.

#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <set>

#include "base/half.h"
#include "formats/checksum.h"
#include "formats/files.h"
#include "formats/model_coding.h"
#include "formats/op_table.h"
#include "formats/schema.h"
#include "formats/wootz_file.h"
#include "fuzzer.h"
#include "ir/ops/activation.h"
#include "ir/ops/control.h"
#include "ir/ops/elementwise.h"
#include "ir/ops/list.h"
#include "ir/printer.h"
#include "ir/term.h"
#include "nn/half_emulation.h"
#include "nn/half_tensors.h"
#include "nn/halving.h"
#include "nn/model.h"

namespace wootz::formats {
namespace {

using namespace ir;
using Kind = AttributeRule::Kind;
using testing::HasSubstr;

const std::string kSource = WOOTZ_SOURCE_DIR;

std::string content_of(const std::string& path) {
  InputFile file(path);
  return file.read(file.size());
}

// A file, apart. It is put together with the lengths and checksums that its parts need.
struct Parts {
  static Parts of(const std::string& file) {
    Header header{};
    std::memcpy(&header, file.data(), sizeof header);
    return {file.substr(sizeof header, header.description_bytes),
            file.substr(file.size() - header.data_bytes)};
  }

  nn::Snapshot load() const {
    Header header{{}, kVersion, checksum(description), description.size(), data.size(), checksum(data)};
    std::ranges::copy(kMagic, header.magic.begin());
    const std::string_view bytes = {reinterpret_cast<const char*>(&header), sizeof header};
    header.header_checksum = checksum(bytes.substr(0, sizeof header - 4));
    const std::string path = text(testing::TempDir(), "wootz-parts-", getpid());
    const std::unique_ptr<const char, int (*)(const char*)> remover(path.c_str(), unlink);
    std::ofstream(path, std::ios::binary) << bytes << description << data;
    return read_wootz(path);
  }

  std::string refusal(ErrorCode code = ErrorCode::kBadFile) const {
    try {
      load();
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), code) << error.what();
      return error.what();
    }
    return "(it loads)";
  }

  std::string description, data = {};
};

// Of a graph from x and the seed.
nn::Snapshot snapshot_of(const Region& graph) {
  nn::Snapshot snapshot{.forward = {graph, {{"x", DType::kFloat32, {nn::kAny, 2}}}}};
  for (const Value output : graph->outputs())
    snapshot.forward.outputs.push_back({text('y', snapshot.forward.outputs.size()), graph->dtype(output)});
  return snapshot;
}

Region region(const DTypes& dtypes, FunctionRef<Values(Builder&, const Values&)> recipe) {
  Builder builder(Graph::Kind::kGeneric);
  Values inputs;
  for (const DType dtype : dtypes) inputs.push_back(builder.input({dtype}));
  const Values outputs = recipe(builder, inputs);
  return std::make_shared<const Graph>(std::move(builder).finish(outputs));
}

const DTypes kArguments = {DType::kFloat32, DType::kInt64};

std::vector<Tensor> run(const nn::Snapshot& snapshot) {
  return nn::Model(snapshot, settings::Device::kCpu).predict({Tensor::of<float>({3, 2}, {1, 2, 3, 4, 5, 6})});
}

TEST(Format, HasTheStandardChecksum) {
  EXPECT_EQ(checksum("123456789"), 0xe3069283);
  EXPECT_EQ(checksum("3456789", checksum("12")), 0xe3069283);
}

TEST(Format, HasEveryOpThatAGenericGraphMayHold) {
  // What only lowering and the passes make.
  std::set<std::string> accounted = {"kAlias",
                                     "kAttention",
                                     "kConvolution",
                                     "kConvolutionToFilter",
                                     "kConvolutionToInput",
                                     "kElementwise",
                                     "kEmbed",
                                     "kFused",
                                     "kGemm",
                                     "kJoin",
                                     "kLocateExtreme",
                                     "kPhiloxUniform",
                                     "kRankRows",
                                     "kReduceMiddle",
                                     "kResample",
                                     "kScanLoop",
                                     "kScanMiddle",
                                     "kScatterAdd",
                                     "kSpreadAverage",
                                     "kTake",
                                     "kWindow"};
  const size_t fixed_only = accounted.size();
  for (const OpRule& rule : Vocabulary::get().ops) {
    std::string name = "k";
    for (char before = '_'; const char letter : rule.op->name) {
      if (letter != '_') name += before == '_' ? static_cast<char>(std::toupper(letter)) : letter;
      before = letter;
    }
    accounted.insert(name);
  }
  EXPECT_EQ(accounted.size(), fixed_only + Vocabulary::get().ops.size());
  std::set<std::string> declared;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(kSource + "/src")) {
    if (entry.path().extension() != ".h") continue;
    const std::string header = content_of(entry.path());
    for (const std::string_view lead : {"extern const Op ", "extern const ir::Op "}) {
      for (size_t at = 0; (at = header.find(lead, at)) != std::string::npos;) {
        at += lead.size();
        declared.insert(header.substr(at, header.find(';', at) - at));
      }
    }
  }
  EXPECT_THAT(accounted, testing::ContainerEq(declared)) << "src/formats/op_table.cc needs a row for each op";
}

// Which also pins the names: what the manual lists is in users' files, and may never change or go.
TEST(Format, HasTheVocabularyThatTheManualLists) {
  const Vocabulary& all = Vocabulary::get();
  std::map<std::string, std::string> ops_by_attributes;
  for (const OpRule& rule : all.ops) {
    std::string attributes;
    for (const AttributeRule& attribute : rule.attributes)
      attributes +=
          text(attributes.empty() ? " `" : ", `", attribute.name, attribute.is_optional ? "`?" : "`");
    std::string& ops = ops_by_attributes[attributes];
    ops += text(ops.empty() ? "`" : ", `", rule.op->name, '`');
  }
  std::string tables = "| Ops | Attributes |\n|---|---|\n";
  for (const auto& [attributes, ops] : ops_by_attributes) tables += text("| ", ops, " |", attributes, " |\n");
  tables += "\n| Enumeration | Names |\n|---|---|\n";
  for (const Enumeration* enumeration :
       {&all.value_types, &all.functions, &all.activations, &all.cells, &all.poolings, &all.interpolations,
        &all.alignments, &all.methods, &all.schedules}) {
    tables += text("| ", enumeration->title, " |");
    for (const auto& enumerator : enumeration->enumerators) tables += text(" `", enumerator.name, '`');
    tables += " |\n";
  }
  EXPECT_TRUE(content_of(kSource + "/docs/file-format.md").find(tables) != std::string::npos) << tables;
  EXPECT_EQ(all.activations.enumerators.size(), kActivationCount);
}

// Collects the rows of x, with the first one negated.
Region loop_with_branch() {
  const DTypes states = {DType::kInt64, DType::kList, DType::kList};
  const Attributes floats = {{"dtype", DType::kFloat32}};
  const Region condition = region(states, [](Builder& b, const Values& in) {
    return Values{apply(b, Function::kLess, {in[0], b.add(kListLength, {in[2]})})};
  });
  const Region body = region(states, [&](Builder& b, const Values& in) {
    const Value row = b.add(kGetItem, {in[2], in[0], b.index(-1)}, floats);
    const Attributes ways = {
        {"then", region({DType::kFloat32},
                        [](Builder& c, const Values& x) { return Values{apply(c, Function::kNegate, x)}; })},
        {"else", region({DType::kFloat32}, [](Builder&, const Values& x) { return x; })}};
    const Value item = b.add(kBranch, {row, apply(b, Function::kEqual, {in[0], b.index(0)})}, ways);
    return Values{apply(b, Function::kAdd, {in[0], b.index(1)}), b.add(kPush, {in[1], item})};
  });
  return region(kArguments, [&](Builder& b, const Values& in) {
    b.set_source("rows");
    const Value any = b.index(-1);
    const Values lists = {b.index(0), b.add(kNewList, {any, b.index(0), any}, floats),
                          b.add(kUnstack, {in[0], any})};
    const Value filled = b.add_all(kLoop, lists, {{"condition", condition}, {"body", body}})[1];
    const Value again = b.add(kUnpackList, b.add_all(kPackList, {filled}));
    return Values{b.add(kStack, {again, any}, {{"dtype", DType::kFloat32}, {"length", -1}})};
  });
}

Parts saved(const nn::Snapshot& snapshot) {
  const std::string path = text(testing::TempDir(), "wootz-saved-", getpid());
  write_wootz(snapshot, path);
  const std::unique_ptr<const char, int (*)(const char*)> remover(path.c_str(), unlink);
  return Parts::of(content_of(path));
}

TEST(Format, HoldsLoopsBranchesAndLists) {
  const Region graph = loop_with_branch();
  const nn::Snapshot loaded = saved(snapshot_of(graph)).load();
  EXPECT_EQ(text(*loaded.forward.graph), text(*graph));
  EXPECT_EQ(run(loaded)[0], Tensor::of<float>({3, 2}, {-1, -2, 3, 4, 5, 6}));
}

// A model of the first version, in half precision but for its first layer.
nn::Snapshot halved_sample() {
  nn::Snapshot snapshot = read_wootz(kSource + "/tests/cpp/api/files/version_1.wootz");
  const std::string& first = snapshot.weights[0].name;
  snapshot.precision = {true, {first.substr(0, first.rfind('/'))}};
  return nn::halve(snapshot, {}).snapshot;
}

TEST(Format, HoldsHalvesOnlyWhereTheyAreExact) {
  nn::Snapshot snapshot = halved_sample();
  EXPECT_FALSE(nn::is_exact_in_half(snapshot.weights[0].value));
  Tensor all(DType::kFloat32, {3, 1 << 16});  // More than is converted at once.
  for (int i = 0; i < all.count(); ++i)
    all.data<float>()[i] = from_half(to_half(from_half(static_cast<uint16_t>(i))));
  snapshot.weights.push_back({"every half", all});
  const Parts parts = saved(snapshot);
  EXPECT_LT(parts.data.size(), all.bytes() * 6 / 10);
  const nn::Snapshot loaded = parts.load();
  EXPECT_TRUE(std::ranges::equal(loaded.weights, snapshot.weights, {}, &nn::Snapshot::Weight::value,
                                 &nn::Snapshot::Weight::value));
  EXPECT_TRUE(loaded.precision.has_halves);
  EXPECT_EQ(loaded.precision.float32_layers, snapshot.precision.float32_layers);
}

TEST(Format, RoundsToHalvesAsCalibrationDoes) {
  Tensor x(DType::kFloat32, {4000, 2});
  for (int i = 0; i < x.count(); ++i)
    x.data<float>()[i] = (i % 2 == 0 ? 1e-9F : -1e-9F) * std::pow(1.0043F, static_cast<float>(i));
  const Region copy = region(kArguments, [](Builder& b, const Values& in) {
    return Values{apply(b, Function::kMaximum, {in[0], in[0]})};
  });
  nn::Model model(snapshot_of(std::make_shared<const Graph>(nn::with_rounding(*copy, {.has_halves = true}))),
                  settings::Device::kCpu);
  EXPECT_TRUE(
      std::ranges::equal(model.predict({x})[0].values<float>(), nn::rounded_to_half(x).values<float>()));
}

TEST(Format, IsNotWrittenPastItsLimits) {
  Region graph = region(kArguments, [](Builder&, const Values& in) { return Values{in[0]}; });
  const Region innermost = graph;
  for (int depth = 0; depth <= kMaxNesting; ++depth) {
    graph = region(kArguments, [&](Builder& b, const Values& in) {
      return b.add_all(kBranch, {in[0], in[1], b.scalar(DType::kBool, 1)},
                       {{"then", graph}, {"else", innermost}});
    });
  }
  EXPECT_THAT([&] { saved(snapshot_of(graph)); },
              testing::ThrowsMessage<Error>(HasSubstr("more than 16 deep")));
  const EncodedModel encoded = encode_model(snapshot_of(graph));
  EXPECT_THAT((Parts{encoded.description, "\1"}.refusal()), HasSubstr("nested more than 16 deep"));
  EXPECT_THAT((Parts{encoded.description, "\2"}.refusal()), HasSubstr("neither 0 nor 1"));
}

TEST(Format, NamesWhatIsWrongWithADescription) {
  using Writer = MessageWriter;
  const auto model = [](int number, const Writer& content) {
    return Parts{Writer().message(number, content).bytes()};
  };
  const auto with_node = [&](const char* op, const Writer& attribute, const Dims& operands = {}) {
    Writer node = Writer().bytes(field::node::kOp, op).integers(field::node::kOperands, operands);
    if (!attribute.bytes().empty()) node.message(field::node::kAttributes, attribute);
    const Writer graph = Writer().message(field::graph::kNodes, node);
    return model(field::model::kForward, Writer().message(field::function::kGraph, graph)).refusal();
  };
  const auto named = [](const char* name) { return Writer().bytes(field::attribute::kName, name); };
  const auto with_tensor = [&](const Shape& shape) {
    return model(field::model::kTensors,
                 Writer().bytes(field::tensor::kType, "float32").integers(field::tensor::kShape, shape))
        .refusal();
  };
  EXPECT_THAT(with_node("window", {}), HasSubstr("has the op 'window', which is unknown here"));
  EXPECT_THAT(with_node("tile", named("\xff")), HasSubstr("the attribute '?' of tile"));
  EXPECT_THAT(with_node("input", named("dtype").bytes(field::attribute::kText, "complex")),
              HasSubstr("the value type 'complex'"));
  EXPECT_THAT(with_node("softmax", {}), HasSubstr("softmax lacks the attribute 'log'"));
  EXPECT_THAT(with_node("tile", {}, {0, 0}), HasSubstr("value 0 is used, but only 0"));
  EXPECT_THAT(with_node("constant", named("value")), HasSubstr("tensor 0 is used, but there are 0"));
  EXPECT_THAT(with_node("split", named("parts").integer(field::attribute::kInteger, 1 << 30)),
              HasSubstr("is not in"));
  EXPECT_THAT(with_node("pool", named("sizes").integers(field::attribute::kIntegers, {2})),
              HasSubstr("1 numbers"));
  EXPECT_THAT(with_tensor({1 << 20, 1 << 20}), HasSubstr("do not take its 0 bytes"));
  EXPECT_THAT(with_tensor({0, INT64_MAX}), HasSubstr("more than 2^46"));
  EXPECT_THAT(with_tensor({-1}), HasSubstr("negative size"));
  EXPECT_THAT(with_tensor(Shape(33, 1)), HasSubstr("33 axes"));
  EXPECT_THAT(model(field::model::kLast + 1, {}).refusal(), HasSubstr("needs a newer version"));
  EXPECT_THAT(Parts{"\x0a\x7f"}.refusal(), HasSubstr("malformed"));
  const Writer customs =
      Writer().bytes(field::model::kCustomOps, "this").bytes(field::model::kCustomOps, "that");
  EXPECT_THAT(Parts{customs.bytes()}.refusal(ErrorCode::kUnsupported),
              HasSubstr("not registered: 'this', 'that'"));
}

class FormatFuzzer : public testing::Test, public test::Fuzzer {
 protected:
  // Mostly small, or else so large that it is refused: one between would only make a run slow.
  int64_t number() override {
    constexpr std::array<int64_t, 5> kHuge = {INT64_MAX, INT64_MIN, INT64_MAX / 2, kMaxCount * 2,
                                              -kMaxCount * 2};
    return below(12) == 0 ? pick(kHuge) : pick(std::array{-2, -1, -1, 0, 0, 0, 1, 1, 1, 2, 2, 3, 4});
  }

  uint64_t varint_of(int64_t value) const override { return protozero::encode_zigzag64(value); }

  // Whether `work` succeeds. It may fail only with an error that is the input's fault.
  static bool survives(FunctionRef<void()> work) {
    try {
      work();
      return true;
    } catch (const Error& error) {
      EXPECT_NE(error.code(), ErrorCode::kInternal) << error.what();
      return false;
    }
  }

  // A name becomes another, and a list of numbers gets, loses or changes one.
  std::string mutated_leaf(std::string bytes) override {
    const Vocabulary& all = Vocabulary::get();
    if (bytes == "float32" && below(4) == 0) return "float16";
    for (const Enumeration* names :
         {&all.value_types, &all.functions, &all.activations, &all.cells, &all.methods}) {
      if (std::ranges::count(names->enumerators, bytes, &Enumeration::Enumerator::name) > 0)
        return std::string(pick(names->enumerators).name);
    }
    if (bytes == "float16") return std::string(pick(all.element_types.enumerators).name);
    if (bytes.empty() || bytes[0] >= 'a') return std::string(pick(all.ops).op->name);
    const size_t at = below(bytes.size());
    if (below(2) == 0) return bytes.replace(at, 1, 1, static_cast<char>(bytes[at] - 2 * below(6)));
    return bytes.replace(at, below(2),
                         below(4) == 0 ? "" : MessageWriter().integer(1, number()).bytes().substr(1));
  }

  Tensor tensor(DType dtype) {
    Shape shape(
        pick(dtype == DType::kFloat32 ? std::array{0, 1, 2, 2, 3, 4, 4} : std::array{0, 0, 1, 1, 1, 1, 2}));
    for (int64_t& size : shape) size = pick(std::array{0, 1, 1, 2, 2, 2, 2, 2, 3, 4});
    Tensor made(dtype, shape);
    visit_dtype(dtype, [&]<typename T>(T) {
      for (T& element : made.values<T>()) element = static_cast<T>(number());
    });
    return made;
  }

  Attributes attributes(const OpRule& op) {
    Attributes made;
    for (const AttributeRule& rule : op.attributes) {
      const auto in_range = [&] { return std::clamp<int64_t>(number(), rule.lowest, rule.highest); };
      Dims numbers(rule.lengths.empty() ? 1 : pick(rule.lengths));
      std::ranges::generate(numbers, in_range);
      if (rule.kind == Kind::kInteger) made.set({rule.name, in_range()});
      if (rule.kind == Kind::kIntegers) made.set({rule.name, numbers});
      if (rule.kind == Kind::kEnumerator) made.set({rule.name, pick(rule.enumeration->enumerators).value});
      if (rule.kind == Kind::kText)
        made.set({rule.name,
                  pick(std::array<std::string, 5>{"ij,jk->ik", "...i,i->...", "ii->i", "i...->ii", {'\0'}})});
    }
    return made;
  }
};

std::vector<Tensor> zeros_for(const std::vector<nn::Port>& ports) {
  std::vector<Tensor> tensors;
  for (nn::Port port : ports) {
    std::ranges::replace(port.shape, nn::kAny, 3);
    tensors.push_back(Tensor::filled(port.dtype, port.shape, 0));
  }
  return tensors;
}

TEST_F(FormatFuzzer, ChangesAFileAndRunsWhatLoads) {
  const std::array originals = {Parts::of(content_of(kSource + "/tests/cpp/api/files/version_1.wootz")),
                                saved(snapshot_of(loop_with_branch())), saved(halved_sample())};
  int loaded = 0;
  for (int round = 0; round < rounds(200); ++round) {
    Parts parts = originals[round % 3];
    if (below(4) == 0) {
      // The integers among the data are not aligned, but their lowest bytes are followed by zeros.
      const size_t at = parts.data.find(std::string(3, '\0'), below(parts.data.size()));
      if (at != std::string::npos && at > 0 && parts.data[at - 1] != 0)
        parts.data[at - 1] = static_cast<char>(below(6));
    } else {
      // The data's padding follows from the description's length, so a key pads that.
      parts.description = mutated(parts.description);
      const auto key = [](size_t length) {
        return MessageWriter()
            .message(field::model::kMetadata, MessageWriter().bytes(1, std::string(length, 'k')))
            .bytes();
      };
      const size_t surplus =
          parts.description.size() + key(0).size() - originals[round % 3].description.size();
      parts.description += key(-surplus % 64);
    }
    nn::Snapshot snapshot;
    if (!survives([&] { snapshot = parts.load(); })) continue;
    ++loaded;
    // A changed loop may take millions of steps before it is refused.
    if (round % 3 == 1) continue;
    survives([&] {
      nn::Model model(snapshot, settings::Device::kCpu);
      model.predict(zeros_for(model.inputs()));
      if (below(4) == 0) model.train(zeros_for(model.loss_inputs()));
    });
  }
  EXPECT_GT(loaded, rounds(200) / 10);
}

TEST_F(FormatFuzzer, GivesEachOpAnyOperandsAndAttributes) {
  using enum DType;
  int runs = 0;
  for (const OpRule& rule : Vocabulary::get().ops) {
    if (rule.op->operands == 0 || std::ranges::count(rule.attributes, Kind::kGraph, &AttributeRule::kind) > 0)
      continue;
    SCOPED_TRACE(rule.op->name);
    DTypes dtypes;  // Kept while the op's type rule takes them, most of the time.
    for (int round = 0; round < rounds(15); ++round) {
      if (dtypes.empty() || below(8) == 0) {
        dtypes.resize(rule.op->operands == Op::kVariadic ? 1 + below(3) : rule.op->operands);
        for (int i = 0; i < std::ssize(dtypes); ++i) {
          const DType usual = i >= std::ssize(dtypes) - rule.op->static_operands ? kInt64
                              : rule.takes_lists && i == 0                       ? kList
                                                                                 : kFloat32;
          dtypes[i] =
              below(4) > 0 ? usual : pick(std::array{kFloat32, kInt64, kInt64, kBool, kUint64, kList});
          if (dtypes[i] == kList && !rule.takes_lists) dtypes[i] = kFloat32;
        }
      }
      const auto recipe = [&](Builder& b, const Values& in) {
        Values operands;
        for (const DType dtype : dtypes) {
          Term x = {&b, b.constant(tensor(dtype == kList ? kFloat32 : dtype))};
          // What follows from constants alone never reaches a kernel.
          if (dtype == kFloat32 && below(4) > 0)
            x = x + reduce(Function::kAdd, {&b, in[0]}, x.indices({0, 1}));
          operands.push_back(dtype == kList ? b.add(kUnstack, {x.value, b.index(-1)}) : x.value);
        }
        Values outputs = {in[0]};
        for (const Value result : b.add_all(*rule.op, operands, attributes(rule))) {
          if (b.dtype(result) == kList) outputs.push_back(b.add(kPackList, {result}));
          if (b.dtype(result) != kList && b.dtype(result) != kUint64 && outputs.size() < 8)
            outputs.push_back(result);
        }
        return outputs;
      };
      Region graph;
      if (!survives([&] { graph = region(kArguments, recipe); })) dtypes.clear();
      if (graph && survives([&] { run(decode_model(encode_model(snapshot_of(graph)))); })) ++runs;
    }
  }
  EXPECT_GT(runs, rounds(60));
}

}  // namespace
}  // namespace wootz::formats
