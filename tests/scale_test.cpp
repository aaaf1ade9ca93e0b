// Tensors beyond 2^31 elements, and memory as shapes grow and shrink. Sanitizers would drown these.
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "reference/quantized_problem.h"
#include "reference/random_cases.h"
#include "reference/tensor_problem.h"
#include "tests/support/tier_test.h"
#include "tests/support/workloads.h"

namespace lanewise::testing {
namespace {

// A huge array that takes little memory. Its ends are its own, and the rest is one piece, repeated.
class Sparse {
 public:
  explicit Sparse(int64_t count) : bytes_((count * sizeof(float) / kPiece + 1) * kPiece) {
    void* start = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const int file = memfd_create("piece", 0);
    bool is_mapped = start != MAP_FAILED && file >= 0 && ftruncate(file, kPiece) == 0;
    data = static_cast<float*>(start);
    for (size_t offset = kPiece; is_mapped && offset + 2 * kPiece < bytes_; offset += kPiece) {
      is_mapped = mmap(data + offset / sizeof(float), kPiece, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED;
    }
    close(file);
    if (!is_mapped) throw std::bad_alloc();
  }
  ~Sparse() { munmap(data, bytes_); }
  Sparse(const Sparse&) = delete;
  Sparse& operator=(const Sparse&) = delete;

  float* data;

 private:
  static constexpr size_t kPiece = size_t{8} << 20;

  size_t bytes_;
};

constexpr int64_t kChannels = 16;
constexpr int64_t kWidth = 2048;
constexpr int64_t kHeight = (int64_t{1} << 31) / kChannels / kWidth + 9;
constexpr int64_t kCount = kHeight * kWidth * kChannels;
constexpr int64_t kEndRows = 12;  // Some before element 2^31, and some after.
constexpr int64_t kEndCount = kEndRows * kWidth * kChannels;

// run(rows, input, output) must give at each end of a huge tensor what it gives for that end alone,
// but for a row of the image at the cut.
template <class Run>
void expect_right_at_both_ends(Run run) {
  static_assert(kCount > int64_t{1} << 31 && kCount - kEndCount < int64_t{1} << 31);
  constexpr int64_t kRow = kWidth * kChannels;
  const Sparse input(kCount);
  const Sparse output(kCount);
  Random random(1);
  for (const int64_t start : {int64_t{0}, kCount - kEndCount})
    random.fill(std::span(input.data + start, kEndCount));
  run(kHeight, input.data, output.data);
  for (const int64_t start : {int64_t{0}, kCount - kEndCount}) {
    Tensor alone(kEndCount, NAN);
    run(kEndRows, input.data + start, alone.data());
    const int64_t first = start == 0 ? 0 : kRow;
    EXPECT_FALSE(std::isnan(alone.back()));
    EXPECT_TRUE(same_bits({output.data + start + first, kEndCount - kRow},
                          {&alone[first], kEndCount - kRow}));
  }
}

TEST(Beyond2To31Elements, AProduct) {
  Random random(2);
  const Tensor b = random_tensor(kChannels * kChannels, random);
  expect_right_at_both_ends([&](int64_t rows, const float* a, float* c) {
    auto desc = make<lw_matmul_desc>();
    desc.m = rows * kWidth;
    desc.n = desc.k = kChannels;
    desc.a = a;
    desc.b = b.data();
    desc.c = c;
    matmul(desc, {"", 0});
  });
}

TEST(Beyond2To31Elements, AConvolution) {
  LayerCase shape = conv_case(4, kChannels, kChannels, 1);
  shape.axes[0] = {4, 2, 1, 1, 1, 0};
  Random random(2);
  const LayerProblem problem(shape, random);
  expect_right_at_both_ends([&](int64_t rows, const float* input, float* output) {
    lw_run_desc run = with_memory(problem.run_desc(), output, {});
    run.input = input;
    run.input_size[0] = rows;
    run.input_size[1] = kWidth;
    problem.layer().run(run, {"", 0});
  });
}

size_t bytes_in_use() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

TEST(Memory, DoesNotGrowOverTenThousandSmallerShapes) {
  const Context context("", 2);
  for (const Workload& workload : all_workloads())
    find_parallel_draw(workload).make()->compute(context);
  const std::vector<int32_t> formats = compressed_formats();
  Random random(1);
  const auto run_some = [&](int count) {
    for (int i = 0; i < count; ++i) {
      LayerProblem(random_layer(static_cast<Family>(i % kFamilies), 1, random), random)
          .compute(context);
      QuantizedProblem(random_compressed_dense(formats[i % formats.size()], 1, random), random)
          .compute(context);
      TensorProblem(static_cast<TensorCall>(i % kTensorCalls), 1, random).compute(context);
      MatmulProblem(random_matmul(1, random), random).compute(context);
    }
  };
  run_some(100);
  const size_t before = bytes_in_use();
  run_some(2500);
  // The allocator counts its own cache of small blocks as in use.
  EXPECT_LT(bytes_in_use(), before + 100'000);
}

}  // namespace
}  // namespace lanewise::testing
