// Products, and attention.

#include <cmath>

#include "formats/message.h"
#include "formats/onnx/read/rule.h"
#include "ir/ops/layout.h"
#include "ir/ops/matmul.h"

namespace wootz::formats::onnx::reading {
namespace {

using enum ir::Function;

// A transposed matrix of weights is read in place, so a table that is tied to it is held once.
Term product(Term a, Term b) {
  const bool is_turned = rank(b) == 2 && b.builder->graph().producer(b.value).is(ir::kTranspose);
  return call(ir::kMatmul, {a, is_turned ? transposed(b, {1, 0}) : b},
              {{"transpose_a", false}, {"transpose_b", is_turned}});
}

Term matmul(Term a, Term b) {
  require(rank(a) > 0 && rank(b) > 0, "it has a scalar for a matrix");
  if (rank(b) == 1) return nn::squeeze(matmul(a, expand_dims(b, 1)), -1);
  if (rank(a) == 1) return nn::squeeze(matmul(expand_dims(a, 0), b), -2);
  if (rank(b) > 2) return product(a, b);
  const Layout layout = Layout::of(a).with_last(-1);  // Rows may come in any order.
  return layout.leave(product(layout.enter(a), b));
}

Term scaled(Term x, double factor) { return factor == 1 ? x : x * factor; }

Term gemm(const Site& in) {
  const auto operand = [&](int input, const char* is_turned) {
    const int64_t axes = rank(in[input]);
    if (!in.flag(is_turned) || axes < 2) return in[input];
    return transposed(in[input], count_up(0, axes - 2) + Dims{axes - 1, axes - 2});
  };
  const Term y = scaled(matmul(operand(0, "transA"), operand(1, "transB")), in.real("alpha", 1));
  return in.has(2) && in.real("beta", 1) != 0 ? y + scaled(in[2], in.real("beta", 1)) : y;
}

// Of the labels in `among`, each once and the dots first, those that `keeps` takes.
std::string labels_of(const std::string& among, FunctionRef<bool(char)> keeps) {
  std::string labels = among.find('.') != std::string::npos ? "..." : "";
  for (char label = 'A'; label <= 'z'; ++label) {
    if (among.find(label) != std::string::npos && keeps(label)) labels += label;
  }
  return labels;
}

// The engine takes two operands at a time, and wants the arrow.
Term einsum(const Site& in) {
  constexpr size_t kLongest = 1024;
  std::string equation = in.string("equation", "");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string rest = equation.substr(0, arrow);
  require(equation.size() <= kLongest && std::ranges::count(rest, ',') == in.size() - 1, "its equation ",
          excerpt(equation), " is not for ", in.size(), " inputs");
  const std::string result =
      arrow != std::string::npos
          ? equation.substr(arrow + 2)
          : labels_of(rest, [&](char label) { return std::ranges::count(rest, label) == 1; });
  if (in.size() == 1) return nn::einsum(rest + "->" + result, in[0]);
  Term total = in[0];
  for (int i = 1; i < in.size(); ++i) {
    const std::string pair = rest.substr(0, rest.find(',', rest.find(',') + 1));
    rest.erase(0, pair.size());
    const std::string later = rest + result;
    const std::string kept =
        rest.empty() ? result
                     : labels_of(pair, [&](char label) { return later.find(label) != std::string::npos; });
    total = nn::einsum(text(pair, "->", kept), {total, in[i]});
    rest.insert(0, kept);
  }
  return total;
}

// [batch, steps, heads * width] to [batch, heads, steps, width], unless it is so already; and back.
Term split_heads(const Site& in, Term x, const char* attribute) {
  if (rank(x) == 4) return x;
  const int64_t heads = in.integer(attribute);
  require(rank(x) == 3 && heads > 0, "an input of ", rank(x), " axes cannot have ", heads, " heads");
  const Term width = quotient(length_of(x, 2), x.index(heads));
  return transposed(reshaped(x, list_of({sizes_of(x, 0, 2), x.index(heads), width})), {0, 2, 1, 3});
}

Term merge_heads(Term x) {
  return reshaped(transposed(x, {0, 2, 1, 3}),
                  list_of({sizes_of(x, {0, 2}), length_of(x, 1) * length_of(x, 3)}));
}

enum AttentionInput { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };

// What is added to the scores: the mask, and minus infinity where a query may not look.
std::optional<Term> attention_bias(const Site& in, Term query, Term key) {
  std::optional<Term> bias;
  const Term zero = query.like(0), never = query.like(-kInfinity);
  const auto forbid = [&](Term where) { bias = select(where, never, bias.value_or(zero)); };
  if (in.has(kMask)) {
    const Term mask =
        in[kMask].dtype() == DType::kBool ? select(in[kMask], zero, never) : to_float(in[kMask]);
    const Dims last = {normalize_axis(-1, rank(mask))};
    const Term missing = spread(length_of(key, 2) - length_of(mask, -1), last, rank(mask), 0);
    bias = padded(mask, mask.indices(Dims(rank(mask), 0)), missing, never);
  }
  const Term keys = positions(length_of(key, 2));
  Term first = in.has(kPastKey) ? length_of(in[kPastKey], 2) : key.index(0);
  if (in.has(kKeyCounts)) {
    const Term counts = reshape(to_int64(in[kKeyCounts]), {-1, 1, 1, 1});
    forbid(keys > counts - 1);
    first = counts - length_of(query, 2);
  }
  const Term ahead = keys - (expand_dims(positions(length_of(query, 2)), 1) + first);
  if (in.flag("is_causal")) forbid(ahead > 0);
  if (const int64_t most = in.integer("left_window_size", -1); most >= 0) forbid(-ahead > key.index(most));
  if (const int64_t most = in.integer("right_window_size", -1); most >= 0) forbid(ahead > key.index(most));
  return bias;
}

// Only products read what lies around the softmax, so passes::fuse_attention takes it.
Terms attention(const Site& in) {
  const auto with_past = [&](int input, int past) {
    const Term x = split_heads(in, in[input], "kv_num_heads");
    return in.has(past) ? concatenate({in[past], x}, 2) : x;
  };
  const Term query = split_heads(in, in[kQuery], "q_num_heads");
  const Term key = with_past(kKey, kPastKey), value = with_past(kValue, kPastValue);
  const auto for_each_head = [&](Term x) {
    const Term heads = length_of(query, 1);
    if (is_at_least(length_of(x, 1) - heads, 0)) return x;
    return nn::gather(x, quotient(positions(heads) * length_of(x, 1), heads), 1);
  };
  const Term scale =
      in.has("scale") ? query.like(in.real("scale", 1)) : 1 / compute(kSqrt, to_float(length_of(query, 3)));
  const Term scores =
      call(ir::kMatmul, {query, for_each_head(key)}, {{"transpose_a", false}, {"transpose_b", true}}) * scale;
  const double cap = in.real("softcap", 0);
  const Term capped = cap > 0 ? compute(kTanh, scores / cap) * cap : scores;
  const std::optional<Term> bias = attention_bias(in, query, key);
  const Term biased = bias ? capped + *bias : capped;
  const auto unless_blind = [&](Term x) {  // A query that may look nowhere gets zeros.
    if (!bias) return x;
    return select(equal(reduce(kMaximum, *bias, x.index(-1), true), x.like(-kInfinity)), x.like(0), x);
  };
  const Term shares = nn::softmax(biased);
  const Term y = unless_blind(nn::matmul(shares, for_each_head(value)));
  const Terms stages = {scores, capped, biased, unless_blind(shares)};
  const int64_t stage = in.integer("qk_matmul_output_mode", 0);
  require(0 <= stage && stage < std::ssize(stages), "its qk_matmul_output_mode is ", stage);
  return {rank(in[kQuery]) == 3 ? merge_heads(y) : y, key, value, stages[stage]};
}

Term rotary_embedding(const Site& in) {
  const Layout steps_first({0, 2, 1, 3});
  const Term x = steps_first.enter(split_heads(in, in[0], "num_heads"));
  const int64_t given = in.integer("rotary_embedding_dim", 0);
  const Term width = given > 0 ? x.index(given) : length_of(x, 3), half = quotient(width, x.index(2));
  const auto part = [&](Term begin, Term end, int64_t step) {
    return sliced(x, spread(begin, {3}, 4, 0), spread(end, {3}, 4, INT64_MAX), x.indices({1, 1, 1, step}));
  };
  const auto factor = [&](Term cache) {
    return expand_dims(in.has(3) ? nn::gather(cache, in[3], 0) : cache, 2);
  };
  const bool is_interleaved = in.flag("interleaved");
  const Term real = is_interleaved ? part(x.index(0), width, 2) : part(x.index(0), half, 1);
  const Term imaginary = is_interleaved ? part(x.index(1), width, 2) : part(half, width, 1);
  const Term cosine = factor(in[1]), sine = factor(in[2]);
  const int64_t axis = is_interleaved ? 4 : 3;
  const Term pairs = concatenate({expand_dims(real * cosine - imaginary * sine, axis),
                                  expand_dims(real * sine + imaginary * cosine, axis)},
                                 axis);
  const Term turned = reshaped(pairs, list_of({sizes_of(x, 0, 3), width}));
  const Term y =
      steps_first.leave(given > 0 ? concatenate({turned, part(width, x.index(INT64_MAX), 1)}, 3) : turned);
  return rank(in[0]) == 3 ? merge_heads(y) : y;
}

}  // namespace

void add_matrix_rules(Rules& rules) {
  rules.add(kOnFloats,
            {
                {"Attention",
                 "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
                 "right_window_size scale softcap softmax_precision",
                 attention},
                {"Einsum", "equation", by<einsum>},
                {"Gemm", "alpha beta transA transB", by<gemm>},
                {"MatMul", "", [](Term a, Term b) { return matmul(a, b); }},
                {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", by<rotary_embedding>},
            });
}

}  // namespace wootz::formats::onnx::reading
