// One graph for each kind of fault that a GraphDef can have.

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/function_ref.h"
#include "passes/passes.h"
#include "tensorflow/cluster_op.h"
#include "tensorflow/importer.h"
#include "tensorflow/mutator.h"
#include "tensorflow/optimizer.h"
#include "tensorflow/rehearsal.h"
#include "tensorflow/traced_model.h"

namespace wootz::tensorflow {
namespace {

using testing::HasSubstr;

std::string failure(FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "(no failure)";
}

// These take the lines that make `y` from `x`.
std::string function_of(std::string_view lines) {
  return notation::graph(text("x = _Arg\n", lines, "\nresult = _Retval y"));
}

std::string failure_to_optimize(std::string_view lines) {
  return failure([&] { optimize(function_of(lines), {}); });
}

std::string failure_to_run(std::string_view lines, const Shape& shape = {2, 3}) {
  const std::vector inputs = {sample(DType::kFloat32, shape)};
  return failure([&] { rehearse(import_function(GraphDef::parse(function_of(lines))), inputs); });
}

TEST(Malformed, TooFewInputs) {
  EXPECT_THAT(failure_to_optimize("y = Switch x"), HasSubstr("the Switch 'y' has 1 inputs, not 2"));
  EXPECT_THAT(failure_to_optimize("y = Identity"), HasSubstr("the Identity 'y' has 0 inputs, not 1"));
  EXPECT_THAT(failure_to_optimize("y = ResourceApplyAdam x x"), HasSubstr("'y' has too few inputs"));
  EXPECT_EQ(failure_to_optimize("y = Assert true T=[int32]"), "(no failure)");
  EXPECT_THAT(failure_to_run("y = ConcatV2 0 N=0"), HasSubstr("its N is 0"));
  EXPECT_THAT(failure_to_run("y = _WootzUnpackList"), HasSubstr("it has no inputs"));
  EXPECT_THAT(failure_to_run(R"(y = MaxPool x padding="SAME")"), HasSubstr("ksize is missing"));
}

TEST(Malformed, AnOutputThatIsNotThere) {
  const Optimized optimized =
      optimize(function_of("a = Sin x\nb = Sin a\nc = Sin b\nd = Sin c\ny = Sin d:1"), {});
  EXPECT_EQ(optimized.left.at({"Sin", "it has no output 1"}), 1);

  const std::string body = function_of("y = Sin x");
  const NodeDef cluster = {.attributes = {{"body", Attribute::of_string(body)},
                                          {"title", Attribute::of_string("")},
                                          {"deferrable", Attribute::of_integers({1})}}};
  EXPECT_EQ(failure([&] { ClusterFunction::of(cluster); }), "there is no output 1");
  EXPECT_THAT(failure_to_run("y = _Arg index=0"), HasSubstr("_Arg number 0 twice"));
}

TEST(Malformed, ACycleThatIsNoLoop) {
  EXPECT_EQ(failure_to_optimize("y = Sin next\nnext = NextIteration y"), "the graph has a cycle");
}

TEST(Malformed, FunctionsThatAreNestedTooDeep) {
  const std::vector inputs = {sample(DType::kFloat32, {3})};
  const std::string deepest = nested_branches(kMaxFunctionDepth);
  EXPECT_TRUE(rehearse(import_function(GraphDef::parse(deepest)), inputs) == inputs);
  const std::string bytes = nested_branches(kMaxFunctionDepth + 1);
  const GraphDef function = GraphDef::parse(bytes);
  EXPECT_THAT(failure([&] { import_function(function); }), HasSubstr("nested more than 16 deep"));
  EXPECT_THAT(failure([&] { import_model(function, {}); }), HasSubstr("nested more than 16 deep"));
}

TEST(Malformed, AFewBytesThatAskForGigabytes) {
  EXPECT_THAT(failure_to_run("y = Const value=[1.0]<100000,100000>"), HasSubstr("more than 2^24 times"));
  for (const char* list : {"TensorListReserve [2] 2147483647", "TensorListFromTensor wide [0]"}) {
    EXPECT_THAT(failure_to_run(text("wide = Const value=[0.0]<2147483647,0>\nlist = ", list,
                                    " shape_type=int32 element_dtype=float32\ny = TensorListLength list")),
                HasSubstr("a list of 2147483647 items has more than 16777216"));
  }
  EXPECT_THAT(failure_to_run("y = ScatterNd [0L,1L] x [1099511627776L,3L] Tindices=int64"),
              HasSubstr("out of memory"));
  EXPECT_THAT(failure_to_run("wide = BroadcastTo 1.0 [2147483647]\n"
                             R"(y = MirrorPadGrad wide [1]<1,2> mode="REFLECT")"),
              HasSubstr("not below 2^24"));
}

TEST(Malformed, AModelThatGivesAList) {
  const std::string bytes =
      function_of("y = TensorListFromTensor x -1 shape_type=int32 element_dtype=float32");
  EXPECT_THAT(failure([&] { import_model(GraphDef::parse(bytes), {}); }), HasSubstr("or give a list"));
}

TEST(Malformed, ABoolThatIsNeither0Nor1) {
  const Tensor odd(DType::kBool, {1});
  *odd.data() = std::byte{2};
  EXPECT_EQ(*Attribute::of_tensor(odd).tensor().data(), std::byte{1});
}

TEST(Malformed, ALoopThatDoesNothingForEver) {
  const std::string same = notation::graph("go = _Arg T=bool\nagain = _Retval go");
  const std::string bytes = notation::graph("y = _WootzLoop true Tin=[bool]\nresult = _Retval y");
  GraphDef function = GraphDef::parse(bytes);
  for (const char* name : {"condition", "body"})
    function.nodes[1].attributes.emplace(name, Attribute::of_string(same));
  EXPECT_THAT(failure([&] { passes::specialize(import_function(function), {}); }),
              HasSubstr("more than 2097152 ops"));
}

}  // namespace
}  // namespace wootz::tensorflow
