// A unit walks K in blocks and, within each, its columns in blocks. Sums wait in scratch memory
// between blocks of K, so blocking never regroups them. A long sum is carried at fixed terms.
#include <bit>

#include "kernels/ops/gemm/gemm_job.h"
#include "kernels/ops/long_sums.h"
#include "kernels/ops/quantized/encoding.h"

namespace lw {
namespace {

bool has_large_b_by_rows(const Machine& machine, const Gemm& gemm) {
  return gemm.b_layout == BLayout::kRows &&
         gemm.k * gemm.n * kFloatBytes > block_budget(machine.caches.l2);
}

// With few rows, a large B is read once, in the order in which it lies.
bool streams_b(const Machine& machine, const Gemm& gemm) {
  return gemm.m <= kMostStreamedRows && has_large_b_by_rows(machine, gemm);
}

// Packing would leave the multipliers idle while B comes from beyond L2. Here the tiles that read
// one strip of B in place fetch the next.
bool reads_b_in_strips(const Machine& machine, const Gemm& gemm) {
  if (!has_large_b_by_rows(machine, gemm)) return false;
  if (machine.core == Core::kZen3)
    return gemm.m <= kMostZen3StripRows && gemm.b_stride * kFloatBytes % kCollidingStride != 0;
  return machine.core == Core::kIntel && gemm.m <= most_strip_rows(machine.kernels.gemm->lanes);
}

// Reading B where it lies saves a pass over it, which matters unless many rows share that pass.
bool reads_b_in_place(const Machine& machine, const Gemm& gemm) {
  const GemmKernels& kernels = *machine.kernels.gemm;
  const Index stride_bytes = gemm.b_stride * kFloatBytes;
  const bool collides = stride_bytes % kCollidingStride == 0;
  if (gemm.b_layout != BLayout::kRows) return false;
  if (gemm.m <= kMostStreamedRows) return true;
  const Index few_rows = most_in_place_rows_of_narrow_tile(kernels.lanes);
  const bool is_aligned = gemm.b_stride % kernels.lanes == 0 && gemm.n % kernels.lanes == 0;
  if (gemm.k * stride_bytes <= machine.caches.l1) return is_aligned || gemm.m < few_rows;
  // On Intel, tiles wait for each row of a wide B that has to come from beyond L2.
  if (machine.core == Core::kIntel && gemm.n > kInPlaceBlockColumns &&
      needs_prefetching(gemm.k * stride_bytes, machine.caches.l2))
    return false;
  if (kernels.tile_columns == kPanel) return !collides && gemm.m <= few_rows;
  const bool is_cached = gemm.k * stride_bytes <= block_budget(machine.caches.l2);
  return gemm.m <= most_in_place_rows(collides) || (is_cached && is_aligned && !collides);
}

// Prefetching slows one row down by a sixth: on AMD Zen 4 if its weights are in L3, and on Zen 3
// wherever they are.
bool leaves_row_to_hardware(const Machine& machine, const Gemm& gemm) {
  const bool is_warm = gemm.k * gemm.n * kFloatBytes <= kMostWarmWeightBytes;
  return gemm.m == 1 && (machine.core == Core::kZen3 || (is_zen4_or_5(machine.core) && is_warm));
}

// Whether the hardware's own prefetcher reads a streamed B best.
bool streams_unaided(const Machine& machine, const Gemm& gemm) {
  if (gemm.m > kMostUnaidedRows) return false;
  if (gemm.b_stride <= kMostNarrowColumns) return true;  // It is one stream.
  if (!is_zen4_or_5(machine.core))
    return machine.core == Core::kIntel || machine.core == Core::kZen3;
  return leaves_row_to_hardware(machine, gemm) ||
         (gemm.m == 1 && machine.kernels.gemm->lanes == kPanel);
}

}  // namespace

BlockShape cached_block(Index budget, Index k, Index n, Index columns, Index depth_step) {
  const Index floats = budget / kFloatBytes;
  if (k * round_up(n, kPanel) <= floats) return {std::max<Index>(k, 1), round_up(n, kColumnStep)};
  const Index depth = even_piece(k, floats / std::min(round_up(n, kPanel), columns), depth_step);
  return {depth, even_piece(n, floats / depth, kColumnStep)};
}

TiledGemmJob::TiledGemmJob(const Machine& machine, const Gemm& gemm)
    : GemmJob(machine, gemm),
      decoding_(*machine.kernels.decoding),
      rowwise_(*machine.kernels.rowwise) {
  if (gemm.is_empty()) return;
  const Index l2 = machine.caches.l2;
  Index rows = gemm.m;
  if (gemm.b_layout == BLayout::kPanels) {
    kernel_ = "tile";
    block_ = cached_block(block_budget(l2), gemm.k, gemm.n, kColumnStep);
    if (gemm.m <= kernels_.tile_rows)
      block_ = {std::max<Index>(gemm.k, 1), round_up(gemm.n, kColumnStep)};
    is_one_stream_ = reads_one_stream(machine, gemm, gemm.has_cold_weights) && !is_long_sum(gemm.k);
    prefetches_b_ = !is_one_stream_ && !leaves_row_to_hardware(machine, gemm);
    if (block_.columns < gemm.n) rows = kMostUnitRows;
  } else if (gemm.b_layout == BLayout::kCompressed) {
    kernel_ = "tile-decoding";
    packs_b_ = true;
    block_ = cached_block(block_budget(l2), gemm.k, gemm.n, kColumnStep, kMaxBlockSize);
  } else if (streams_b(machine, gemm)) {
    kernel_ = "tile-streamed";
    streams_b_ = true;
    units_per_thread_ = 1;  // Shorter runs of memory would cost more than a slow core does.
    prefetches_b_ = !streams_unaided(machine, gemm);
    block_ = {streamed_block_depth(gemm.m, gemm.n, !prefetches_b_), kStreamedBlockColumns};
  } else if (reads_b_in_strips(machine, gemm)) {
    kernel_ = "tile-strips";
    reads_strips_ = true;
    const Index depth = strip_depth(gemm.b_stride * kFloatBytes, l2);
    block_ = {even_piece(gemm.k, depth, 4), kColumnStep};
  } else if (!reads_b_in_place(machine, gemm)) {
    kernel_ = "tile-packing";
    packs_b_ = true;
    block_ = cached_block(packed_block_budget(gemm.m, l2), gemm.k, gemm.n,
                          packed_block_columns(gemm.m, gemm.b_layout == BLayout::kRows));
    // Whole columns that lie end to end take the room of their panels, so tiles can fetch them.
    prefetches_b_ = machine.core == Core::kIntel && gemm.b_layout == BLayout::kColumns &&
                    gemm.b_stride == gemm.k && gemm.m <= most_strip_rows(kernels_.lanes);
  } else {
    kernel_ = "tile-in-place";
    block_ = cached_block(block_budget(l2), gemm.k, gemm.n, kInPlaceBlockColumns);
  }

  Index columns = block_.columns;
  if (reads_strips_) columns = even_piece(gemm.n, kMostStripSums / gemm.m, kColumnStep);
  if (gemm.a_is_transposed) {
    block_.depth = std::min(block_.depth, even_piece(gemm.k, kTransposedBlockDepth, 4));
    rows = std::min(rows, kMostUnitRows);
    columns = std::max(columns, whole_steps(kTransposedUnitColumns, block_.columns));
  }
  const bool is_long = is_long_sum(gemm.k);
  if (is_long) {
    static_assert(kLongSumBlock % kMaxBlockSize == 0);
    if (reads_strips_) {
      block_.depth = std::bit_floor(static_cast<size_t>(block_.depth));
    } else if (!streams_b_) {
      const Index most = block_budget(l2) / kFloatBytes / kLongSumBlock;
      block_ = {kLongSumBlock, even_piece(gemm.n, std::min(most, kMaxBlockColumns), kColumnStep)};
    }
    columns = block_.columns;
    rows = std::min(rows, kMostUnitRows);
  }
  const bool blocks_k = block_.depth < gemm.k;
  if (blocks_k) {
    const Index room = kMaxPartialFloats / (is_long ? 4 : 1);
    rows = std::min(rows, room / std::min(columns, round_up(gemm.n, kColumnStep)));
  }
  // Reserving for the largest unit keeps the workspace from falling as the rows grow.
  const Index most_partial_floats =
      round_up(std::min(rows, gemm.m), kernels_.tile_rows) *
      round_up(std::min(round_up(columns, kColumnStep), round_up(gemm.n, kPanel)),
               std::min(block_.columns, round_up(gemm.n, kPanel)));
  // Where each thread can keep all of B, whole rows of C are quicker to write than parts.
  const Index own_rows = round_up(divide_up(gemm.m, wanted_units()), kernels_.tile_rows);
  if (gemm.b_layout == BLayout::kPanels && block_.columns >= gemm.n && own_rows >= kFewestOwnRows)
    rows = std::min(rows, own_rows);
  units_ = grid_.cut(rows, kernels_.tile_rows, columns, kColumnStep, wanted_units());
  // A narrower tile beats an idle thread.
  if (units_ < threads_)
    units_ = grid_.cut(grid_.rows(), kernels_.tile_rows, grid_.columns(), kPanel, threads_);
  block_.columns = std::min({block_.columns, grid_.columns(), round_up(gemm.n, kPanel)});
  if (is_one_stream_) block_.columns = kPanel;
  prefetches_a_ =
      !gemm.a_is_transposed && prefetches_inputs(block_.depth, gemm.m * gemm.k * kFloatBytes, l2);
  prefetches_panels_ = prefetches_panels(machine, block_.depth, block_.columns);
  // On AMD Zen 5, fetching C costs up to a quarter.
  prefetches_c_ = !is_zen4_or_5(machine.core) &&
                  prefetches_outputs(gemm.k, gemm.matrices() * gemm.m * gemm.n * kFloatBytes, l2);

  if (gemm.a_is_transposed) packed_a_ = reserve<float>(grid_.rows() * (block_.depth + kPanel));
  if (packs_b_) packed_b_ = reserve<float>((block_.depth + 1) * block_.columns);
  if (blocks_k) partial_ = reserve<float>(most_partial_floats);
  if (is_long) totals_ = reserve<float>(most_partial_floats);
}

void TiledGemmJob::run(Index unit, std::byte* scratch) const {
  const Rectangle place = grid_.at(unit);
  Segment segment{};
  GemmBlock block{};
  block.rows = place.rows.count;
  block.a.segments = &segment;
  block.prefetches.a = prefetches_a_;
  block.prefetches.b = prefetches_panels_;
  block.partial.stride = block_.columns;
  const bool is_long = is_long_sum(gemm_.k);

  Range depth;
  do {
    depth = {depth.end(), std::min(block_.depth, gemm_.k - depth.end())};
    segment.depth = depth.count;
    block.partial.resumes = depth.first > 0;
    block.partial.finishes = depth.end() == gemm_.k && !is_long;
    block.prefetches.c = block.partial.finishes && prefetches_c_;
    aim_at_a(place, depth, scratch, block);
    for (Index done = 0; done < place.columns.count; done += block_.columns) {
      const Range columns{place.columns.first + done,
                          std::min(block_.columns, place.columns.count - done)};
      block.columns = columns.count;
      if (depth.count < gemm_.k) block.partial.start = partial_.in(scratch) + done * grid_.rows();
      aim_at_b(gemm_.b + place.offsets.b, depth, columns, scratch, block);
      if (reads_strips_) block.prefetches.next_b = next_strip(place, depth, columns);
      block.c = output_at(place, columns.first);
      kernels_.multiply(block);
    }
    if (is_long) end_long_block(block, depth, scratch);
  } while (depth.end() < gemm_.k);
}

const float* TiledGemmJob::next_strip(const Rectangle& rectangle, Range depth,
                                      Range columns) const {
  const float* b = gemm_.b + rectangle.offsets.b;
  if (columns.end() < rectangle.columns.end())
    return b + depth.first * gemm_.b_stride + columns.end();
  return depth.end() < gemm_.k ? b + depth.end() * gemm_.b_stride + rectangle.columns.first
                               : nullptr;
}

// The unit is one block wide.
void TiledGemmJob::end_long_block(GemmBlock block, Range depth, std::byte* scratch) const {
  const bool is_last = depth.end() == gemm_.k;
  if (!is_last && depth.end() % kLongSumBlock != 0) return;
  const LongSums sums{rowwise_, block.partial.start, totals_.in(scratch),
                      block.rows * block.partial.stride};
  sums.end_block(depth.end() == kLongSumBlock, is_last);
  if (!is_last) return;
  // With no terms left, tiles take the sums through the epilogue.
  block.a.segment_count = 0;
  block.partial.finishes = true;
  block.prefetches = {};
  kernels_.multiply(block);
}

void TiledGemmJob::aim_at_a(const Rectangle& rectangle, Range depth, std::byte* scratch,
                            GemmBlock& block) const {
  if (!gemm_.a_is_transposed) {
    block.a.rows.start =
        gemm_.a + rectangle.offsets.a + rectangle.rows.first * gemm_.a_stride + depth.first;
    block.a.rows.stride = gemm_.a_stride;
    return;
  }
  // The odd stride keeps the rows of a tile in different cache sets.
  block.a.rows.start = packed_a_.in(scratch);
  block.a.rows.stride = block_.depth + kPanel;
  kernels_.transpose(
      gemm_.a + rectangle.offsets.a + depth.first * gemm_.a_stride + rectangle.rows.first,
      gemm_.a_stride, depth.count, block.rows, packed_a_.in(scratch), block.a.rows.stride);
}

void TiledGemmJob::aim_at_b(const float* b, Range depth, Range columns, std::byte* scratch,
                            GemmBlock& block) const {
  const Index stride = gemm_.b_stride;
  if (gemm_.b_layout == BLayout::kPanels) {
    const auto at = [&](Index k, Index column) {
      return b + column / kPanel * stride + k * kPanel;
    };
    block.b = at(depth.first, columns.first);
    block.b_stride = stride;
    const bool is_only_block = depth.count == gemm_.k && columns.count == gemm_.n;
    const bool is_cold = gemm_.has_cold_weights;
    if (!prefetches_b_ || (is_only_block && !is_cold && gemm_.m > 2 * kernels_.tile_rows)) return;
    // In a model, the next layer's weights follow these.
    const Index next = is_cold ? round_up(columns.end(), kPanel) : columns.end() % gemm_.n;
    block.prefetches.next_b = depth.end() < gemm_.k ? at(depth.end(), columns.first) : at(0, next);
  } else if (packs_b_) {
    // A spare row between panels keeps them in different cache sets.
    float* packed = packed_b_.in(scratch);
    block.b = packed;
    block.b_stride = (depth.count + 1) * kPanel;
    if (gemm_.b_layout == BLayout::kCompressed) {
      const WeightLayout& layout = *gemm_.layout;
      const auto at = [&](Index k, Index column) {
        return b + column / kPanel * stride + panel_bytes(layout, k) / kFloatBytes;
      };
      for (Index column = 0; column < columns.count; column += kPanel, packed += block.b_stride) {
        const auto* panel =
            reinterpret_cast<const uint8_t*>(at(depth.first, columns.first + column));
        decoding_.decode[static_cast<int>(layout.type)](panel, layout, depth.count, packed);
      }
      // Decoding has too little arithmetic to hide main memory, so the tiles fetch the next block.
      const Index k = depth.end() < gemm_.k ? depth.end() : 0;
      const Index column = k > 0 ? columns.first : columns.end();
      const Index panels = divide_up(std::min(block_.columns, gemm_.n - column), kPanel);
      const Index bytes = panel_bytes(layout, std::min(block_.depth, gemm_.k - k));
      block.prefetches.upcoming = {panels > 0 ? at(k, column) : nullptr, panels,
                                   bytes / kFloatBytes, stride};
    } else if (gemm_.b_layout == BLayout::kRows) {
      kernels_.pack(b + depth.first * stride + columns.first, stride, depth.count, columns.count,
                    packed, block.b_stride);
    } else {
      kernels_.pack_transposed(b + columns.first * stride + depth.first, stride, columns.count,
                               depth.count, packed, block.b_stride);
      const bool has_next = prefetches_b_ && depth.count == gemm_.k && columns.end() < gemm_.n;
      block.prefetches.next_b = has_next ? b + columns.end() * stride : nullptr;
    }
  } else {
    block.b = b + depth.first * stride + columns.first;
    block.b_stride = stride;
    block.b_is_packed = false;
    // Main memory serves one long stream best. With more arithmetic to hide behind, it is cheaper
    // for each tile to fetch for the one a few to its right.
    if (!prefetches_b_) return;
    if (gemm_.m <= 2) {
      const Index rows = std::min(block_.depth, gemm_.k - depth.end());
      block.prefetches.upcoming = {rows > 0 ? block.b + depth.count * stride : nullptr, rows,
                                   columns.count, stride};
    } else {
      block.prefetches.next_b = block.b + std::min<Index>(columns.count, kStreamedColumnsAhead);
    }
  }
}

}  // namespace lw
