#include "api/checked_tensor.h"

#include <bit>
#include <cstdio>

#include "api/checks.h"

namespace lw {
namespace {

lw_status check_field(const char* tensor, const char* field, const int64_t* array, int index) {
  if (array[index] >= 0 && array[index] <= kMaxElements) return LW_OK;
  char name[32];
  std::snprintf(name, sizeof name, "%s%s", tensor, field);
  return check_entry(name, array, index, 0);
}

lw_status read_strides(const int64_t* given, const char* field, Tensor& tensor) {
  const bool is_dense =
      std::all_of(given, given + tensor.rank, [](Index step) { return step == 0; });
  Index dense = 1;
  for (int i = tensor.rank - 1; i >= 0; --i) {
    LW_TRY(check_field(tensor.name, field, given, i));
    tensor.stride[i] = tensor.size[i] == 1 ? 0 : is_dense ? dense : given[i];
    dense = product(dense, std::max<Index>(tensor.size[i], 1));
  }
  LW_REQUIRE(dense <= kMaxElements, "%s is too large: its sizes overflow", tensor.name);
  tensor.is_present = true;
  return tensor.extent().check_size();
}

}  // namespace

lw_status Tensor::read(const lw_tensor& given, Types types) {
  LW_REQUIRE(given.rank >= 0 && given.rank <= LW_MAX_RANK, "%s.rank is %d; it must be 0 to %d",
             name, given.rank, LW_MAX_RANK);
  if (given.type < 0 || given.type > LW_TYPE_BOOL || (types.bits >> given.type & 1) == 0)
    return fail(LW_UNSUPPORTED, "%s.type is %d; it must be %s", name, given.type, types.names);
  for (int i = given.rank; i < LW_MAX_RANK; ++i)
    LW_REQUIRE(given.size[i] == 0, "%s.size[%d] is set, but its rank is %d", name, i, given.rank);
  data = given.data;
  rank = given.rank;
  type = given.type;
  for (int i = 0; i < rank; ++i) {
    LW_TRY(check_field(name, ".size", given.size, i));
    size[i] = given.size[i];
  }
  return read_strides(given.stride, ".stride", *this);
}

lw_status Tensor::read(const lw_output& given, Types types) {
  LW_TRY(read(std::bit_cast<lw_tensor>(given), types));
  LW_REQUIRE(!extent().overlaps_itself(), "%s.stride makes it overlap itself", name);
  return LW_OK;
}

lw_status Tensor::read_output(const lw_tensor& shape, const float* start, const int64_t* strides) {
  data = start;
  rank = shape.rank;
  std::copy_n(shape.size, rank, size);
  LW_TRY(read_strides(strides, "_stride", *this));
  LW_REQUIRE(!extent().overlaps_itself(), "%s_stride makes %s overlap itself", name, name);
  return LW_OK;
}

lw_status Tensor::broadcast_to(const lw_tensor& shape) {
  LW_REQUIRE(rank <= shape.rank, "%s.rank is %d, too many axes to broadcast to %d", name, rank,
             shape.rank);
  for (Index i = shape.rank - 1, own = rank - 1; i >= 0; --i, --own) {
    LW_REQUIRE(own < 0 || size[own] == 1 || size[own] == shape.size[i],
               "%s.size[%" PRId64 "] is %" PRId64 ", which does not broadcast to %" PRId64, name,
               own, size[own], shape.size[i]);
    stride[i] = own < 0 ? 0 : stride[own];
    size[i] = shape.size[i];
  }
  rank = shape.rank;
  return LW_OK;
}

lw_status Tensor::read_rows_of(const lw_tensor& given, const lw_tensor& shape) {
  if (given.data == nullptr && given.rank == 0) return LW_OK;
  LW_TRY(read(given));
  const Index wanted = shape.rank == 0 ? 1 : shape.size[shape.rank - 1];
  LW_REQUIRE(columns() == wanted, "%s's last axis has size %" PRId64 "; it must be %" PRId64, name,
             columns(), wanted);
  LW_TRY(check_rows());
  return broadcast_to(shape);
}

lw_status Tensor::check_rows() const {
  LW_REQUIRE(columns() <= 1 || stride[rank - 1] == 1,
             "%s's last axis has stride %" PRId64 "; it must be 1", name, stride[rank - 1]);
  return LW_OK;
}

Index Tensor::elements() const {
  Index count = is_present ? 1 : 0;
  for (int i = 0; i < rank; ++i) count = product(count, size[i]);
  return count;
}

bool Tensor::is(const Tensor& other) const {
  return data == other.data && type == other.type &&
         std::equal(stride, stride + rank, other.stride);
}

Extent Tensor::extent() const {
  Extent result(name, {data, type_bytes(type)}, is_present ? 1 : 0, {1, 0});
  for (int i = 0; i < rank; ++i) result.repeat({size[i], stride[i]});
  return result;
}

TensorView Tensor::view() const {
  if (!is_present) return {};
  TensorView result{name, data, type};
  for (int i = 0; i < rank; ++i) result.then(size[i], stride[i]);
  return rank == 0 ? result.then(1, 1) : result;
}

Tensor by_column(const char* name, const float* data, const Tensor& tensor) {
  Tensor array(name);
  static_cast<lw_tensor&>(array) = {data, 1, LW_TYPE_F32, {tensor.columns()}, {1}};
  array.is_present = data != nullptr;
  return array;
}

lw_status check_memory(const Tensor& output, std::initializer_list<const Tensor*> replaceable,
                       std::initializer_list<const Tensor*> others) {
  if (output.elements() == 0) return LW_OK;
  const Extent written = output.extent();
  LW_TRY(written.check_pointer());
  for (const auto* inputs : {&replaceable, &others}) {
    for (const Tensor* input : *inputs) {
      if (!input->is_present || (inputs == &replaceable && output.is(*input))) continue;
      const Extent read = input->extent();
      LW_TRY(read.check_pointer());
      LW_TRY(written.check_apart_from(read));
    }
  }
  return LW_OK;
}

StridedLoops loops_of(const Tensor& a, const Tensor& b, const Tensor& output) {
  StridedLoops loops;
  for (int i = 0; i < output.rank; ++i)
    loops.add({output.size[i], a.stride[i], b.stride[i], output.stride[i]});
  return loops;
}

}  // namespace lw
