// Saved layers in memory. tests/python covers files.
#include "reference/quantized_problem.h"
#include "reference/random_cases.h"
#include "tests/support/guarded.h"
#include "tests/support/hostile_layer.h"
#include "tests/support/tier_test.h"

namespace lanewise::testing {
namespace {

LW_TIER_SUITE(Saved);

Octets saved_bytes(const Layer& layer) {
  Octets saved(layer.info().saved_size);
  check(lw_layer_save_to_memory(layer.get(), saved.data(), saved.size()));
  return saved;
}

// Calls visit(layer) for one of each family and format.
template <class Visit>
void for_each_kind(Random& random, Visit visit) {
  for (int family = 0; family < kFamilies; ++family)
    visit(LayerProblem(random_layer(static_cast<Family>(family), 1, random), random).layer());
  for (const Family family : kInt16Families)
    visit(LayerProblem(random_int16_layer(family, 1, random), random).layer());
  for (const Family family : kIntegerFamilies)
    visit(QuantizedProblem(random_integer_layer(family, 1, random), random).layer());
  for (const int32_t format : compressed_formats())
    visit(QuantizedProblem(random_compressed_dense(format, 1, random), random).layer());
}

TEST_P(Saved, ALayerRunsInPlaceFromReadOnlyMemory) {
  for_each_kind(random, [&](const Layer& original) {
    const Octets saved = saved_bytes(original);
    const Guarded memory(saved.size(), Edge::kEnd);
    std::ranges::copy(std::as_bytes(std::span(saved)), memory.data());
    memory.make_read_only();
    lw_layer* loaded = nullptr;
    check(lw_layer_load_from_memory(memory.data(), saved.size(), LW_LOAD_IN_PLACE, &loaded));
    const Layer layer(loaded);
    EXPECT_EQ(exercise(layer, 2, 7, context), exercise(original, 2, 7, context));
    EXPECT_EQ(saved_bytes(layer), saved);
  });
}

TEST(SavedBytes, EveryLayerThatCanBeMadeCanBeLoaded) {
  Random random(2);
  for (int round = 0; round < 40; ++round) {
    for_each_kind(random, [&](const Layer& original) {
      const Octets saved = saved_bytes(original);
      lw_layer* loaded = nullptr;
      EXPECT_EQ(lw_layer_load_from_memory(saved.data(), saved.size(), 0, &loaded), LW_OK)
          << lw_last_error();
      lw_layer_destroy(loaded);
    });
  }
}

TEST(SavedBytes, EveryTruncationAndEveryFlippedBitIsRefused) {
  Random random(1);
  const Octets saved = saved_bytes(LayerProblem(dense_case(1, 3, 2), random).layer());
  lw_layer* layer = nullptr;
  for (size_t size = 0; size < saved.size(); ++size) {
    const Guarded memory(size, Edge::kEnd);
    std::memcpy(memory.data(), saved.data(), size);
    ASSERT_EQ(lw_layer_load_from_memory(memory.data(), size, 0, &layer), LW_CORRUPT) << size;
    ASSERT_PRED_FORMAT2(::testing::IsSubstring, size == 0 ? "is empty" : "is truncated",
                        lw_last_error());
  }
  for (size_t bit = 0; bit < 8 * saved.size(); ++bit) {
    Octets damaged = saved;
    damaged[bit / 8] ^= 1 << bit % 8;
    ASSERT_NE(lw_layer_load_from_memory(damaged.data(), damaged.size(), 0, &layer), LW_OK) << bit;
  }
  EXPECT_EQ(layer, nullptr);
}

TEST(SavedBytes, BadArgumentsAreRefused) {
  Random random(1);
  const LayerProblem problem(dense_case(1, 3, 2), random);
  Octets saved = saved_bytes(problem.layer());
  lw_layer* layer = nullptr;
  EXPECT_EQ(lw_layer_save_to_memory(problem.layer().get(), saved.data(), saved.size() - 1),
            LW_BUFFER_TOO_SMALL);
  EXPECT_EQ(lw_layer_save(problem.layer().get(), nullptr), LW_INVALID_ARGUMENT);
  EXPECT_EQ(lw_layer_load(nullptr, 0, &layer), LW_INVALID_ARGUMENT);
  EXPECT_EQ(lw_layer_load_from_memory(saved.data(), saved.size(), 4, &layer), LW_UNSUPPORTED);
  saved.insert(saved.begin(), 0);
  EXPECT_EQ(lw_layer_load_from_memory(&saved[1], saved.size() - 1, LW_LOAD_IN_PLACE, &layer),
            LW_INVALID_ARGUMENT);
  EXPECT_EQ(lw_layer_load_from_memory(&saved[1], saved.size() - 1, 0, &layer), LW_OK);
  lw_layer_destroy(layer);
}

// A seeded run of the fuzzer's target.
TEST_P(Saved, HostileHeadersAreRefusedOrStayInBounds) {
  int accepted = 0;
  int refused = 0;
  for_each_kind(random, [&](const Layer& original) {
    const Octets saved = saved_bytes(original);
    for (int round = 0; round < 150; ++round) {
      Octets hostile = saved;
      const auto value = static_cast<int32_t>(
          random.one_in(4) ? random.pick({-1, INT32_MIN, INT32_MAX, 1 << 27, 256})
                           : random.between(0, 12));
      const int64_t word = random.between(0, sizeof(lw::Layer) / sizeof value - 1);
      std::memcpy(&hostile[sizeof(lw::Preamble) + word * sizeof value], &value, sizeof value);
      if (hostile == saved) continue;
      if (round % 2 == 0) refit(hostile);
      const lw_status status = load_and_run(hostile, context);
      ASSERT_TRUE(status == LW_OK || status == LW_CORRUPT) << lw_last_error();
      ++(status == LW_OK ? accepted : refused);
    }
  });
  EXPECT_GT(accepted, 100);
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace lanewise::testing
