// Steps that multiply two tensors, neither of which is packed.
#include "adapters/onnxruntime/plan/planner.h"

namespace lanewise::onnx {
namespace {

View swapped(const View& view) {
  Order order = row_major(view.rank());
  std::swap(order[view.rank() - 1], order[view.rank() - 2]);
  return view.transposed(order);
}

Sizes batch_of(const View& view) { return {view.sizes.begin(), view.sizes.end() - 2}; }
int64_t rows_of(const View& view) { return view.sizes[view.rank() - 2]; }

Sizes with_matrix(Sizes batch, int64_t rows, int64_t columns) {
  batch.insert(batch.end(), {rows, columns});
  return batch;
}

// The stride between the rows of each matrix, if their elements are neighbours.
std::optional<int64_t> stored_row_stride(const View& view) {
  const View matrix{view.buffer,
                    0,
                    {rows_of(view), view.sizes.back()},
                    {view.strides.end() - 2, view.strides.end()}};
  return matrix.row_stride({0, 1});
}

View as_matrices(Planner& planner, const View& view) {
  if (stored_row_stride(view) || stored_row_stride(swapped(view))) return view;
  return planner.as_dense(view, row_major(view.rank()));
}

// All three have the same batch axes, of which a call takes the last two.
void add_products(Planner& planner, const MatMul& product, const View& a, const View& b,
                  const View& c) {
  const int64_t batch_rank = c.rank() - 2;
  for (int64_t axis = 0; axis + 2 < batch_rank; ++axis) {
    if (c.sizes[axis] == 1) continue;
    for (int64_t i = 0; i < c.sizes[axis]; ++i)
      add_products(planner, product, a.sliced(axis, i, 1), b.sliced(axis, i, 1),
                   c.sliced(axis, i, 1));
    return;
  }
  auto sized = make<lw_matmul_desc>();
  sized.m = rows_of(c);
  sized.n = c.sizes.back();
  sized.k = a.sizes.back();
  sized.transpose_a = stored_row_stride(a) ? 0 : 1;
  sized.transpose_b = stored_row_stride(b) ? 0 : 1;
  sized.a_stride = stored_row_stride(sized.transpose_a != 0 ? swapped(a) : a).value_or(0);
  sized.b_stride = stored_row_stride(sized.transpose_b != 0 ? swapped(b) : b).value_or(0);
  sized.alpha = &product.alpha;
  sized.beta = product.beta;
  sized.batch_rank = static_cast<int32_t>(std::min<int64_t>(batch_rank, 2));
  for (int i = 0; i < sized.batch_rank; ++i) {
    const int64_t axis = batch_rank - sized.batch_rank + i;
    sized.batch[i] = c.sizes[axis];
    sized.a_batch_stride[i] = a.strides[axis];
    sized.b_batch_stride[i] = b.strides[axis];
  }
  planner.reserve_workspace(lanewise::plan(sized, planner.context()).workspace_size);
  planner.add_step(c, {a, b}, [=](const Frame& frame) {
    lw_matmul_desc desc = sized;
    desc.a = frame.at(a);
    desc.b = frame.at(b);
    desc.c = frame.at(c);
    desc.alpha = &product.alpha;
    frame.lend_workspace(desc);
    matmul(desc, frame.context);
  });
}

// All have four axes, and the same heads.
View attend_in_three_steps(Planner& planner, const View& query, const View& turned_keys,
                           const View& value, const View& mask, float scale) {
  const MatMul plain{.beta = 0};
  const View scores =
      planner.temporary(with_matrix(batch_of(query), rows_of(query), rows_of(value)), row_major(4));
  add_products(planner, plain, query, as_matrices(planner, turned_keys), scores);
  planner.add_step(scores, {mask}, [=](const Frame& frame) {
    auto desc = frame.writing<lw_softmax_desc>(scores);
    desc.input = frame.tensor(scores);
    desc.mask = frame.tensor(mask);
    desc.scale = scale;
    softmax(desc, frame.context);
  });
  View output = planner.temporary(with_matrix(batch_of(query), rows_of(query), value.sizes.back()),
                                  row_major(4));
  add_products(planner, plain, scores, value, output);
  return output;
}

View attend(Planner& planner, const View& query, const View& turned_keys, const View& value,
            const View& mask, const Attention& attention) {
  const float scale = attention.scale;
  const int64_t compute = attention.compute;
  // A few queries would not repay turning keys that are stored transposed.
  constexpr int64_t kFewQueries = 4;
  const bool are_few = rows_of(query) <= kFewQueries && compute == LW_COMPUTE_F32;
  if (query.sizes.back() == 0 || (turned_keys.strides[2] > 1 && are_few))
    return attend_in_three_steps(planner, as_matrices(planner, query), turned_keys,
                                 as_matrices(planner, value), mask, scale);
  const View key = planner.with_plain_rows(swapped(turned_keys));
  // With each query's heads side by side, the transposition that follows is free.
  View output = planner.temporary(with_matrix(batch_of(query), rows_of(query), value.sizes.back()),
                                  {0, 2, 1, 3});
  auto sized = make<lw_attention_desc>();
  sized.query = tensor(nullptr, query.sizes);
  sized.key = tensor(nullptr, key.sizes);
  sized.value = tensor(nullptr, value.sizes);
  sized.compute = compute;
  planner.reserve_workspace(lanewise::plan(sized, planner.context()).workspace_size);
  planner.add_step(output, {query, key, value, mask}, [=](const Frame& frame) {
    auto desc = frame.writing<lw_attention_desc>(output);
    desc.query = frame.tensor(query);
    desc.key = frame.tensor(key);
    desc.value = frame.tensor(value);
    desc.mask = frame.tensor(mask);
    desc.scale = scale;
    desc.compute = compute;
    frame.lend_workspace(desc);
    lanewise::attention(desc, frame.context);
  });
  return output;
}

}  // namespace

View plan(Planner& planner, const Operation& operation, const MatMul& product) {
  View a = planner.input(operation, 0);
  View b = planner.input(operation, 1);
  require(a.rank() > 0 && b.rank() > 0, "an operand has too few axes");
  if (product.is_gemm) {
    a = a.with_rank(2);
    require(a.rank() == 2 && b.rank() == 2, "an operand is not a matrix");
  }
  const bool is_a_vector = a.rank() == 1;
  const bool is_b_vector = b.rank() == 1;
  if (is_a_vector) a = planner.as_reshaped(a, {1, a.count()});
  if (is_b_vector) b = planner.as_reshaped(b, {b.count(), 1});
  a = as_matrices(planner, product.transposes_a ? swapped(a) : a);
  b = as_matrices(planner, product.transposes_b ? swapped(b) : b);
  const int64_t depth = a.sizes.back();
  if (rows_of(b) != depth)
    throw std::invalid_argument("it cannot multiply " + to_text(a.sizes) + " by " +
                                to_text(b.sizes));

  const Sizes batch = broadcast_sizes(batch_of(a), batch_of(b));
  Sizes sizes = with_matrix(batch, rows_of(a), b.sizes.back());
  View output = planner.temporary(sizes, row_major(std::ssize(sizes)));
  MatMul call = product;
  if (const View c = planner.input(operation, 2); c.is_present()) {
    planner.copy(c.broadcast(sizes), output);
  } else {
    call.beta = 0;
  }
  a = a.broadcast(with_matrix(batch, rows_of(a), depth));
  b = b.broadcast(with_matrix(batch, depth, b.sizes.back()));
  add_products(planner, call, a, b, output);
  if (product.alpha == 0) {
    // The library then skips the product, as BLAS does. The engine lets its NaNs through.
    const View skipped = planner.temporary(sizes, output.order());
    add_products(planner, {.beta = 0}, a, b, skipped);
    output = combine(planner, LW_BINARY_ADD, output,
                     combine(planner, LW_BINARY_MULTIPLY, skipped, planner.zeros({}, {})));
  }
  if (is_a_vector) sizes.erase(sizes.end() - 2);
  if (is_b_vector) sizes.pop_back();
  return planner.as_reshaped(output, sizes);
}

View plan(Planner& planner, const Operation& operation, const Attention& attention) {
  View query = planner.input(operation, 0);
  View key = planner.input(operation, 1);
  View value = planner.input(operation, 2);
  View mask = planner.input(operation, 3);
  const int64_t score_rank = std::max({query.rank(), key.rank(), mask.rank()});
  if (std::min({query.rank(), key.rank(), value.rank()}) < 2 ||
      std::max(score_rank, value.rank()) > 4 || operation.least_rank > score_rank ||
      resolve_axis(attention.axis, score_rank) != score_rank - 1) {
    return planner.unfuse(operation);
  }
  const int64_t depth = query.sizes.back();
  const int64_t width = value.sizes.back();
  Sizes scores = with_matrix(broadcast_sizes(batch_of(query), batch_of(key)), rows_of(query),
                             key.sizes.back());
  scores = broadcast_sizes(broadcast_sizes(scores, with_matrix(batch_of(value), 1, 1)), mask.sizes);
  const int64_t rank = std::ssize(scores);
  require(rows_of(key) == depth && rows_of(value) == scores.back(),
          "the sizes of its queries, keys and values do not agree");
  scores.insert(scores.begin(), 4 - rank, 1);

  const Sizes heads{scores[0], scores[1]};
  query = planner.with_plain_rows(query.broadcast(with_matrix(heads, scores[2], depth)));
  key = key.broadcast(with_matrix(heads, depth, scores[3]));
  value = planner.with_plain_rows(value.broadcast(with_matrix(heads, scores[3], width)));
  if (mask.is_present())
    mask = planner.with_plain_rows(mask.broadcast(broadcast_sizes(mask.sizes, {scores[3]})));
  const View output = attend(planner, query, key, value, mask, attention);
  return planner.as_reshaped(output, {output.sizes.end() - rank, output.sizes.end()});
}

}  // namespace lanewise::onnx
