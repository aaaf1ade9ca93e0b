// A unit walks K in blocks and, within each, its columns in blocks. Sums wait in scratch memory
// between blocks of K, so blocking never regroups them.
#include "kernels/ops/encoding.h"
#include "kernels/ops/gemm.h"

namespace lw {
namespace {

// Of the 4 MB that a thread may use, this much holds partial sums.
constexpr Index kMaxPartialFloats = Index{512} * 1024;

// Reading B where it lies saves a pass over it, which matters unless many rows share that pass. But
// rows a large power of two apart fall in the same few sets of L1, and a narrow tile chokes on
// that.
bool reads_b_in_place(const Machine& machine, const Gemm& gemm) {
  const ProductKernels& kernels = *machine.kernels.product;
  const Index stride_bytes = gemm.b_stride * kFloatBytes;
  const bool collides = stride_bytes % 2048 == 0;
  if (gemm.b_layout != BLayout::kRows) return false;
  if (gemm.m <= 8) return true;
  const bool is_aligned = gemm.b_stride % kernels.lanes == 0 && gemm.n % kernels.lanes == 0;
  if (gemm.k * stride_bytes <= machine.caches.l1) return is_aligned || gemm.m < 8 * kernels.lanes;
  if (kernels.tile_columns == kPanel) return !collides && gemm.m <= 8 * kernels.lanes;
  const bool is_cached = gemm.k * stride_bytes <= machine.caches.l2 / 4;
  return gemm.m <= (collides ? 32 : 96) || (is_cached && is_aligned && !collides);
}

}  // namespace

BlockShape cached_block(const Machine& machine, Index k, Index n, Index columns, Index depth_step) {
  // A quarter of L2 leaves room for the next block, which is being prefetched, and for A and C.
  const Index floats = machine.caches.l2 / 4 / kFloatBytes;
  if (k * round_up(n, kPanel) <= floats) return {std::max<Index>(k, 1), round_up(n, kColumnStep)};
  const Index depth = even_piece(k, floats / std::min(round_up(n, kPanel), columns), depth_step);
  return {depth, even_piece(n, floats / depth, kColumnStep)};
}

TiledGemmJob::TiledGemmJob(const Machine& machine, const Gemm& gemm)
    : GemmJob(machine, gemm), decoding_(*machine.kernels.decoding) {
  if (gemm.is_empty()) return;
  Index rows = gemm.m;
  if (gemm.b_layout == BLayout::kPanels) {
    kernel_ = "tile";
    block_ = cached_block(machine, gemm.k, gemm.n, kColumnStep);
    if (gemm.m <= kernels_.tile_rows)
      block_ = {std::max<Index>(gemm.k, 1), round_up(gemm.n, kColumnStep)};
    // A stays in the cache while the blocks of B pass.
    if (block_.columns < gemm.n) rows = 512;
  } else if (gemm.b_layout == BLayout::kCoded) {
    kernel_ = "tile-decoding";
    packs_b_ = true;
    block_ = cached_block(machine, gemm.k, gemm.n, kColumnStep, kMaxBlockSize);
  } else if (!reads_b_in_place(machine, gemm)) {
    kernel_ = "tile-packing";
    packs_b_ = true;
    // Deep blocks spare the partial sums of many rows; wide ones are quicker to pack.
    const bool is_wide = gemm.m < 256 && gemm.b_layout == BLayout::kRows;
    block_ = cached_block(machine, gemm.k, gemm.n, is_wide ? 512 : kColumnStep);
  } else if (gemm.m <= 8 && gemm.k * gemm.n * kFloatBytes > machine.caches.l2 / 4) {
    kernel_ = "tile-streamed";
    streams_b_ = true;
    units_per_thread_ = 1;  // Shorter runs of memory would cost more than a slow core does.
    block_ = {gemm.m <= 2 ? 8 : 16, 4096};
  } else {
    kernel_ = "tile-in-place";
    block_ = cached_block(machine, gemm.k, gemm.n, 128);
  }

  Index columns = block_.columns;
  if (gemm.a_is_transposed) {
    // One transposed block of A serves several blocks of columns.
    block_.depth = std::min(block_.depth, even_piece(gemm.k, 512, 4));
    rows = std::min(rows, Index{512});
    columns = std::max(columns, whole_steps(1024, block_.columns));
  }
  const bool blocks_k = block_.depth < gemm.k;
  if (blocks_k) {
    rows = std::min(rows, kMaxPartialFloats / std::min(columns, round_up(gemm.n, kColumnStep)));
  }
  units_ = grid_.cut(rows, kernels_.tile_rows, columns, kColumnStep, wanted_units());
  block_.columns = std::min({block_.columns, grid_.columns(), round_up(gemm.n, kPanel)});
  prefetches_a_ = !gemm.a_is_transposed && block_.depth >= 256 &&
                  gemm.m * gemm.k * kFloatBytes > 2 * machine.caches.l2;
  // Short sums are finished faster than main memory takes them.
  prefetches_c_ =
      gemm.k <= 32 && gemm.matrices() * gemm.m * gemm.n * kFloatBytes > 12 * machine.caches.l2;

  if (gemm.a_is_transposed) packed_a_ = reserve<float>(grid_.rows() * (block_.depth + kPanel));
  if (packs_b_) packed_b_ = reserve<float>((block_.depth + 1) * block_.columns);
  if (blocks_k) partial_ = reserve<float>(grid_.rows() * round_up(grid_.columns(), block_.columns));
}

void TiledGemmJob::run(Index unit, std::byte* scratch) const {
  const Rectangle place = grid_.at(unit);
  Segment segment{};
  Block block{};
  block.rows = place.rows.count;
  block.segments = &segment;
  block.prefetches_a = prefetches_a_;
  block.partial_stride = block_.columns;

  Range depth;
  do {
    depth = {depth.end(), std::min(block_.depth, gemm_.k - depth.end())};
    segment.depth = depth.count;
    block.resumes = depth.first > 0;
    block.finishes = depth.end() == gemm_.k;
    block.prefetches_c = block.finishes && prefetches_c_;
    aim_at_a(place, depth, scratch, block);
    for (Index done = 0; done < place.columns.count; done += block_.columns) {
      const Range columns{place.columns.first + done,
                          std::min(block_.columns, place.columns.count - done)};
      block.columns = columns.count;
      if (depth.count < gemm_.k) block.partial = partial_.in(scratch) + done * grid_.rows();
      aim_at_b(gemm_.b + place.offsets.b, depth, columns, scratch, block);
      aim_at_outputs(place, columns.first, block);
      kernels_.multiply(block);
    }
  } while (!block.finishes);
}

void TiledGemmJob::aim_at_a(const Rectangle& rectangle, Range depth, std::byte* scratch,
                            Block& block) const {
  if (!gemm_.a_is_transposed) {
    block.a = gemm_.a + rectangle.offsets.a + rectangle.rows.first * gemm_.a_stride + depth.first;
    block.a_stride = gemm_.a_stride;
    return;
  }
  // The odd stride keeps the rows of a tile in different cache sets.
  block.a = packed_a_.in(scratch);
  block.a_stride = block_.depth + kPanel;
  kernels_.transpose(
      gemm_.a + rectangle.offsets.a + depth.first * gemm_.a_stride + rectangle.rows.first,
      gemm_.a_stride, depth.count, block.rows, packed_a_.in(scratch), block.a_stride);
}

void TiledGemmJob::aim_at_b(const float* b, Range depth, Range columns, std::byte* scratch,
                            Block& block) const {
  const Index stride = gemm_.b_stride;
  if (gemm_.b_layout == BLayout::kPanels) {
    const auto at = [&](Index k, Index column) {
      return b + column / kPanel * stride + k * kPanel;
    };
    block.b = at(depth.first, columns.first);
    block.b_stride = stride;
    const bool is_only_block = depth.count == gemm_.k && columns.count == gemm_.n;
    if (is_only_block && gemm_.m > 2 * kernels_.tile_rows) return;
    block.b_next =
        depth.end() < gemm_.k ? at(depth.end(), columns.first) : at(0, columns.end() % gemm_.n);
  } else if (packs_b_) {
    // A spare row between panels keeps them in different cache sets.
    float* packed = packed_b_.in(scratch);
    block.b = packed;
    block.b_stride = (depth.count + 1) * kPanel;
    if (gemm_.b_layout == BLayout::kCoded) {
      const Coding& coding = *gemm_.coding;
      for (Index column = 0; column < columns.count; column += kPanel, packed += block.b_stride) {
        const auto* panel =
            reinterpret_cast<const uint8_t*>(b + (columns.first + column) / kPanel * stride);
        decoding_.decode[static_cast<int>(coding.code)](panel + panel_bytes(coding, depth.first),
                                                        coding, depth.count, packed);
      }
    } else if (gemm_.b_layout == BLayout::kRows) {
      kernels_.pack(b + depth.first * stride + columns.first, stride, depth.count, columns.count,
                    packed, block.b_stride);
    } else {
      kernels_.pack_transposed(b + columns.first * stride + depth.first, stride, columns.count,
                               depth.count, packed, block.b_stride);
    }
  } else {
    block.b = b + depth.first * stride + columns.first;
    block.b_stride = stride;
    block.b_is_packed = false;
    // Main memory serves one long stream best. With more arithmetic to hide behind, it is cheaper
    // for each tile to fetch for the one a few to its right.
    if (streams_b_ && gemm_.m <= 2) {
      const Index rows = std::min(block_.depth, gemm_.k - depth.end());
      block.upcoming = {rows > 0 ? block.b + depth.count * stride : nullptr, rows, columns.count,
                        stride};
    } else if (streams_b_) {
      block.b_next = block.b + std::min<Index>(columns.count, 256);
    }
  }
}

}  // namespace lw
