// Walks kVectors vectors of columns down their packed blocks, a group of kBlockDepth terms at a
// time. It is all that the kernels know of a type of blocks.
#pragma once

#include "kernels/micro/quantized/block_header.h"
#include "kernels/tables/blockwise.h"
#include "kernels/tables/code_fields.h"

LW_TIER_BEGIN

template <WeightType kType, int kVectors>
class PackedBlocks {
 public:
  static constexpr WeightTypeTraits kTraits = kTraitsOf<kType>;
  static constexpr int kZeroPoint = 1 << (kTraits.bits - 1);  // Unless the header has others.
  static constexpr Index kGroupBytes = kTraits.bits * kLineBytes;

  LW_INLINE PackedBlocks(const PackedPanels& panels, Index panel)
      : header_(panels.layout),
        stride_(panels.stride),
        last_group_((kIsFixed ? kTraits.block_size : panels.layout.block_size) / kBlockDepth - 1),
        group_(panels.first & last_group_) {
    const Index blocks = panels.first >> __builtin_ctzll(last_group_ + 1);
    place_ = panels.start + panel * stride_ + blocks * header_bytes() +
             (panels.first - group_) * kGroupBytes;
    read_header();
    place_ += group_ * kGroupBytes;
  }

  LW_INLINE void start_group() {
    if (group_ <= last_group_) return;
    group_ = 0;
    read_header();
  }
  LW_INLINE void end_group() {
    place_ = opaque(place_ + kGroupBytes);
    ++group_;
  }

  LW_INLINE uintptr_t address() const { return address_of(place_); }

  // A step's four codes for each of vector j's columns, as bytes.
  template <int kStep, int kField = 0>
  LW_INLINE U32 codes(int j) const {
    if constexpr (kField == kCodeFields<kTraits.bits>.count) {
      return U32{};
    } else {
      constexpr CodeField kAt = kCodeFields<kTraits.bits>.at[kField];
      if constexpr (kAt.step != kStep) {
        return codes<kStep, kField + 1>(j);
      } else {
        const U32 line = read<U32>(b(j, kAt.line * kLineBytes));
        if (kAt.width == 8) return line ^ splat_bytes(kByteCodeFlip);
        const U32 mask = splat_bytes(((1 << kAt.width) - 1) << kAt.to);
        return (line >> (kAt.from - kAt.to) & mask) | codes<kStep, kField + 1>(j);
      }
    }
  }
  template <int kStep = 0>
  LW_INLINE void all_codes(int j, U32 (&steps)[kGroupSteps]) const {
    steps[kStep] = codes<kStep>(j);
    if constexpr (kStep + 1 < kGroupSteps) all_codes<kStep + 1>(j, steps);
  }

  // Of the group's first half or its second. An f16 times a byte is exact.
  LW_INLINE F32 scale(int j, int half) const {
    if constexpr (kTraits.sub_block_size == 0) {
      return scales_[j];
    } else if constexpr (kTraits.has_minima) {
      return scales_[j] * to_float(sub_block_byte(j, group_));
    } else {
      return scales_[j] * to_float(sub_block_byte(j, 2 * group_ + half) - 128);
    }
  }
  LW_INLINE F32 minimum(int j) const {
    if (kTraits.sub_block_size == 0) return extras_[j];
    return extras_[j] * to_float(sub_block_byte(j, kSubBlockBytes / 2 + group_));
  }
  // The weight whose code is kZeroPoint.
  LW_INLINE F32 middle(int j) const { return mul_add(scale(j, 0), splat(kZeroPoint), minimum(j)); }

  LW_INLINE bool has_zero_points() const { return !kIsFixed && header_.has_zero_points(); }
  // kZeroPoint less the block's own.
  LW_INLINE F32 shift(int j) const {
    return to_float(kZeroPoint - load_bytes(column(bytes_, j, 1)));
  }

  // Where vector j's columns start, if each takes `width` bytes from `offset` on.
  LW_INLINE const uint8_t* b(int j, Index offset = 0, Index width = 4) const {
    return column(place_ + offset, j, width);
  }

 private:
  static constexpr bool kIsFixed = kTraits.block_size > 0;
  static constexpr Index kHalvesBytes = (kTraits.has_minima ? 4 : 2) * kPanel;

  LW_INLINE Index header_bytes() const {
    if (!kIsFixed) return header_.bytes();
    return kHalvesBytes + (kTraits.sub_block_size > 0 ? kSubBlockBytes * kPanel : 0);
  }

  LW_INLINE const uint8_t* column(const uint8_t* start, int j, Index width) const {
    return start + j / kPanelVectors * stride_ + j % kPanelVectors * kLanes * width;
  }
  LW_INLINE U32 sub_block_byte(int j, Index row) const {
    return load_bytes(column(bytes_ + row * kPanel, j, 1));
  }

  LW_INLINE void read_header() {
    if constexpr (kIsFixed) {
      LW_UNROLL
      for (int j = 0; j < kVectors; ++j) {
        scales_[j] = load_f16(b(j, 0, 2));
        extras_[j] = kTraits.has_minima ? load_f16(b(j, 2 * kPanel, 2)) : zero();
        if (kTraits.sub_block_size > 0) extras_[j] = extras_[j] * splat(-1);
      }
      bytes_ = place_ + kHalvesBytes;
    } else {
      header_.read_scales(*this, 0, scales_);
      bytes_ = place_ + header_.bytes() - kPanel;
    }
    place_ += header_bytes();
  }

  const BlockHeader header_;
  const Index stride_;
  const Index last_group_;  // Of a block.
  Index group_;
  const uint8_t* place_;
  const uint8_t* bytes_;  // The header's sub-scales or zero points.
  F32 scales_[kVectors];
  F32 extras_[kVectors] = {};
};

LW_TIER_END
