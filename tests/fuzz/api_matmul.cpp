// Products with any sizes, strides and types. Small whole numbers make every sum exact.
#include <cstring>

#include "tests/fuzz/fields.h"

namespace lanewise::fuzz {
namespace {

constexpr double kMostElements = 2e4;
constexpr double kMostWork = 1e5;

double real(int64_t size) { return static_cast<double>(size); }

struct Operand {
  int64_t rows, columns, stride;
  std::array<int64_t, 2> batch, batch_stride;
  int32_t type;
  std::vector<uint8_t> memory = {};

  double span() const {
    if (rows == 0 || columns == 0 || batch[0] == 0 || batch[1] == 0) return 0;
    return real(columns) + real(rows - 1) * real(stride) +
           real(batch[0] - 1) * real(batch_stride[0]) + real(batch[1] - 1) * real(batch_stride[1]);
  }
  size_t bytes() const { return type == LW_TYPE_U8 || type == LW_TYPE_S8 ? 1 : 4; }
  int64_t place(int64_t matrix, int64_t row, int64_t column) const {
    return matrix / batch[1] * batch_stride[0] + matrix % batch[1] * batch_stride[1] +
           row * stride + column;
  }

  void set(int64_t index, double value) {
    const auto number = static_cast<float>(value);
    const auto whole = static_cast<int32_t>(value);
    std::memcpy(&memory[index * bytes()],
                type == LW_TYPE_F32 ? static_cast<const void*>(&number) : &whole, bytes());
  }
  static double value_at(int64_t index) { return real(index * 7 % 11); }
  void fill() {
    memory.resize(static_cast<size_t>(span()) * bytes());
    for (size_t i = 0; i < memory.size() / bytes(); ++i) set(i, value_at(i));
  }
};

lw_matmul_desc draw_desc(Fields& fields) {
  auto desc = make<lw_matmul_desc>();
  for (int64_t* size : {&desc.m, &desc.n, &desc.k}) *size = fields.size(0, 120);
  for (int64_t* stride : {&desc.a_stride, &desc.b_stride, &desc.c_stride})
    *stride = fields.flag() ? fields.size(0, 130) : 0;
  desc.transpose_a = fields.small(0, 1);
  desc.transpose_b = fields.small(0, 1);
  desc.flags = fields.size(0, 1);
  desc.batch_rank = fields.small(0, 2);
  for (int i = 0; i < std::min(desc.batch_rank, 2); ++i) {
    desc.batch[i] = fields.size(0, 3);
    for (int64_t* strides : {desc.a_batch_stride, desc.b_batch_stride, desc.c_batch_stride})
      strides[i] = fields.size(0, 240);
  }
  if (fields.flag()) {
    desc.a_encoding = {fields.small(1, 2), fields.small(0, 9), 0};
    desc.b_encoding = {fields.small(1, 2), fields.small(0, 9), 0};
    desc.c_encoding.type = fields.flag() ? LW_TYPE_S32 : LW_TYPE_F32;
  } else {
    desc.beta = static_cast<float>(fields.choice(3));
  }
  return desc;
}

}  // namespace

void fuzz_matmul(Fields& fields) {
  lw_matmul_desc desc = draw_desc(fields);
  const auto alpha = static_cast<float>(fields.choice(3));
  if (fields.flag()) desc.alpha = &alpha;
  const Context context = fields.context();
  auto plan = make<lw_plan>();
  if (!is_accepted(lw_matmul_plan(context.get(), &desc, &plan))) return;

  const std::array<int64_t, 2> batch{desc.batch_rank > 0 ? desc.batch[0] : 1,
                                     desc.batch_rank > 1 ? desc.batch[1] : 1};
  double work = 1;
  for (const int64_t size : {desc.m, desc.n, desc.k, batch[0], batch[1]}) work *= real(size) + 1;
  if (work > 4 * kMostWork) return;
  const auto operand = [&](int64_t rows, int64_t columns, bool is_transposed, int64_t stride,
                           const int64_t* steps, int32_t type) {
    if (is_transposed) std::swap(rows, columns);
    return Operand{rows, columns, stride == 0 ? columns : stride, batch, {steps[0], steps[1]},
                   type};
  };
  Operand a = operand(desc.m, desc.k, desc.transpose_a != 0, desc.a_stride, desc.a_batch_stride,
                      desc.a_encoding.type);
  Operand b = operand(desc.k, desc.n, desc.transpose_b != 0, desc.b_stride, desc.b_batch_stride,
                      desc.b_encoding.type);
  Operand c =
      operand(desc.m, desc.n, false, desc.c_stride, desc.c_batch_stride, desc.c_encoding.type);
  if (std::max({a.span(), b.span(), c.span(), real(c.stride)}) > kMostElements) return;
  if (c.batch_stride == std::array<int64_t, 2>{})
    c.batch_stride = {batch[1] * c.rows * c.stride, c.rows * c.stride};
  if (c.span() > kMostElements) return;
  for (Operand* each : {&a, &b, &c}) each->fill();

  Operand expected = c;
  for (int64_t index = 0; index < batch[0] * batch[1] * desc.m * desc.n; ++index) {
    const int64_t matrix = index / desc.n / desc.m;
    const int64_t i = index / desc.n % desc.m;
    const int64_t j = index % desc.n;
    double sum = 0;
    for (int64_t k = 0; k < desc.k; ++k) {
      sum += (Operand::value_at(desc.transpose_a != 0 ? a.place(matrix, k, i)
                                                      : a.place(matrix, i, k)) -
              desc.a_encoding.zero_point) *
             (Operand::value_at(desc.transpose_b != 0 ? b.place(matrix, j, k)
                                                      : b.place(matrix, k, j)) -
              desc.b_encoding.zero_point);
    }
    const int64_t place = c.place(matrix, i, j);
    expected.set(place,
                 sum * (desc.alpha == nullptr ? 1 : alpha) + desc.beta * Operand::value_at(place));
  }
  std::vector<std::byte> workspace(fields.flag() ? plan.workspace_size : 0);
  desc.a = a.memory.data();
  desc.b = b.memory.data();
  desc.c = c.memory.data();
  desc.workspace = workspace.data();
  desc.workspace_size = workspace.size();
  matmul(desc, context);
  demand(c.memory == expected.memory, std::string("a wrong product by ") + plan.kernel);
}

}  // namespace lanewise::fuzz
