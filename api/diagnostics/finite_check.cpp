#include "api/diagnostics/finite_check.h"

#include <cmath>
#include <cstdio>
#include <cstring>

#include "api/diagnostics/text.h"
#include "api/saved/format.h"
#include "dispatch/error.h"
#include "dispatch/os/files.h"

namespace lw {
namespace {

// By its bits, so that a signalling NaN raises nothing.
uint32_t size_bits(const float* value) {
  uint32_t bits = 0;
  std::memcpy(&bits, value, sizeof bits);
  return bits & 0x7FFFFFFF;
}
constexpr uint32_t kInfinityBits = 0x7F800000;

// Describes the first value that is not finite, if there is one.
bool find_bad_value(const TensorView& tensor, Text& text) {
  const Index rows = tensor.type == LW_TYPE_F32 ? tensor.rows() : 0;
  for (Index row = 0; row < rows; ++row) {
    const float* value = static_cast<const float*>(tensor.data) + tensor.row_offset(row);
    for (Index j = 0; j < tensor.row_length(); ++j, value += tensor.strides[tensor.rank - 1]) {
      if (size_bits(value) < kInfinityBits) continue;
      text.add("%s[", tensor.name);
      for (Index i = 0, inner = rows; i + 1 < tensor.rank; ++i) {
        inner /= tensor.sizes[i];
        text.add("%" PRId64 ", ", row / inner % tensor.sizes[i]);
      }
      const bool is_nan = size_bits(value) > kInfinityBits;
      text.add("%" PRId64 "] is %s", j, is_nan ? "NaN" : std::signbit(*value) ? "-Inf" : "Inf");
      return true;
    }
  }
  return false;
}

// NumPy's format 1.0: a length, a dictionary padded to a whole line of memory, and the values.
lw_status write_npy(const TensorView& tensor, const char* path) {
  constexpr size_t kHeaderBytes = 256;
  constexpr unsigned char kStart[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, kHeaderBytes - 10, 0};
  char dictionary[kHeaderBytes];
  Text text(dictionary);
  text.add("{'descr': '%s', 'fortran_order': False, 'shape': (",
           std::array{"<f4", "|u1", "|i1", "<i4", "<f2", "<i8", "|b1"}[tensor.type]);
  for (int i = 0; i < tensor.rank; ++i) text.add("%" PRId64 ", ", tensor.sizes[i]);
  text.add(")}");
  text.add("%*s\n", static_cast<int>(kHeaderBytes - sizeof kStart - 1 - text.size()), "");

  AtomicFile file;
  LW_TRY(file.open(path));
  file.write(kStart, sizeof kStart);
  file.write(dictionary, text.size());
  const Index bytes = tensor.element_size();
  for (Index row = 0; row < tensor.rows(); ++row) {
    const char* start = static_cast<const char*>(tensor.data) + tensor.row_offset(row) * bytes;
    for (Index j = 0; j < tensor.row_length(); ++j)
      file.write(start + j * tensor.strides[tensor.rank - 1] * bytes, bytes);
  }
  return file.commit();
}

lw_status dump(const Call& call, bool has_run, const char* parent, std::span<char> folder) {
  LW_TRY(make_new_folder(parent, folder));
  char path[512];
  for (size_t i = 0; i <= call.inputs.size(); ++i) {
    const bool is_output = i == call.inputs.size();
    const TensorView* tensor = is_output ? &call.output : &call.inputs[i];
    const bool is_overwritten =
        has_run && !is_output &&
        (tensor->data == call.output.data || tensor->data == call.by_product.data);
    if (tensor->name == nullptr || (is_output && !has_run) || is_overwritten) continue;
    LW_TRY(write_npy(*tensor, Text(path).add("%s/%s.npy", folder.data(), tensor->name).data()));
  }
  if (call.layer == nullptr) return LW_OK;
  return save(*call.layer, Text(path).add("%s/layer.lwl", folder.data()).data());
}

}  // namespace
}  // namespace lw

lw_status lw_finite_check::set_up(const char* dump_directory, bool prints) {
  prints_ = prints;
  return dump_directory == nullptr ? LW_OK : lw::prepare_folder(dump_directory, dump_directory_);
}

lw_status lw_finite_check::before(const lw::Call& call) {
  // A call with no outputs reads nothing, and its pointers are not checked.
  if (call.output.rows() == 0) return LW_OK;
  for (const lw::TensorView& input : call.inputs) LW_TRY(inspect(call, input));
  return LW_OK;
}

lw_status lw_finite_check::after(const lw::Call& call, const lw_trace_event& /*event*/) {
  return inspect(call, call.output);
}

lw_status lw_finite_check::inspect(const lw::Call& call, const lw::TensorView& tensor) {
  using namespace lw;
  char message[kLineRoom];
  Text text(message);
  if (!tensor.is_examined || !find_bad_value(tensor, text)) return LW_OK;
  text.add(" in %s", call.operation);
  if (*call.name() != '\0') text.add(" ").add_quoted(call.name());
  text.add(" [%s]", call.shape);
  if (!has_failed_ && *dump_directory_ != '\0') {
    char folder[sizeof dump_directory_ + 32];
    const bool has_dumped = dump(call, &tensor == &call.output, dump_directory_, folder) == LW_OK;
    text.add(has_dumped ? "; its tensors are in %s" : "; no dump: %s",
             has_dumped ? folder : lw_last_error());
  }
  if (!has_failed_ && prints_) std::fprintf(stderr, "lanewise: %s\n", message);
  has_failed_ = true;
  return fail(LW_NOT_FINITE, "%s", message);
}
